"""The passage of a text that matches a query best, and the matching words within it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gensim_jose.corpus.tokenizers import is_unspaced, word_matches
from gensim_jose.plugin.texts.forms import MARK, forms_in
from gensim_jose.plugin.texts.word_counts import words_of
from gensim_jose.search.keywords import Found
from gensim_jose.search.query import Query

CHARACTERS = 200
_ELLIPSIS = "\u2026"


class Snippet(NamedTuple):
    text: str
    matches: list[list[int]]  # the start and the end of each, counted in characters of `text`


class _Occurrence(NamedTuple):
    start: int
    end: int
    word: str  # the query's


class Highlighter:
    """`numbers` are those of the index's words."""

    def __init__(self, query: Query, found: Found | None, numbers: Mapping[str, int]) -> None:
        self._matches, self._numbers = found.matches if found else {}, numbers
        self._words, self._pairs = set(query.words), set(zip(query.words, query.words[1:]))
        self._unspaced = [word for word in self._words if is_unspaced(word)]
        self._has_forms = any(
            word.startswith(MARK) or MARK + word in numbers for word in self._matches
        )
        self._known: dict[str, str | None] = {}

    def _query_word(self, word: str) -> str | None:
        """Return the word of the query that a word of the index counts for."""
        number = self._numbers.get(word)
        found = next((own for own, match in self._matches.items() if number in match.words), None)
        return word if word in self._words else found

    def _occurrences(self, text: str) -> Iterator[_Occurrence]:
        known = self._known
        for match in word_matches(text):
            if (written := match[0]) not in known:
                words = [] if is_unspaced(written) else words_of(written)
                known[written] = next(filter(None, map(self._query_word, words)), None)
            if word := known[written]:
                yield _Occurrence(*match.span(), word)
        for word in self._unspaced:
            start = -1
            while (start := text.find(word, start + 1)) >= 0:
                yield _Occurrence(start, start + len(word), word)
        for form in forms_in(text) if self._has_forms else ():
            if word := self._query_word(form.word):
                yield _Occurrence(form.start, form.end, word)

    def _marks(self, text: str) -> list[tuple[_Occurrence, bool]]:
        """Return what to mark, and whether each follows the one before as it does in the query.

        A stop word is marked only within such a run.
        """
        found = sorted(self._occurrences(text))
        follows = [
            (first.word, second.word) in self._pairs
            and not any(map(str.isalnum, text[first.end : second.start]))
            for first, second in zip(found, found[1:])
        ]
        return [
            (each, before)
            for each, before, after in zip(found, [False, *follows], [*follows, False])
            if each.word in self._matches or before or after
        ]

    def _best_run(self, marks: list[tuple[_Occurrence, bool]]) -> list[_Occurrence]:
        """Choose by the pairs that are in the query's order, and then by the distinct words."""
        best, best_score, stop = slice(0), (-1, 0.0), 0
        for first, (start, _) in enumerate(marks):
            while stop < len(marks) and (
                stop <= first or marks[stop][0].end - start.start <= CHARACTERS
            ):
                stop += 1
            words = {each.word for each, _ in marks[first:stop]}
            pairs = {each.word for each, follows in marks[first + 1 : stop] if follows}
            weight = sum(self._matches[word].weight for word in words & self._matches.keys())
            if (score := (len(pairs) + len(words & self._matches.keys()), weight)) > best_score:
                best, best_score = slice(first, stop), score
        return [each for each, _ in marks[best]]

    def snippet(self, text: str) -> Snippet:
        """The text must be on one line, with single spaces."""
        marks = self._marks(text)
        run = self._best_run(marks)
        first, last = (run[0].start, max(each.end for each in run)) if run else (0, 0)
        last = min(last, first + CHARACTERS)
        start = max(min(first - (CHARACTERS - last + first) // 3, len(text) - CHARACTERS), 0)
        end = start + CHARACTERS
        # Cut between words, where there is a space to cut at.
        if start and (space := text.find(" ", start - 1, first)) >= 0:
            start = space + 1
        if end < len(text) and (space := text.rfind(" ", last, end + 1)) > start:
            end = space
        before, spans = _ELLIPSIS * (start > 0), list[list[int]]()
        for each, _ in marks:
            if start <= each.start and each.end <= end:
                low, high = (place - start + len(before) for place in each[:2])
                if spans and low <= spans[-1][1]:
                    spans[-1][1] = max(spans[-1][1], high)
                else:
                    spans.append([low, high])
        return Snippet(before + text[start:end] + _ELLIPSIS * (end < len(text)), spans)
