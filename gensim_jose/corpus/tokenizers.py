"""Raw text to tokens. Models store a tokeniser's name, so what a name does never changes."""

from __future__ import annotations

import functools
import itertools
import re
import unicodedata
from collections.abc import Callable

from gensim_jose.core import arguments

Tokenizer = Callable[[str], list[str]]

# Scripts that are written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
)
_ASCII_WORD = re.compile(r"[a-z0-9]+")
# Soft hyphens, joiners, direction marks and variation selectors do not part or change a word.
_INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u2060\ufe00-\ufe0f\ufeff]")


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    # \w leaves out combining marks, which would cut Hindi and Arabic words apart.
    marks = "".join(
        chr(code) for code in range(0x20000) if unicodedata.category(chr(code))[0] == "M"
    )
    spaced, unspaced = rf"[^\W_{_UNSPACED}]", rf"(?=\w)[{_UNSPACED}][{marks}]*"
    word = rf"({spaced}+(?:[{marks}]+{spaced}*)*)|((?:{unspaced})+)"
    return re.compile(word), re.compile(unspaced)


def split_words(text: str) -> list[str]:
    """Split into lower-case runs of letters and digits; an unspaced script, into letter pairs."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    word, letter = _patterns()
    tokens = []
    folded = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).lower().replace("i\u0307", "i")
    for spaced, unspaced in word.findall(folded):
        letters = letter.findall(unspaced)
        tokens += [a + b for a, b in itertools.pairwise(letters)] or [spaced or unspaced]
    return tokens


TOKENIZERS: dict[str, Tokenizer] = {"words": split_words, "spaces": str.split}


def tokenizer_named(name: str) -> Tokenizer:
    return TOKENIZERS[arguments.choice("tokenizer", name, tuple(TOKENIZERS))]
