"""Which of an index's words a query's word stands for: by stem, by spelling, or as a part."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.core import extras
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.numbering import number
from gensim_jose.plugin.texts.forms import MARK
from gensim_jose.search import spelling

# With no language, a word's first letters stand in for its stem.
PREFIX_LETTERS = 6
# A word with this many letters is also found within longer ones.
MIN_PART_LETTERS = 4
# Ends a stored word that is a stem already, as those of format 1 are.
STEM_MARK = "*"


def _snowball() -> Any:
    with extras.needs("search"):
        import Stemmer
    return Stemmer


def stop_words_of(language: str | None) -> list[str]:
    if language is None:
        return []
    if language not in (languages := _snowball().algorithms()):
        raise ValueError(
            f"there is no stemmer for the language {language!r}. Leave it out, which suits any "
            f"language, or choose from {', '.join(languages)}."
        )
    with extras.needs("search"):
        from bm25s import stopwords
    name = "EN_PLUS" if language == "english" else language.upper()
    return sorted(getattr(stopwords, f"STOPWORDS_{name}", ()))


class Vocabulary:
    """Words are given by their values in `numbers`, a dict to which others may append."""

    def __init__(
        self, numbers: dict[str, int], language: str | None, stop_words: Sequence[str]
    ) -> None:
        self.numbers, self.language, self.stop_words = numbers, language, frozenset(stop_words)
        self.lengths = np.empty(0, np.uint8)  # what each word adds to a document's length
        self._stem_numbers = {"": 0}  # that of a word with no stem
        self._stems = np.empty(0, np.int32)
        # To find parts of words: every word's spellings in UTF-8, a line for each word, and the
        # offset at which each line begins.
        self._spellings, self._starts = np.empty(0, np.uint8), np.zeros(1, np.int64)
        # From a spelling to the words that have it. ASCII words have no other, and are left out.
        self._by_spelling: dict[str, list[int]] = {}

    def _stems_of(self, words: list[str]) -> list[str]:
        if not self.language:
            return [
                word[:PREFIX_LETTERS] if len(word) >= PREFIX_LETTERS and word.isalpha() else ""
                for word in words
            ]
        stems = _snowball().Stemmer(self.language, 0).stemWords(words)  # one for each thread
        return [w[:-1] if w[-1:] == STEM_MARK else stem for w, stem in zip(words, stems)]

    def catch_up(self) -> None:
        if len(self.lengths) == len(self.numbers):
            return
        words = list(itertools.islice(self.numbers, len(self.lengths), None))
        bare = [word.lstrip(MARK) for word in words]
        stems = number(self._stem_numbers, self._stems_of(bare), adds=True)
        is_stop = np.fromiter(map(self.stop_words.__contains__, bare), bool, len(words))
        is_form = np.fromiter(map(str.__ne__, words, bare), bool, len(words))
        stems[is_stop] = 0
        lengths = (1 + ((stems > 0) & (not self.language))) * ~(is_stop | is_form)
        self._stems = np.append(self._stems, stems)
        self.lengths = np.append(self.lengths, lengths.astype(np.uint8))
        for place in itertools.filterfalse(lambda n: bare[n].isascii(), range(len(bare))):
            bare[place] = " ".join(spelling.variants(bare[place]))
            for each in bare[place].split():
                self._by_spelling.setdefault(each, []).append(len(self._starts) - 1 + place)
        lines = np.frombuffer("\n".join([*bare, ""]).encode(errors="replace"), np.uint8)
        ends = np.flatnonzero(lines == ord("\n")) + 1
        self._starts = np.append(self._starts, len(self._spellings) + ends)
        self._spellings = np.append(self._spellings, lines)

    def same(self, word: str) -> list[int]:
        """Return the word itself, written with or without a hyphen or the like."""
        bare = word.lstrip(MARK)
        return [self.numbers[each] for each in (bare, MARK + bare) if each in self.numbers]

    def terms(self, word: str) -> list[Indices]:
        """Return the word's terms for BM25, each as the words that count as that term."""
        (stem,), same = self._stems_of([word.lstrip(MARK)]), np.array(self.same(word), np.int64)
        stem_number = self._stem_numbers.get(stem, 0)
        alike = np.flatnonzero(self._stems == stem_number) if stem_number else same[:0]
        return [np.union1d(same, alike)] if self.language else [same, alike]

    def _containing(self, part: str) -> Indices:
        """Return the words that have `part` within one of their spellings."""
        letters, wanted = self._spellings, part.encode(errors="replace")
        last = len(wanted) - 1
        places = np.flatnonzero((letters[:-last] == wanted[0]) & (letters[last:] == wanted[last]))
        for offset in range(1, last):
            places = places[letters[places + offset] == wanted[offset]]
        return np.searchsorted(self._starts, places, "right") - 1

    def _spelt(self, variant: str) -> list[int]:
        return self.same(variant) + self._by_spelling.get(variant, [])

    def spelt_alike(self, word: str) -> Indices:
        variants = spelling.variants(word.lstrip(MARK))
        found = self.same(word) + (self._spelt(variants[0]) if variants else [])
        return np.array(sorted(set(found)), np.int64)

    def related(self, word: str) -> Indices:
        """Return the word's other spellings and their stems' words, and compounds that hold it."""
        bare, found = word.lstrip(MARK), [np.empty(0, np.int64)]
        for each in spelling.variants(bare):
            is_long = len(each) >= MIN_PART_LETTERS
            found.append(
                self._containing(each) if is_long else np.array(self._spelt(each), np.int64)
            )
            if each != bare:
                found += self.terms(each)
        return np.unique(np.concatenate(found))
