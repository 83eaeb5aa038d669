"""Spellings that count as the same word, from Unicode's data on each character."""

from __future__ import annotations

import contextlib
import re
import unicodedata

from gensim_jose.corpus.tokenizers import INVISIBLE, UNSPACED

# Unicode gives these letters no relation to the ones that people type in their place.
_UNRELATED = {"æ": "ae", "œ": "oe", "\u0649": "\u064a", "\u0629": "\u0647", "\u06a9": "\u0643"}
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
# The combining classes of kana's voicing marks and of viramas, which are part of the spelling.
_SPELLING_MARKS = 0, 8, 9
_KOREAN = re.compile("[\uac00-\ud7a3]{2,}$")
_KOREAN_PARTICLES = "은는이가을를의에도로와과만"
_ASCII = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))) * 2


def _base_letter(letter: str) -> str:
    """Go by its name: O WITH STROKE is an O, FARSI YEH is a YEH, and katakana are hiragana."""
    name = unicodedata.name(letter, "").partition(" WITH ")[0].replace("KATAKANA", "HIRAGANA")
    script, _, own = name.partition(" LETTER ")
    parts = own.split() if script.startswith(("LATIN", "ARABIC", "HEBREW", "HIRAGANA")) else []
    for base in (*parts[-1:], *parts[:1], own):
        with contextlib.suppress(KeyError):
            return unicodedata.lookup(f"{script} LETTER {base}")
    return letter


def _fold_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Lm" or re.match(INVISIBLE, character):  # such as Arabic's tatweel
        return ""
    if category[0] == "M":
        return character * (unicodedata.combining(character) in _SPELLING_MARKS)
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category[0] == "L":
        return _UNRELATED.get(character) or _base_letter(character)
    return (
        f" {character} " if category in ("So", "Cn") else character if category[0] == "N" else " "
    )


class _Folding(dict[int, str]):
    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = "".join(map(_fold_character, parts))
        return self[code]


_FOLDING = _Folding()


def folded(text: str) -> str:
    """Return a text's words with one space between them, and without case, accents or the like."""
    text = text.encode().translate(_ASCII).decode() if text.isascii() else text.translate(_FOLDING)
    return " ".join(text.split())


def variants(word: str) -> list[str]:
    """Return a word folded, and also with umlauts written out or without Korean particles."""
    if word.isascii():
        return [word]
    others = [word.translate(_UMLAUTS)]
    if _KOREAN.search(word):
        shortest = max(1 if len(word) == 2 and word[-1] in _KOREAN_PARTICLES else 2, len(word) - 3)
        others = [word[:end] for end in range(shortest, len(word))]
    return list(filter(None, dict.fromkeys(map(folded, [word, *others]))))


def as_phrase(text: str) -> str:
    """Return what to look for in ``f" {folded(document)} "``, so as to find only whole words."""
    phrase = folded(text)
    before, after = (
        " " * (not re.match(f"[{UNSPACED}]", end)) for end in (phrase[:1], phrase[-1:])
    )
    return phrase and before + phrase + after
