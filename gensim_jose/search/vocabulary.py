"""Which of an index's words a query's word stands for: by stem, by spelling, or as a part."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.core import extras
from gensim_jose.core.batch import Indices, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.search import spelling
from gensim_jose.texts.forms import MARK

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
        # Each word's spellings between spaces, and where each word's start.
        self._spellings, self._starts = " ", np.zeros(1, np.int64)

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
        lines = [w if w.isascii() else " ".join(spelling.variants(w)) for w in bare]
        ends = offsets_of(1 + np.fromiter(map(len, lines), np.int64, len(lines)))[1:]
        self._starts = np.append(self._starts, self._starts[-1] + ends)
        self._spellings += " ".join([*lines, ""])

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

    def _containing(self, needle: str) -> Indices:
        places, place = [], self._spellings.find(needle)
        while place >= 0:
            places.append(place + needle.startswith(" "))
            place = self._spellings.find(needle, place + 1)
        return np.searchsorted(self._starts, np.array(places, np.int64) - 1, "right") - 1

    def spelt_alike(self, word: str) -> Indices:
        found = [self._containing(f" {each} ") for each in spelling.variants(word.lstrip(MARK))[:1]]
        return np.union1d(np.concatenate([np.empty(0, np.int64), *found]), self.same(word)).astype(
            np.int64
        )

    def related(self, word: str) -> Indices:
        """Return the word's other spellings and their stems' words, and compounds that hold it."""
        bare, found = word.lstrip(MARK), [np.empty(0, np.int64)]
        for each in spelling.variants(bare):
            found.append(self._containing(each if len(each) >= MIN_PART_LETTERS else f" {each} "))
            if each != bare:
                found += self.terms(each)
        return np.unique(np.concatenate(found))
