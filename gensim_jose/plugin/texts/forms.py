"""Finding *forms*: strings that people search for, but that a tokenizer splits or discards.

The forms are codes and hyphenated words, names with symbols, short words in capitals, and emoji.
A search index counts a document's forms together with its words.
"""

from __future__ import annotations

import enum
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from gensim_jose.corpus.tokenizers import UNSPACED

# Every form starts with this character, which distinguishes it from an ordinary word.
FORM_MARK = "~"
# The symbols that a name may end in.
SYMBOLS = "++", "+", "#"
# A longer joined form is probably a URL or a path, which people do not type in full.
_MAX_JOINED_LENGTH = 40
_MAX_ACRONYM_LENGTH = 5

# A letter or a digit, in a script that is written with spaces.
_LETTER = rf"[^\W_{UNSPACED}]"
# Punctuation that may stand inside a word or a code.
_JOINER = "[-\u2010\u2011._/:'\u2019]"
_FORM = re.compile(
    rf"(?<!{_LETTER})(?:(?P<symbol>[A-Za-z]+(?:\+\+|[+#])(?![A-Za-z+#])|(?<!\.)\.[A-Za-z]{{2,}}\b)"
    rf"|(?P<word>{_LETTER}+(?:{_JOINER}{_LETTER}+)*))"
    "|(?P<emoji>[\U0001f1e6-\U0001f1ff]{2}|[\u2190-\u2bff\U0001f000-\U0001faff])"
)
# A dot between digits is not removed, so that "2.3.0" and "23.0" remain different.
_REMOVABLE_JOINER = re.compile(rf"(?!(?<=\d)\.\d){_JOINER}")
_VERSION_PREFIX = re.compile(r"^v(?=\d+\.\d)")  # "v2.14" is the version "2.14"
_POSSESSIVE = re.compile("['\u2019][sS]$")


class Kind(enum.Enum):
    """The kinds of form."""

    JOINED = enum.auto()  # "Wi-Fi" becomes "wifi"
    SYMBOL = enum.auto()  # "C++", "C#" and ".NET"
    CAPITALS = enum.auto()  # "IT" and "WHO"
    EMOJI = enum.auto()


class Form(NamedTuple):
    """A form, and the span of the text in which it was found."""

    kind: Kind
    word: str  # the normalised form, starting with ``FORM_MARK``
    start: int
    end: int


def find_forms(text: str) -> Iterator[Form]:
    """Yield the forms in a text. A word may have several: "XK-4021" has "xk4021" and "XK"."""
    for match in _FORM.finditer(text):
        word, start = match[0], match.start()
        if match.lastgroup == "emoji":
            # "So" is the category of emoji. One that is newer than this Python is "Cn", unassigned.
            if unicodedata.category(word[0]) in ("So", "Cn"):
                yield Form(Kind.EMOJI, FORM_MARK + word, *match.span())
        elif match.lastgroup == "symbol":
            yield Form(Kind.SYMBOL, FORM_MARK + word.lower(), *match.span())
        elif not word.isalnum() or word.isupper():
            word = _POSSESSIVE.sub("", word)
            if not word.isalnum() and len(word) <= _MAX_JOINED_LENGTH:
                joined = _REMOVABLE_JOINER.sub("", unicodedata.normalize("NFKC", word).lower())
                joined = _VERSION_PREFIX.sub("", joined)
                yield Form(Kind.JOINED, FORM_MARK + joined, start, start + len(word))
            for part in re.finditer(r"[^\W_]+", word):
                letters = part[0]
                is_short = 1 < len(letters) <= _MAX_ACRONYM_LENGTH
                if is_short and letters.isupper() and letters.isalpha():
                    span = start + part.start(), start + part.end()
                    yield Form(Kind.CAPITALS, FORM_MARK + letters, *span)
