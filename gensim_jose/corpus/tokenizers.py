"""Raw text to tokens. Models store a tokeniser's name, so what a name does never changes."""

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

# Scripts that are written without spaces. In kana and Han, one character may be a word.
_SOUTHEAST_ASIAN = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = (
    f"{_SOUTHEAST_ASIAN}\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_FIRST_OF_KANA_AND_HAN = "\u3005"
_ASCII_FOLDING = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))) * 2
_FOLDING_OF_LINES = bytes(n if n > 127 or n in b"\n'" else _ASCII_FOLDING[n] for n in range(256))
_ENDING = (
    r"(?<=[A-Za-z\xc0-\u024f\u0300-\u036f].)((?<=[nN].)[tT]|[mdsMDS]|ve|ll|re|VE|LL|RE)(?![^\W_])"
)
_CONTRACTION = re.compile(f"['\u2019]{_ENDING}")
_OTHER_APOSTROPHE = re.compile(f"'(?!{_ENDING})")
# Soft hyphens, joiners, direction marks and variation selectors do not part or change a word.
INVISIBLE = "[\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff]"
_INVISIBLE = re.compile(INVISIBLE)


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    # \w leaves out combining marks, which would cut Hindi and Arabic words apart.
    marks = [chr(code) for code in range(0x20000) if unicodedata.category(chr(code))[0] == "M"]
    common = "".join(mark for mark in marks if mark <= "\uffff")
    # ``re`` looks up the first plane in a table, but tries the others one by one.
    mark = f"(?:[{common}]|(?=[\U00010000-\U0001ffff])[{''.join(marks[len(common) :])}])"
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
        letters = unspaced if unspaced.isalpha() else letter.findall(unspaced)
        pairs = list(map(operator.add, letters, letters[1:]))
        if not pairs:
            tokens.append(unspaced)
        elif with_characters:
            for character, pair in strict_zip(letters, [*pairs, ""]):
                if character >= _FIRST_OF_KANA_AND_HAN:
                    tokens.append(character)
                tokens.append(pair)
            tokens.pop()
        else:
            tokens += pairs
    return tokens


def split_words(text: str) -> list[str]:
    """Split into lower-case runs of letters and digits; an unspaced script, into letter pairs."""
    return _split(text, False)


def split_words_and_characters(text: str) -> list[str]:
    """As ``split_words``, with each Chinese or Japanese character before its pair."""
    return _split(text, True)


def _with_contractions_only(ascii_text: str) -> str:
    """Leave only the apostrophes that ``split_text`` keeps."""
    return _OTHER_APOSTROPHE.sub(" ", ascii_text).replace("'s", "").replace("'S", "")


def split_text(text: str) -> list[str]:
    """As ``split_words_and_characters``, but "didn't" and "we're" stay whole, and "'s" goes."""
    if text.isascii():
        text = _with_contractions_only(text) if "'" in text else text
        return text.encode().translate(_FOLDING_OF_LINES).decode().split()
    *parts, last = _CONTRACTION.split(text)
    tokens = []
    for before, ending in zip(parts[::2], parts[1::2]):
        tokens += _split(before, True)
        if tokens and ending not in "sS":
            tokens[-1] += f"'{ending.lower()}"
    return tokens + _split(last, True)


def split_web_text(text: str) -> list[str]:
    """As ``split_text``, but HTML's tags and entities are not words."""
    return split_text(without_markup(text) if "<" in text or "&" in text else text)


def _spaced_line(text: str, split: Tokenizer) -> str:
    """In ASCII only the apostrophes need care, since the caller folds all else at once."""
    if not text.isascii():
        return " ".join(split(text))
    text = _with_contractions_only(text) if split is split_text else text.replace("'", " ")
    return text.replace("\n", " ")


def spaced_lines(texts: Iterable[str], split: Tokenizer) -> bytes:
    """Return a line of UTF-8 for each text, with spaces between its words."""
    if split is str.split:
        return "\n".join([text.replace("\n", " ") for text in texts]).encode(errors="replace")
    if split is split_web_text:
        texts, split = (without_markup(t) if "<" in t or "&" in t else t for t in texts), split_text
    lines = [
        t.replace("\n", " ") if t.isascii() and "'" not in t else _spaced_line(t, split)
        for t in texts
    ]
    return "\n".join(lines).encode().translate(_FOLDING_OF_LINES)


_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_CHARACTER = re.compile(f"(?![{_SOUTHEAST_ASIAN}])[{UNSPACED}]")


def word_matches(text: str) -> Iterator[re.Match[str]]:
    """Find each word, and each run of letters in a script without spaces, as they are written."""
    return (_ASCII_WORD if text.isascii() else _patterns()[0]).finditer(text)


def is_unspaced(word: str) -> bool:
    """Whether a token is in a script that is written without spaces."""
    return not word.isascii() and bool(re.match(f"[{UNSPACED}]", word))


def unspaced_letters(token: str) -> list[str]:
    """Split a token of such a script into its letters, each with its combining marks."""
    return _patterns()[1].findall(token) or [token]


def single_characters(words: Sequence[object]) -> list[int]:
    """Return the places of the words that are one character of Chinese or Japanese."""
    lengths = np.fromiter(map(len, map(str, words)), np.int64, len(words))
    return [n for n in np.flatnonzero(lengths == 1).tolist() if _CHARACTER.match(str(words[n]))]


TOKENIZERS: dict[str, Tokenizer] = {
    "web": split_web_text,
    "text": split_text,
    "words": split_words,
    "words+chars": split_words_and_characters,
    "spaces": str.split,
}
FOR_RAW_TEXT: Final = "web"
# For a model of tokens, which were most likely cut at apostrophes.
FOR_UNKNOWN_SPLITTING: Final = "words+chars"


def tokenizer_named(name: str) -> Tokenizer:
    return TOKENIZERS[arguments.choice("tokenizer", name, tuple(TOKENIZERS))]


def readable(text: str, tokenizer: str | None) -> str:
    """Return the part of a text that a tokenizer takes its words from."""
    return without_markup(text) if tokenizer == "web" else text
