"""BM25, scored from word counts when a query comes, so that adding a document rebuilds little."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.core import extras
from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.corpus.numbering import number
from gensim_jose.search.ranking import Found
from gensim_jose.texts.word_counts import WordCounts, incidence, words_of

# Lucene's form of BM25, with the constants that bm25s gives it.
_K1, _B = 1.5, 0.75
# With no language, a longer word also counts as its start, which stands in for a stem.
_START_LETTERS = 6
# A code has a digit, and is rare if no more than so many documents hold it.
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{3,}|\d{3,}")
_RARE = 3
# Recent documents join the others once they have so many counts, and an eighth of the others'.
_FEW_COUNTS = 1 << 16
# Ends a stored word that is a stem already, as those of format 1 are.
STEM_MARK = "*"
_LOOSE, _LOOSE_WEIGHT = "~", 0.5
_ACCENTS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans(
    {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
)
_KOREAN = re.compile("[\uac00-\ud7a3]{2,}$")
_KOREAN_PARTICLES = "은는이가을를의에도로와과만"


def looser_forms(word: str) -> list[str]:
    """Return a word without its accents or, in Korean, without what may be its particles."""
    if word.isascii():
        return []
    if _KOREAN.search(word):
        shortest = max(1 if len(word) == 2 and word[-1] in _KOREAN_PARTICLES else 2, len(word) - 3)
        return [word[:end] for end in range(shortest, len(word))]
    bare = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    bare = bare.translate(_PLAIN_LETTERS)
    return [bare] if bare and bare != word else []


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


def _stacked(matrices: Sequence[sparse.csr_matrix]) -> sparse.csr_matrix:
    width = max(matrix.shape[1] for matrix in matrices)
    parts = [matrix for matrix in matrices if matrix.shape[0]] or matrices[:1]
    wide = [sparse.csr_matrix((m.data, m.indices, m.indptr), (m.shape[0], width)) for m in parts]
    return sparse.vstack(wide, "csr") if len(wide) > 1 else wide[0]


@dataclass
class _Segment:
    counts: sparse.csr_matrix  # documents by words
    # Derived: documents by terms, and each document's sum of those.
    postings: sparse.csc_matrix = None
    lengths: Any = None


class Keywords:
    """Stores words and not their stems, so a file outlasts a change in the stemmer."""

    def __init__(self, language: str | None, stop_words: Sequence[str]) -> None:
        self.language, self.stop_words = language, frozenset(stop_words)
        self._words: dict[str, int] = {}
        self._terms: dict[str, int] = {}
        self._terms_of_words = sparse.csr_matrix((0, 0), dtype=np.int32)
        self._word_lengths = np.empty(0, np.int32)  # in terms
        self._segments = [_Segment(self._terms_of_words), _Segment(self._terms_of_words)]
        self._forget_scores()

    def _forget_scores(self) -> None:
        self._saturations: Floats | None = None
        self._scores: dict[str, tuple[Indices, Floats]] = {}

    def _terms_of(self, words: list[str]) -> list[list[str]]:
        if self.language:
            stems = _snowball().Stemmer(self.language, 0).stemWords(words)  # one for each thread
            return [[w[:-1] if w.endswith(STEM_MARK) else stem] for w, stem in zip(words, stems)]
        return [
            [w, f"{w[:_START_LETTERS]}*"] if len(w) >= _START_LETTERS and w.isalpha() else [w]
            for w in words
        ]

    def _index_words(self, words: list[str]) -> None:
        """A word also counts, under a mark, as each of its looser forms. Those add no length."""
        terms = [
            [] if word in self.stop_words else its
            for word, its in zip(words, self._terms_of(words))
        ]
        self._word_lengths = np.append(self._word_lengths, np.fromiter(map(len, terms), np.int32))
        for word, its_terms in zip(words, terms):
            if its_terms and (forms := looser_forms(word)):
                its_terms += [_LOOSE + term for each in self._terms_of(forms) for term in each]
        self._terms_of_words = _stacked([self._terms_of_words, incidence(terms, self._terms)])

    def add(self, documents: WordCounts) -> None:
        counts, columns = documents.counts, number(self._words, documents.words, adds=True)
        layout = counts.data, columns.take(counts.indices), counts.indptr
        of_words = sparse.csr_matrix(layout, (counts.shape[0], len(self._words)))
        main, recent = self._segments
        recent = _Segment(_stacked([recent.counts, of_words]))
        if recent.counts.nnz > max(_FEW_COUNTS, main.counts.nnz // 8) or not main.counts.shape[0]:
            main, recent = _Segment(_stacked([main.counts, recent.counts])), _Segment(of_words[:0])
        self._segments = [main, recent]
        self._forget_scores()

    def word_counts(self) -> WordCounts:
        return WordCounts(list(self._words), _stacked([each.counts for each in self._segments]))

    def keep(self, is_kept: Mask) -> None:
        counts = self.word_counts().counts[is_kept]
        self._segments = [_Segment(counts), _Segment(counts[:0])]
        self._forget_scores()

    def prepare(self) -> Floats:
        """Derive what has changed. Returns the count at which a term is half as good as can be."""
        if self._saturations is not None:
            return self._saturations
        if (known := self._terms_of_words.shape[0]) < len(self._words):
            self._index_words(list(self._words)[known:])
        for segment in self._segments:
            if segment.postings is None:
                counts = _stacked([segment.counts, self._terms_of_words.T[:0].tocsr()])
                segment.postings = (counts @ self._terms_of_words).astype(np.float32).tocsc()
                segment.lengths = (counts @ self._word_lengths).astype(np.float32)
        lengths = np.concatenate([segment.lengths for segment in self._segments])
        mean = max(lengths.sum(dtype=float), 1) / max(len(lengths), 1)
        self._saturations = np.asarray(_K1 * (1 - _B + _B / mean * lengths), np.float32)
        return self._saturations

    def _scores_of(self, term: str) -> tuple[Indices, Floats]:
        """Return the documents that hold a term, and what it adds to their scores."""
        if term not in self._scores:
            saturations, column, first = self.prepare(), self._terms[term], 0
            rows, counts = [np.empty(0, np.int64)], [np.empty(0, np.float32)]
            for postings in (segment.postings for segment in self._segments):
                if column < postings.shape[1]:
                    part = slice(*postings.indptr[column : column + 2])
                    rows.append(postings.indices[part] + first)
                    counts.append(postings.data[part])
                first += postings.shape[0]
            holders, times = np.concatenate(rows), np.concatenate(counts)
            rarity = np.log(1 + (first - len(holders) + 0.5) / (len(holders) + 0.5))
            self._scores[term] = (
                holders,
                np.float32(rarity) * times / (times + saturations[holders]),
            )
        return self._scores[term]

    def find(self, tokens: Sequence[Any]) -> Found | None:
        """Return None if no document holds any of the terms."""
        found = Found(np.zeros(len(self.prepare()), np.float32), [], [])
        words = [w for token in tokens for w in words_of(token) if w not in self.stop_words]
        is_any = False
        for word, terms in zip(words, self._terms_of(words)):
            exact = [term for term in terms if term in self._terms]
            for term in exact:
                holders, scores = self._scores_of(term)
                np.add.at(found.scores, holders, scores)
                is_any |= len(holders) > 0
                if len(holders) <= _RARE and _CODE.fullmatch(term):
                    found.with_rare_code.extend(holders.tolist())
                elif len(holders) == 1 and term.isalpha() and len(term) > 2:
                    found.with_unique_word.extend(holders.tolist())
            plainer = [term for each in self._terms_of(looser_forms(word)) for term in each]
            others = [*plainer, *(_LOOSE + term for term in terms + plainer)]
            if loose := [term for term in others if term in self._terms]:
                scores = self._loose_scores(loose, exact)
                found.scores[:] += scores
                is_any |= bool(scores.any())
        return found if is_any else None

    def _loose_scores(self, loose: list[str], exact: list[str]) -> Floats:
        """Score the documents that have only another form of a word, below any that has it."""
        best = np.zeros(len(self.prepare()), np.float32)
        for holders, scores in map(self._scores_of, loose):
            best[holders] = np.maximum(best[holders], scores)
        for holders, scores in map(self._scores_of, exact):
            best[holders] = 0
            np.minimum(best, scores.min(initial=np.inf), out=best)
        return np.float32(_LOOSE_WEIGHT) * best

    def to_state(self) -> dict[str, Any]:
        settings = {"language": self.language, "stop_words": sorted(self.stop_words)}
        return settings | self.word_counts().to_state()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Keywords:
        keywords = cls(state["language"], state["stop_words"])
        keywords.add(WordCounts.from_state(state))
        return keywords
