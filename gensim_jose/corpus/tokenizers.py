"""The tokenizers, which split raw text into tokens.

Models store the name of their tokenizer, so the output of an existing tokenizer must never change.
"""

from __future__ import annotations

import functools
import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Final

import numpy as np

from gensim_jose.core import arguments
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.markup import without_markup

Tokenizer = Callable[[str], list[str]]

# The "unspaced" scripts, which are written without spaces between words. In kana and Han, a single
# character may be a word.
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = (
    f"{_SOUTHEAST_ASIAN}\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_KANA_AND_HAN_START = "\u3005"
# Tables for ``bytes.translate``. The first lower-cases letters, and turns all that is not a letter
# or a digit into a space. The second also leaves LFs, apostrophes and non-ASCII bytes unchanged.
_ASCII_FOLDING = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))) * 2
_LINE_FOLDING = bytes(n if n > 127 or n in b"\n'" else _ASCII_FOLDING[n] for n in range(256))
# What follows the apostrophe in an English contraction or possessive.
_CONTRACTION_ENDING = (
    r"(?<=[A-Za-z\xc0-\u024f\u0300-\u036f].)((?<=[nN].)[tT]|[mdsMDS]|ve|ll|re|VE|LL|RE)(?![^\W_])"
)
_CONTRACTION = re.compile(f"['\u2019]{_CONTRACTION_ENDING}")
_OTHER_APOSTROPHE = re.compile(f"'(?!{_CONTRACTION_ENDING})")
_POSSESSIVE = re.compile("'[sS]")
# Soft hyphens, joiners, direction marks and variation selectors neither split nor change a word.
INVISIBLE = "[\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff]"
_INVISIBLE = re.compile(INVISIBLE)


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return the regular expressions for a word, and for one letter of an unspaced script.

    The first has two groups: a word of a spaced script, or a run of letters of an unspaced script.
    """
    # \w does not match combining marks, so on its own it would split Hindi and Arabic words.
    marks = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code))[0] == "M"]
    bmp_marks = "".join(mark for mark in marks if mark <= "\uffff")
    # ``re`` tests characters up to U+FFFF with a table, but higher ones one by one. The lookahead
    # skips that slow test for most characters.
    mark = f"(?:[{bmp_marks}]|(?=[\U00010000-\U0001ffff])[{''.join(marks[len(bmp_marks) :])}])"
    spaced, unspaced = rf"[^\W_{UNSPACED}]", rf"(?=\w)[{UNSPACED}]{mark}*"
    word = rf"({spaced}+(?:{mark}+{spaced}*)*)|((?:{unspaced})+)"
    return re.compile(word), re.compile(unspaced)


def _split(text: str, with_characters: bool) -> list[str]:
    if text.isascii():
        return text.encode().translate(_ASCII_FOLDING).decode().split()
    word, letter = _patterns()
    tokens = []
    folded = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower().replace("i\u0307", "i")
    for spaced, unspaced in word.findall(folded):
        if spaced:
            tokens.append(spaced)
            continue
        # A run with combining marks is not alphabetic, and each mark must stay with its letter.
        letters = unspaced if unspaced.isalpha() else letter.findall(unspaced)
        pairs = list(map(operator.add, letters, letters[1:]))
        if not pairs:
            tokens.append(unspaced)
        elif with_characters:
            for character, pair in strict_zip(letters, [*pairs, ""]):
                if character >= _KANA_AND_HAN_START:
                    tokens.append(character)
                tokens.append(pair)
            tokens.pop()  # the last character has no pair
        else:
            tokens += pairs
    return tokens


def split_words(text: str) -> list[str]:
    """Split into lower-case runs of letters and digits.

    Text in a script without spaces becomes overlapping pairs of letters.
    """
    return _split(text, False)


def split_words_and_characters(text: str) -> list[str]:
    """Split like ``split_words``, and add each Chinese or Japanese character before its pair."""
    return _split(text, True)


def _clean_apostrophes(text: str) -> str:
    """Remove "'s", and replace apostrophes outside contractions with spaces."""
    return _POSSESSIVE.sub("", _OTHER_APOSTROPHE.sub(" ", text))


def split_text(text: str) -> list[str]:
    """Split like ``split_words_and_characters``, but keep contractions such as "didn't" whole.

    The ending "'s" is dropped.
    """
    if text.isascii():
        text = _clean_apostrophes(text) if "'" in text else text
        return text.encode().translate(_LINE_FOLDING).decode().split()
    *parts, last = _CONTRACTION.split(text)
    tokens = []
    for before, ending in zip(parts[::2], parts[1::2]):
        tokens += _split(before, True)
        if tokens and ending not in "sS":
            tokens[-1] += f"'{ending.lower()}"
    return tokens + _split(last, True)


def split_web_text(text: str) -> list[str]:
    """Split like ``split_text``, after removing HTML tags and decoding entities."""
    return split_text(without_markup(text) if "<" in text or "&" in text else text)


def spaced_lines(texts: Iterable[str], split: Tokenizer) -> bytes:
    """Tokenize the texts, and return them as LF-separated lines of space-separated UTF-8 tokens."""
    if split is str.split:
        return "\n".join([text.replace("\n", " ") for text in texts]).encode(errors="replace")
    if split is split_web_text:
        texts, split = [without_markup(t) if "<" in t or "&" in t else t for t in texts], split_text
    # The ASCII texts are tokenized together, which is faster. The others are split one by one, and
    # their apostrophes are hidden meanwhile as a control character that no token contains.
    lines = "\n".join(
        [
            t.replace("\n", " ") if t.isascii() else " ".join(split(t)).replace("'", "\x80")
            for t in texts
        ]
    )
    lines = _clean_apostrophes(lines) if split is split_text else lines.replace("'", " ")
    return lines.replace("\x80", "'").encode().translate(_LINE_FOLDING)


_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_CHARACTER = re.compile(f"(?![{_SOUTHEAST_ASIAN}])[{UNSPACED}]")


def word_matches(text: str) -> Iterator[re.Match[str]]:
    """Find each word, and each run of letters of an unspaced script, in the unnormalised text."""
    return (_ASCII_WORD if text.isascii() else _patterns()[0]).finditer(text)


def is_unspaced(word: str) -> bool:
    """Return whether a token starts with a letter of a script that is written without spaces."""
    return not word.isascii() and bool(re.match(f"[{UNSPACED}]", word))


def unspaced_letters(token: str) -> list[str]:
    """Split a token of an unspaced script into letters, each with its combining marks."""
    return _patterns()[1].findall(token) or [token]


def single_characters(words: Sequence[object]) -> list[int]:
    """Return the indices of the words that are a single Chinese or Japanese character."""
    lengths = np.fromiter(map(len, map(str, words)), np.int64, len(words))
    return [n for n in np.flatnonzero(lengths == 1).tolist() if _CHARACTER.match(str(words[n]))]


TOKENIZERS: dict[str, Tokenizer] = {
    "web": split_web_text,
    "text": split_text,
    "words": split_words,
    "words+chars": split_words_and_characters,
    "spaces": str.split,
}
# The default tokenizer for strings and tables.
DEFAULT_TOKENIZER: Final = "web"
# The tokenizer for a model that was trained on token lists, which were most likely split at
# apostrophes.
FALLBACK_TOKENIZER: Final = "words+chars"


def get_tokenizer(name: str) -> Tokenizer:
    return TOKENIZERS[arguments.choice("tokenizer", name, tuple(TOKENIZERS))]


def readable(text: str, tokenizer: str | None) -> str:
    """Return the text as the named tokenizer sees it, which for "web" is without markup."""
    return without_markup(text) if tokenizer == "web" else text
