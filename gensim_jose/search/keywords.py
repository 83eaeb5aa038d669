"""Keyword scores with BM25, computed from the word counts at query time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.plugin.texts.forms import FORM_MARK, SYMBOLS, Kind
from gensim_jose.plugin.texts.word_counts import WordCounts
from gensim_jose.search.postings import PostingList, Postings
from gensim_jose.search.query import Query
from gensim_jose.search.vocabulary import Vocabulary

# The formula is Lucene's variant of BM25, with the default constants of the bm25s library.
K1, B = 1.5, 0.75
# Another spelling of a word, or a compound that contains it, gets at most this share of its score.
RELATED_WEIGHT = 0.5
# A code, such as a part number, has at least three characters: digits only, or a digit together
# with a letter or a full stop.
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]|.*\.).{3,}|\d{3,}")
MAX_RARE_DOCUMENTS = 3  # a code is rare if at most this many documents contain it
_MAX_CACHED_WORDS = 10_000


class WordMatch(NamedTuple):
    """The documents that match one word or form of a query, with their BM25 scores."""

    exact: list[PostingList]  # one for each of the word's terms (see ``Vocabulary.terms``)
    related: PostingList  # the other documents that have another spelling, or a compound
    word_ids: frozenset[int]  # all the words of the index that count as a match
    weight: float  # the word's inverse document frequency


class KeywordResult(NamedTuple):
    """The keyword matches of a whole query."""

    scores: Floats  # the BM25 score of every entry
    rare_code_rows: list[int]  # the entries that contain a rare code from the query
    matches: dict[str, WordMatch]  # for each word or form that was scored


class Keywords:
    """The keyword half of an index: every entry's word counts, and BM25 scoring.

    It stores words rather than stems, so that a saved index stays valid if the stemmer changes.
    """

    def __init__(self, language: str | None, stop_words: Sequence[str]) -> None:
        self.language, self._postings = language, Postings()
        self.vocabulary = Vocabulary(self._postings.word_ids, language, stop_words)
        self._clear_caches()

    def _clear_caches(self) -> None:
        self._saturations: Floats | None = None
        self._matches: dict[str, WordMatch] = {}

    def add(self, documents: WordCounts) -> None:
        self._postings.add(documents)
        self._clear_caches()

    def word_counts(self) -> WordCounts:
        return self._postings.word_counts()

    def keep(self, is_kept: Mask) -> None:
        self._postings.keep(is_kept)
        self._clear_caches()

    def _prepare(self) -> Floats:
        """Update what depends on the documents, and return each document's BM25 saturation point.

        That is the count at which a term earns half of its maximum score in the document.
        """
        if self._saturations is None:
            self.vocabulary.index_new_words()
            lengths = self._postings.lengths(self.vocabulary.lengths)
            mean = max(lengths.sum(dtype=float), 1) / max(len(lengths), 1)
            self._saturations = np.asarray(K1 * (1 - B + B / mean * lengths), np.float32)
        return self._saturations

    def _idf(self, n_documents: int) -> float:
        """Return the inverse document frequency of a term that is in `n_documents` documents."""
        return float(np.log(1 + (len(self._postings) - n_documents + 0.5) / (n_documents + 0.5)))

    def _bm25(self, postings: PostingList) -> PostingList:
        """Turn a term's counts into BM25 scores."""
        rows, counts = postings
        return PostingList(rows, self._idf(len(rows)) * counts / (counts + self._prepare()[rows]))

    def _without_symbols(self, word: str, postings: PostingList) -> PostingList:
        """Subtract the occurrences of `word` that are part of a name with a symbol.

        A tokenizer turns "C++" into "c", but a search for "C" should not match "C++".
        """
        word_ids = self.vocabulary.word_ids
        forms = (FORM_MARK + word + symbol for symbol in SYMBOLS)
        form_ids = [word_ids[form] for form in forms if form in word_ids]
        if not form_ids:
            return postings
        in_forms, counts = self._postings.look_up(form_ids), postings.values.copy()
        shared_counts = in_forms.values[postings.contains(in_forms.rows)]
        counts[in_forms.contains(postings.rows)] -= shared_counts
        return PostingList(postings.rows[counts > 0], counts[counts > 0])

    def _match(self, word: str) -> WordMatch:
        """Find and score the documents that match one word of a query. The result is cached."""
        if word in self._matches:
            return self._matches[word]
        if len(self._matches) > _MAX_CACHED_WORDS:
            self._matches.clear()
        terms = self.vocabulary.terms(word)
        term_counts = (self._without_symbols(word, self._postings.look_up(term)) for term in terms)
        exact = [self._bm25(postings) for postings in term_counts if len(postings.rows)]
        exact_ids = np.concatenate(terms)
        related_ids = np.setdiff1d(self.vocabulary.related(word), exact_ids)
        rows, scores = self._bm25(self._postings.look_up(related_ids))
        # A related word counts only in documents without the word itself, and must score lower.
        for postings in exact:
            is_inexact = ~postings.contains(rows)
            rows, scores = rows[is_inexact], np.minimum(scores[is_inexact], postings.values.min())
        n_documents = max(len(postings.rows) for postings in exact) if exact else len(rows)
        match = self._matches[word] = WordMatch(
            exact=exact,
            related=PostingList(rows, RELATED_WEIGHT * scores),
            word_ids=frozenset(np.append(exact_ids, related_ids).tolist()),
            weight=self._idf(n_documents),
        )
        return match

    def _words_to_score(self, query: Query) -> list[str]:
        """Return the query's words and forms. Stop words count only if there is nothing else."""
        vocabulary, words = self.vocabulary, list(query.words)
        forms = [
            form
            for form in query.forms
            if form.kind is Kind.JOINED or form.word in vocabulary.word_ids
        ]
        for form in forms:  # a search for "C++" is not a search for "c"
            if (
                form.kind is Kind.SYMBOL
                and (bare_word := form.word.strip(f"{FORM_MARK}.+#")) in words
            ):
                words.remove(bare_word)
        for word in query.words:  # "XK4021" may be written "XK 4021" in the documents
            parts = re.findall(r"\d+|\D+", word)
            if not vocabulary.exact_ids(word) and all(map(vocabulary.exact_ids, parts)):
                words += parts
        content_words = [word for word in words if word not in vocabulary.stop_words]
        return (content_words + list(dict.fromkeys(form.word for form in forms))) or words

    def find(self, query: Query) -> KeywordResult | None:
        """Score every document for a query. Returns None if no document matches any word."""
        result = KeywordResult(np.zeros(len(self._prepare()), np.float32), [], {})
        has_match = False
        for word in self._words_to_score(query):
            match = result.matches[word] = self._match(word)
            for rows, scores in (*match.exact, match.related):
                result.scores[rows] += scores
                has_match |= len(rows) > 0
            exact_rows = match.exact[0].rows if match.exact else ()
            if len(exact_rows) <= MAX_RARE_DOCUMENTS and _CODE.fullmatch(word.lstrip(FORM_MARK)):
                result.rare_code_rows.extend(map(int, exact_rows))
        return result if has_match else None

    def containing_all(self, words: list[str]) -> Indices:
        """Return the entries that contain every one of `words`, including stop words."""
        self._prepare()
        spellings = map(self.vocabulary.same_spelling_ids, dict.fromkeys(words))
        rarest, *others = sorted(
            map(self._postings.look_up, spellings), key=lambda postings: len(postings.rows)
        )
        rows = rarest.rows
        for postings in others:
            rows = rows[postings.contains(rows)]
        return rows.astype(np.int64)

    def to_state(self) -> dict[str, Any]:
        settings = {"language": self.language, "stop_words": sorted(self.vocabulary.stop_words)}
        return settings | self.word_counts().to_state()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Keywords:
        keywords = cls(state["language"], state["stop_words"])
        keywords.add(WordCounts.from_state(state))
        return keywords
