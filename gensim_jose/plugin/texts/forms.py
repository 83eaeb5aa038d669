"""What people search for and a tokenizer loses: codes, names with symbols, capitals and emoji.

An index holds each such form beside a document's words, with a mark before it.
"""

from __future__ import annotations

import enum
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gensim_jose.corpus.tokenizers import UNSPACED

MARK = "~"
SYMBOLS = "++", "+", "#"
# Anything longer is an address or a path, which people do not type whole.
MAX_CHARACTERS = 40
MAX_CAPITALS = 5

_LETTER = rf"[^\W_{UNSPACED}]"
_JOINER = "[-\u2010\u2011._/:'\u2019]"
_FORM = re.compile(
    rf"(?<!{_LETTER})(?:(?P<symbol>[A-Za-z]+(?:\+\+|[+#])(?![A-Za-z+#])|(?<!\.)\.[A-Za-z]{{2,}}\b)"
    rf"|(?P<word>{_LETTER}+(?:{_JOINER}{_LETTER}+)*))"
    "|(?P<emoji>[\U0001f1e6-\U0001f1ff]{2}|[\u2190-\u2bff\U0001f000-\U0001faff])"
)
_SEPARATOR = re.compile(rf"(?!(?<=\d)\.\d){_JOINER}")  # "2.3.0" and "23.0" must stay apart
_POSSESSIVE = re.compile("['\u2019][sS]$")


class Kind(enum.Enum):
    JOINED = enum.auto()  # "Wi-Fi" is "wifi"
    SYMBOL = enum.auto()  # "C++", "C#" and ".NET"
    CAPITALS = enum.auto()  # "IT" and "WHO"
    EMOJI = enum.auto()


class Form(NamedTuple):
    kind: Kind
    word: str  # with the mark
    start: int
    end: int


def forms_in(text: str) -> Iterator[Form]:
    for match in _FORM.finditer(text):
        found, start = match[0], match.start()
        if match.lastgroup == "emoji":
            if unicodedata.category(found[0]) in ("So", "Cn"):  # Cn: newer than this Python
                yield Form(Kind.EMOJI, MARK + found, *match.span())
        elif match.lastgroup == "symbol":
            yield Form(Kind.SYMBOL, MARK + found.lower(), *match.span())
        elif not found.isalnum() or found.isupper():
            found = _POSSESSIVE.sub("", found)
            if not found.isalnum() and len(found) <= MAX_CHARACTERS:
                joined = _SEPARATOR.sub("", unicodedata.normalize("NFKC", found).lower())
                yield Form(Kind.JOINED, MARK + joined, start, start + len(found))
            for part in re.finditer(r"[^\W_]+", found):
                if 1 < len(part[0]) <= MAX_CAPITALS and part[0].isupper() and part[0].isalpha():
                    yield Form(
                        Kind.CAPITALS, MARK + part[0], start + part.start(), start + part.end()
                    )
