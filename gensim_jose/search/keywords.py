"""BM25, scored from word counts when a query comes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.plugin.texts.forms import MARK, SYMBOLS, Kind
from gensim_jose.plugin.texts.word_counts import WordCounts
from gensim_jose.search.postings import Holders, Postings
from gensim_jose.search.query import Query
from gensim_jose.search.vocabulary import Vocabulary

# Lucene's form of BM25, with the constants that bm25s gives it.
K1, B = 1.5, 0.75
# Another spelling of a word, or a compound, scores at most this much of what the word does.
RELATED_WEIGHT = 0.5
# A code has a digit, and is rare if no more than this many documents hold it.
_CODE = re.compile(r"(?=.*\d)(?=.*[^\W\d]|.*\.).{3,}|\d{3,}")
RARE = 3
_CACHED_WORDS = 10_000


class Match(NamedTuple):
    """What one word or form of a query finds."""

    exact: list[Holders]  # for each of its terms, with their scores
    related: Holders
    words: frozenset[int]  # of the index
    weight: float


class Found(NamedTuple):
    """What a query's keywords find."""

    scores: Floats
    with_rare_code: list[int]
    matches: dict[str, Match]


class Keywords:
    """Stores words and not their stems, so a file outlasts a change in the stemmer."""

    def __init__(self, language: str | None, stop_words: Sequence[str]) -> None:
        self.language, self._postings = language, Postings()
        self.vocabulary = Vocabulary(self._postings.numbers, language, stop_words)
        self._forget_scores()

    def _forget_scores(self) -> None:
        self._saturations: Floats | None = None
        self._matches: dict[str, Match] = {}

    def add(self, documents: WordCounts) -> None:
        self._postings.add(documents)
        self._forget_scores()

    def word_counts(self) -> WordCounts:
        return self._postings.word_counts()

    def keep(self, is_kept: Mask) -> None:
        self._postings.keep(is_kept)
        self._forget_scores()

    def _prepare(self) -> Floats:
        """Derive what has changed. Returns the count at which a term is half as good as can be."""
        if self._saturations is None:
            self.vocabulary.catch_up()
            lengths = self._postings.lengths(self.vocabulary.lengths)
            mean = max(lengths.sum(dtype=float), 1) / max(len(lengths), 1)
            self._saturations = np.asarray(K1 * (1 - B + B / mean * lengths), np.float32)
        return self._saturations

    def _rarity(self, holders: int) -> float:
        return float(np.log(1 + (len(self._postings) - holders + 0.5) / (holders + 0.5)))

    def _scored(self, holders: Holders) -> Holders:
        rows, times = holders
        return Holders(rows, self._rarity(len(rows)) * times / (times + self._prepare()[rows]))

    def _without_symbols(self, word: str, holders: Holders) -> Holders:
        """A tokenizer takes "C++" for "c", which a search for C should not."""
        numbers = self.vocabulary.numbers
        names = [numbers[name] for end in SYMBOLS if (name := MARK + word + end) in numbers]
        if not names:
            return holders
        others, times = self._postings.holders(names), holders.values.copy()
        times[others.among(holders.rows)] -= others.values[holders.among(others.rows)]
        return Holders(holders.rows[times > 0], times[times > 0])

    def _match(self, word: str) -> Match:
        if word not in self._matches:
            if len(self._matches) > _CACHED_WORDS:
                self._matches.clear()
            terms = self.vocabulary.terms(word)
            counted = (self._without_symbols(word, self._postings.holders(each)) for each in terms)
            exact = [self._scored(each) for each in counted if len(each.rows)]
            own = np.concatenate(terms)
            others = np.setdiff1d(self.vocabulary.related(word), own)
            rows, scores = self._scored(self._postings.holders(others))
            for each in exact:  # a document with the word itself must score higher
                is_left = ~each.among(rows)
                rows, scores = rows[is_left], np.minimum(scores[is_left], each.values.min())
            weight = self._rarity(max(len(each.rows) for each in exact) if exact else len(rows))
            words = frozenset(np.append(own, others).tolist())
            self._matches[word] = Match(
                exact, Holders(rows, RELATED_WEIGHT * scores), words, weight
            )
        return self._matches[word]

    def _wanted(self, query: Query) -> list[str]:
        """Return the words and forms to score."""
        vocabulary, words = self.vocabulary, list(query.words)
        forms = [f for f in query.forms if f.kind is Kind.JOINED or f.word in vocabulary.numbers]
        for form in forms:
            if form.kind is Kind.SYMBOL and (own := form.word.strip(f"{MARK}.+#")) in words:
                words.remove(own)
        for word in query.words:  # "XK4021" may have been written "XK 4021"
            parts = re.findall(r"\d+|\D+", word)
            if not vocabulary.same(word) and all(map(vocabulary.same, parts)):
                words += parts
        wanted = [word for word in words if word not in vocabulary.stop_words]
        return (wanted + list(dict.fromkeys(form.word for form in forms))) or words

    def find(self, query: Query) -> Found | None:
        """Return None if no document holds any of the query's words."""
        found, is_any = Found(np.zeros(len(self._prepare()), np.float32), [], {}), False
        for word in self._wanted(query):
            match = found.matches[word] = self._match(word)
            for rows, scores in (*match.exact, match.related):
                found.scores[rows] += scores
                is_any |= len(rows) > 0
            holders, bare = match.exact[0].rows if match.exact else (), word.lstrip(MARK)
            if len(holders) <= RARE and _CODE.fullmatch(bare):
                found.with_rare_code.extend(map(int, holders))
        return found if is_any else None

    def holding_all(self, words: list[str]) -> Indices:
        """Return the documents that hold every one of these words, stop words included."""
        self._prepare()
        groups = map(self.vocabulary.spelt_alike, dict.fromkeys(words))
        rarest, *others = sorted(map(self._postings.holders, groups), key=lambda h: len(h.rows))
        rows = rarest.rows
        for holders in others:
            rows = rows[holders.among(rows)]
        return rows.astype(np.int64)

    def to_state(self) -> dict[str, Any]:
        settings = {"language": self.language, "stop_words": sorted(self.vocabulary.stop_words)}
        return settings | self.word_counts().to_state()

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Keywords:
        keywords = cls(state["language"], state["stop_words"])
        keywords.add(WordCounts.from_state(state))
        return keywords
