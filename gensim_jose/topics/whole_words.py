"""Whole words in scripts without spaces, where a model's tokens are overlapping letter pairs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tokenizers import is_unspaced, unspaced_letters

# A string grows by a letter while over this share of its occurrences continue with that letter.
SHARED = 2 / 3


class Joiner:
    """The runs of unspaced letters in some documents, rebuilt from their tokens."""

    def __init__(self, documents: Iterable[Sequence[Any]]) -> None:
        self._numbers = {"": 0}  # which stands between two runs
        sequence = [0]
        for tokens in documents:
            for token in tokens:
                if not (isinstance(token, str) and is_unspaced(token)):
                    sequence.append(0)
                    continue
                first, *others = map(self._number, unspaced_letters(token))
                sequence += others if first == sequence[-1] else [0, first, *others]
            sequence.append(0)
        self._sequence = np.array(sequence)

    def _number(self, letter: str) -> int:
        return self._numbers.setdefault(letter, len(self._numbers))

    def _usual_letter(self, places: Indices) -> int:
        """Return the letter that most of these places have, or 0."""
        counts = np.bincount(self._sequence[places])
        is_shared = counts.max() > max(SHARED * len(places), 1)
        return int(counts.argmax()) if is_shared else 0

    def whole(self, token: str) -> str:
        """Return the longest string around a token that most of its occurrences share."""
        letters = [self._numbers.get(letter, -1) for letter in unspaced_letters(token)]
        starts = np.flatnonzero(self._sequence == letters[0])
        for offset, letter in enumerate(letters):
            starts = starts[self._sequence[starts + offset] == letter]
        if not len(starts):
            return token
        while True:
            if letter := self._usual_letter(starts + len(letters)):
                starts = starts[self._sequence[starts + len(letters)] == letter]
                letters.append(letter)
            elif letter := self._usual_letter(starts - 1):
                starts = starts[self._sequence[starts - 1] == letter] - 1
                letters.insert(0, letter)
            else:
                return "".join(map(list(self._numbers).__getitem__, letters))


def whole_words(
    ranked: Sequence[Any], documents: Iterable[Sequence[Any]], count: int
) -> list[tuple[int, Any]]:
    """Return the first `count` words that some ranked tokens give, with those tokens' places.

    A string that is part of another one is left out.
    """
    joiner, chosen = None, dict[Any, int]()
    for place, word in enumerate(ranked):
        if len(chosen) >= count:
            break
        if isinstance(word, str) and is_unspaced(word):
            if any(word in str(other) for other in chosen):
                continue
            joiner = joiner or Joiner(documents)
            word = joiner.whole(word)
            parts = [other for other in chosen if is_unspaced(str(other)) and other in word]
            place = min([place, *map(chosen.pop, parts)])
        chosen[word] = place
    return sorted((place, word) for word, place in chosen.items())
