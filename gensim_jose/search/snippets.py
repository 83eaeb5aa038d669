"""Snippets: the passage of a text that best matches a query, with the matching words located."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gensim_jose.corpus.tokenizers import is_unspaced, word_matches
from gensim_jose.plugin.texts.forms import FORM_MARK, find_forms
from gensim_jose.plugin.texts.word_counts import split_into_search_words
from gensim_jose.search.keywords import KeywordResult
from gensim_jose.search.query import Query

SNIPPET_CHARACTERS = 200
_ELLIPSIS = "\u2026"


class Snippet(NamedTuple):
    """A passage of a document."""

    text: str
    matches: list[list[int]]  # the start and end of each match, as character offsets in `text`


class _Occurrence(NamedTuple):
    """A span of a text that matches a word of the query."""

    start: int
    end: int
    word: str  # the word of the query, which may be spelt differently in the text


class Highlighter:
    """A maker of snippets for one query. `word_ids` are the ids of the index's words."""

    def __init__(
        self, query: Query, keyword_result: KeywordResult | None, word_ids: Mapping[str, int]
    ) -> None:
        self._matches = keyword_result.matches if keyword_result else {}
        self._word_ids = word_ids
        self._words, self._pairs = set(query.words), set(zip(query.words, query.words[1:]))
        self._unspaced = [word for word in self._words if is_unspaced(word)]
        self._has_forms = any(
            word.startswith(FORM_MARK) or FORM_MARK + word in word_ids for word in self._matches
        )
        self._query_word_cache: dict[str, str | None] = {}

    def _query_word(self, word: str) -> str | None:
        """Return the word of the query that a word of a text matches, or None."""
        if word in self._words:
            return word
        word_id = self._word_ids.get(word)
        for query_word, match in self._matches.items():
            if word_id in match.word_ids:
                return query_word
        return None

    def _occurrences(self, text: str) -> Iterator[_Occurrence]:
        """Yield the matches in a text: whole words, then unspaced words, and then forms."""
        cache = self._query_word_cache
        for match in word_matches(text):
            if (written := match[0]) not in cache:
                words = [] if is_unspaced(written) else split_into_search_words(written)
                cache[written] = next(filter(None, map(self._query_word, words)), None)
            if word := cache[written]:
                yield _Occurrence(*match.span(), word)
        for word in self._unspaced:
            start = -1
            while (start := text.find(word, start + 1)) >= 0:
                yield _Occurrence(start, start + len(word), word)
        for form in find_forms(text) if self._has_forms else ():
            if word := self._query_word(form.word):
                yield _Occurrence(form.start, form.end, word)

    def _highlights(self, text: str) -> list[tuple[_Occurrence, bool]]:
        """Return the occurrences to highlight, in order, each with whether it continues a phrase.

        An occurrence continues a phrase if it directly follows the word that precedes it in the
        query. A stop word is highlighted only as part of such a phrase.
        """
        occurrences = sorted(self._occurrences(text))
        is_pair = [
            (first.word, second.word) in self._pairs
            and not any(map(str.isalnum, text[first.end : second.start]))
            for first, second in zip(occurrences, occurrences[1:])
        ]
        return [
            (occurrence, follows_previous)
            for occurrence, follows_previous, precedes_next in zip(
                occurrences, [False, *is_pair], [*is_pair, False]
            )
            if occurrence.word in self._matches or follows_previous or precedes_next
        ]

    def _best_window(self, highlights: list[tuple[_Occurrence, bool]]) -> list[_Occurrence]:
        """Return the best run of occurrences that fits in a snippet.

        A run scores 1 for each distinct query word, and 1 for each distinct word that continues a
        phrase. In a tie, the run with the rarer words wins.
        """
        best, best_score, stop = slice(0), (-1, 0.0), 0
        for first, (opening, _) in enumerate(highlights):
            while stop < len(highlights) and (
                stop <= first or highlights[stop][0].end - opening.start <= SNIPPET_CHARACTERS
            ):
                stop += 1
            words = {occurrence.word for occurrence, _ in highlights[first:stop]}
            scored_words = words & self._matches.keys()
            phrase_words = {
                occurrence.word
                for occurrence, continues_phrase in highlights[first + 1 : stop]
                if continues_phrase
            }
            rarity = sum(self._matches[word].weight for word in scored_words)
            score = (len(phrase_words) + len(scored_words), rarity)
            if score > best_score:
                best, best_score = slice(first, stop), score
        return [occurrence for occurrence, _ in highlights[best]]

    def snippet(self, text: str) -> Snippet:
        """Return the best passage of `text`, which must be on one line with single spaces."""
        highlights = self._highlights(text)
        window = self._best_window(highlights)
        first, last = (
            (window[0].start, max(occurrence.end for occurrence in window)) if window else (0, 0)
        )
        last = min(last, first + SNIPPET_CHARACTERS)
        # Put a third of the spare characters before the matches, and the rest after them.
        spare = SNIPPET_CHARACTERS - (last - first)
        start = max(min(first - spare // 3, len(text) - SNIPPET_CHARACTERS), 0)
        end = start + SNIPPET_CHARACTERS
        # Cut between words, where there is a space to cut at.
        if start and (space := text.find(" ", start - 1, first)) >= 0:
            start = space + 1
        if end < len(text) and (space := text.rfind(" ", last, end + 1)) > start:
            end = space
        # Locate the highlights within the snippet, merging any that overlap or touch.
        prefix = _ELLIPSIS if start > 0 else ""
        spans: list[list[int]] = []
        for occurrence, _ in highlights:
            if start <= occurrence.start and occurrence.end <= end:
                low, high = (offset - start + len(prefix) for offset in occurrence[:2])
                if spans and low <= spans[-1][1]:
                    spans[-1][1] = max(spans[-1][1], high)
                else:
                    spans.append([low, high])
        suffix = _ELLIPSIS if end < len(text) else ""
        return Snippet(prefix + text[start:end] + suffix, spans)
