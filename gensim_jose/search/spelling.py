"""Spelling variants that count as the same word, derived from Unicode's data on each character."""

from __future__ import annotations

import contextlib
import re
import unicodedata

from gensim_jose.corpus.tokenizers import INVISIBLE, UNSPACED

# Letters that people often type in place of others, although Unicode does not relate them.
_SUBSTITUTES = {"æ": "ae", "œ": "oe", "\u0649": "\u064a", "\u0629": "\u0647", "\u06a9": "\u0643"}
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
# The combining classes of marks that are part of the spelling, and are kept: most Indic vowel signs
# (0), kana's voicing marks (8) and viramas (9).
_SPELLING_MARKS = 0, 8, 9
_KOREAN = re.compile("[\uac00-\ud7a3]{2,}$")
_KOREAN_PARTICLES = "은는이가을를의에도로와과만"
# A fast table for ASCII text. It is doubled because ``bytes.translate`` needs 256 elements.
_ASCII_FOLDING = bytes(ord(c.lower() if c.isalnum() else " ") for c in map(chr, range(128))) * 2


def _base_letter(letter: str) -> str:
    """Return the plain letter that a letter is a variant of, judging by its Unicode name.

    For example, O WITH STROKE gives O, FARSI YEH gives YEH, and katakana give hiragana.
    """
    name = unicodedata.name(letter, "").partition(" WITH ")[0].replace("KATAKANA", "HIRAGANA")
    script, _, letter_name = name.partition(" LETTER ")
    parts = (
        letter_name.split() if script.startswith(("LATIN", "ARABIC", "HEBREW", "HIRAGANA")) else []
    )
    for base in (*parts[-1:], *parts[:1], letter_name):
        with contextlib.suppress(KeyError):
            return unicodedata.lookup(f"{script} LETTER {base}")
    return letter


def _fold_character(character: str) -> str:
    """Fold one character of decomposed, case-folded text. A separator becomes a space."""
    category = unicodedata.category(character)
    if category == "Lm" or re.match(INVISIBLE, character):  # such as Arabic's tatweel
        return ""
    if category[0] == "M":  # accents and other combining marks
        return character if unicodedata.combining(character) in _SPELLING_MARKS else ""
    if category == "Nd":  # decimal digits in any script
        return str(unicodedata.digit(character))
    if category[0] == "L":
        return _SUBSTITUTES.get(character) or _base_letter(character)
    if category in ("So", "Cn"):  # emoji, including those newer than this Python's Unicode data
        return f" {character} "
    return character if category[0] == "N" else " "


class _FoldingTable(dict[int, str]):
    """A table for ``str.translate`` that folds each character the first time it is looked up."""

    def __missing__(self, code: int) -> str:
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = "".join(map(_fold_character, parts))
        return self[code]


_FOLDING = _FoldingTable()


def folded(text: str) -> str:
    """Return a text's words with single spaces between them, without case, accents and the like."""
    text = (
        text.encode().translate(_ASCII_FOLDING).decode()
        if text.isascii()
        else text.translate(_FOLDING)
    )
    return " ".join(text.split())


def variants(word: str) -> list[str]:
    """Return the folded word, then variants with umlauts written out or no Korean particle."""
    if word.isascii():
        return [word]
    others = [word.translate(_UMLAUTS)]
    if _KOREAN.search(word):
        # Any of the last three syllables may be a particle. At least two syllables must remain,
        # unless the word is one syllable and a common particle.
        shortest = max(1 if len(word) == 2 and word[-1] in _KOREAN_PARTICLES else 2, len(word) - 3)
        others = [word[:end] for end in range(shortest, len(word))]
    return list(filter(None, dict.fromkeys(map(folded, [word, *others]))))


def as_phrase(text: str) -> str:
    """Return the string to look for in ``f" {folded(document)} "`` to find `text` as a phrase.

    A space at each end ensures that only whole words match, except in scripts without spaces.
    """
    phrase = folded(text)
    before, after = (
        " " * (not re.match(f"[{UNSPACED}]", end)) for end in (phrase[:1], phrase[-1:])
    )
    return phrase and before + phrase + after
