"""Finding the index's words that match a query's word: by stem, by spelling or in a compound."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gensim_jose.core import extras
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.numbering import number
from gensim_jose.plugin.texts.forms import FORM_MARK
from gensim_jose.search import spelling

# Without a language, a word's stem is this many of its first letters.
PREFIX_LETTERS = 6
# A word with at least this many letters also matches longer words that contain it.
MIN_PART_LETTERS = 4
# This suffix marks a stored word that is already a stem. Only indexes from format 1 have such
# words.
STEM_MARK = "*"


def _snowball() -> Any:
    """Import the Snowball stemmers, which are an optional dependency."""
    with extras.needs("search"):
        import Stemmer
    return Stemmer


def stop_words_of(language: str | None) -> list[str]:
    """Return a language's stop words. Raises ``ValueError`` if the language has no stemmer."""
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
    """The stems and spellings of an index's words.

    `word_ids` is shared with ``Postings``, which appends to it. Call ``index_new_words`` before any
    lookup. Lookups return word ids.
    """

    def __init__(
        self, word_ids: dict[str, int], language: str | None, stop_words: Sequence[str]
    ) -> None:
        self.word_ids, self.language, self.stop_words = word_ids, language, frozenset(stop_words)
        self.lengths = np.empty(0, np.uint8)  # what each word adds to a document's length in BM25
        self._stem_ids = {"": 0}  # the id 0 is for words that have no stem
        self._stem_of_word = np.empty(0, np.int32)
        # For substring search: a UTF-8 text with one line of spellings for each word, and the
        # offset at which each line starts.
        self._spellings, self._line_starts = np.empty(0, np.uint8), np.zeros(1, np.int64)
        # The ids of the words that have each folded spelling. ASCII words have no variants, so they
        # are left out.
        self._by_spelling: dict[str, list[int]] = {}

    def _stems_of(self, words: list[str]) -> list[str]:
        """Return each word's stem, or "" if it has none."""
        if not self.language:
            return [
                word[:PREFIX_LETTERS] if len(word) >= PREFIX_LETTERS and word.isalpha() else ""
                for word in words
            ]
        # A stemmer is not thread-safe, so each call makes its own.
        stems = _snowball().Stemmer(self.language, 0).stemWords(words)
        return [word[:-1] if word[-1:] == STEM_MARK else stem for word, stem in zip(words, stems)]

    def index_new_words(self) -> None:
        """Compute the stems, lengths and spellings of the words that were added to `word_ids`."""
        if len(self.lengths) == len(self.word_ids):
            return
        words = list(itertools.islice(self.word_ids, len(self.lengths), None))
        bare = [word.lstrip(FORM_MARK) for word in words]
        stems = number(self._stem_ids, self._stems_of(bare), adds=True)
        is_stop = np.fromiter(map(self.stop_words.__contains__, bare), bool, len(words))
        is_form = np.fromiter(map(str.__ne__, words, bare), bool, len(words))
        stems[is_stop] = 0
        # Stop words and forms add no length. Without a language, a word that has a stem adds 2,
        # because it counts as two terms.
        lengths = (1 + ((stems > 0) & (not self.language))) * ~(is_stop | is_form)
        self._stem_of_word = np.append(self._stem_of_word, stems)
        self.lengths = np.append(self.lengths, lengths.astype(np.uint8))
        for position in [n for n, word in enumerate(bare) if not word.isascii()]:
            bare[position] = " ".join(spelling.variants(bare[position]))
            for variant in bare[position].split():
                self._by_spelling.setdefault(variant, []).append(
                    len(self._line_starts) - 1 + position
                )
        lines = np.frombuffer("\n".join([*bare, ""]).encode(errors="replace"), np.uint8)
        ends = np.flatnonzero(lines == ord("\n")) + 1
        self._line_starts = np.append(self._line_starts, len(self._spellings) + ends)
        self._spellings = np.append(self._spellings, lines)

    def exact_ids(self, word: str) -> list[int]:
        """Return the ids of the word itself, both as a word and as a form, where they exist."""
        bare = word.lstrip(FORM_MARK)
        return [self.word_ids[key] for key in (bare, FORM_MARK + bare) if key in self.word_ids]

    def terms(self, word: str) -> list[Indices]:
        """Return a word's BM25 terms. Each term is an array of the word ids that count as it.

        With a language there is one term, the stem. Without one there are two, the exact word and
        its prefix, so that an exact match scores higher.
        """
        (stem,) = self._stems_of([word.lstrip(FORM_MARK)])
        exact = np.array(self.exact_ids(word), np.int64)
        stem_id = self._stem_ids.get(stem, 0)
        same_stem = np.flatnonzero(self._stem_of_word == stem_id) if stem_id else exact[:0]
        return [np.union1d(exact, same_stem)] if self.language else [exact, same_stem]

    def _containing(self, part: str) -> Indices:
        """Return the words that have `part` as a substring of one of their spellings."""
        text, pattern = self._spellings, part.encode(errors="replace")
        last = len(pattern) - 1
        starts = np.flatnonzero((text[:-last] == pattern[0]) & (text[last:] == pattern[last]))
        for offset in range(1, last):
            starts = starts[text[starts + offset] == pattern[offset]]
        return np.searchsorted(self._line_starts, starts, "right") - 1

    def _with_spelling(self, variant: str) -> list[int]:
        """Return the words that have this folded spelling."""
        return self.exact_ids(variant) + self._by_spelling.get(variant, [])

    def same_spelling_ids(self, word: str) -> Indices:
        """Return the word itself, and the words that differ from it only in accents or the like."""
        variants = spelling.variants(word.lstrip(FORM_MARK))
        ids = self.exact_ids(word) + (self._with_spelling(variants[0]) if variants else [])
        return np.array(sorted(set(ids)), np.int64)

    def related(self, word: str) -> Indices:
        """Return the word's spelling variants, the words with their stems, and its compounds."""
        bare, id_arrays = word.lstrip(FORM_MARK), [np.empty(0, np.int64)]
        for variant in spelling.variants(bare):
            is_long = len(variant) >= MIN_PART_LETTERS
            id_arrays.append(
                self._containing(variant)
                if is_long
                else np.array(self._with_spelling(variant), np.int64)
            )
            if variant != bare:
                id_arrays += self.terms(variant)
        return np.unique(np.concatenate(id_arrays))
