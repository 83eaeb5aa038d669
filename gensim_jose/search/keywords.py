"""BM25, from bm25s, over documents that come and go."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.core import extras
from gensim_jose.core.batch import Indices, offsets_of
from gensim_jose.corpus.numbering import number
from gensim_jose.corpus.tokenizers import split_words
from gensim_jose.search.ranking import Found

with extras.needs("search"):
    import bm25s
    import Stemmer

# With no language, a longer word also counts as its start, which stands in for a stem.
_START_LETTERS = 6
# A code has a digit, and is rare if no more than so many documents hold it.
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{3,}|\d{3,}")
_RARE = 3
_PARTS = ("data", "indices", "indptr")


def stop_words_of(language: str | None) -> list[str]:
    if language is None:
        return []
    if language not in Stemmer.algorithms():
        raise ValueError(
            f"there is no stemmer for the language {language!r}. Leave it out, which suits any "
            f"language, or choose from {', '.join(Stemmer.algorithms())}."
        )
    name = "EN_PLUS" if language == "english" else language.upper()
    return sorted(getattr(bm25s.stopwords, f"STOPWORDS_{name}", ()))


class Keywords:
    """Holds each document's counts, since bm25s can only index a corpus whole."""

    def __init__(self, language: str | None, stop_words: Sequence[str]) -> None:
        self.language, self.stop_words = language, frozenset(stop_words)
        self._terms: dict[str, int] = {}
        self._counts = sparse.csr_matrix((0, 0), dtype=np.int32)
        self._bm25: Any = None

    def _terms_of(self, tokens: Sequence[Any]) -> list[list[str]]:
        """Return each token's terms, in which case and punctuation do not count."""
        words = [
            [w for w in split_words(str(token)) if w not in self.stop_words] for token in tokens
        ]
        if self.language:
            stemmer = Stemmer.Stemmer(self.language, 0)  # threads cannot share one
            return [stemmer.stemWords(each) for each in words]
        return [
            each
            + [f"{w[:_START_LETTERS]}*" for w in each if len(w) >= _START_LETTERS and w.isalpha()]
            for each in words
        ]

    def add(self, counts: sparse.csr_matrix, words: Sequence[Any]) -> None:
        """Append documents, given how often each holds each of `words`."""
        terms = self._terms_of(words)
        columns = number(self._terms, [term for each in terms for term in each], adds=True)
        layout = np.ones(len(columns), np.int32), columns, offsets_of([len(each) for each in terms])
        of_terms = counts @ sparse.csr_matrix(layout, (len(words), len(self._terms)))
        self._counts.resize(self._counts.shape[0], len(self._terms))
        self._counts, self._bm25 = sparse.vstack([self._counts, of_terms], "csr"), None

    def remove(self, rows: Indices) -> None:
        """Drop documents, and the terms that only they held."""
        counts = self._counts[np.delete(np.arange(self._counts.shape[0]), rows)]
        used, terms = np.unique(counts.indices), list(self._terms)
        self._terms = {terms[old]: new for new, old in enumerate(used.tolist())}
        self._counts, self._bm25 = counts[:, used], None

    def _index(self) -> Any:
        if self._bm25 is None and self._terms:
            counts, numbers = self._counts, np.array(list(self._terms.values()), object)
            tokens = np.repeat(numbers[counts.indices], counts.data)  # sharing the int objects
            ends = offsets_of(counts.data)[counts.indptr]
            documents = [part.tolist() for part in np.split(tokens, ends[1:-1])]
            bm25 = bm25s.BM25(csc_backend="scipy")
            bm25.index((documents, self._terms), create_empty_token=False, show_progress=False)
            self._bm25 = bm25
        return self._bm25

    def find(self, tokens: Sequence[Any]) -> Found | None:
        """Return None if no document holds any of the terms."""
        terms = [term for each in self._terms_of(tokens) for term in each if term in self._terms]
        if not terms:
            return None
        bm25 = self._index()
        _, rows, starts = (bm25.scores[part] for part in _PARTS)
        with_code: list[int] = []
        with_word: list[int] = []
        for term in terms:
            holders = rows[starts[self._terms[term]] : starts[self._terms[term] + 1]]
            if _CODE.fullmatch(term) and len(holders) <= _RARE:
                with_code += holders.tolist()
            elif len(holders) == 1 and term.isalpha() and len(term) > 2:
                with_word += holders.tolist()
        scores = bm25.get_scores_from_ids([self._terms[term] for term in terms])
        return Found(scores, with_code, with_word)

    def as_plain(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return what JSON can hold, and arrays. The scores go too: they are slow to make."""
        arrays = {f"counts_{part}": getattr(self._counts, part) for part in _PARTS}
        if bm25 := self._index():
            arrays |= {f"scores_{part}": bm25.scores[part] for part in _PARTS}
        stop_words = sorted(self.stop_words)
        return {
            "language": self.language,
            "stop_words": stop_words,
            "terms": list(self._terms),
        }, arrays

    @classmethod
    def from_plain(cls, plain: dict[str, Any], documents: int) -> Keywords:
        keywords = cls(plain["language"], plain["stop_words"])
        keywords._terms = {term: column for column, term in enumerate(plain["terms"])}
        layout = tuple(plain[f"counts_{part}"] for part in _PARTS)
        keywords._counts = sparse.csr_matrix(layout, (documents, len(keywords._terms)))
        keywords._counts.check_format()
        if keywords._terms:  # as BM25.load sets them
            keywords._bm25 = bm25 = bm25s.BM25(csc_backend="scipy")
            bm25.scores = {part: plain[f"scores_{part}"] for part in _PARTS} | {
                "num_docs": documents
            }
            bm25.nonoccurrence_array = None
        return keywords
