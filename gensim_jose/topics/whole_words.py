"""Recovering whole words in scripts without spaces, whose tokens are overlapping letter pairs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tokenizers import is_unspaced, unspaced_letters

# A word is extended by a letter if more than this share of its occurrences have that letter next.
MIN_CONTINUATION_SHARE = 2 / 3


class WordJoiner:
    """The unspaced text of some documents, rebuilt from their tokens as an array of letter ids."""

    def __init__(self, documents: Iterable[Sequence[Any]]) -> None:
        self._letter_ids = {"": 0}  # the id 0 separates runs of letters
        sequence = [0]
        for tokens in documents:
            for token in tokens:
                if not (isinstance(token, str) and is_unspaced(token)):
                    sequence.append(0)
                    continue
                first, *others = map(self._letter_id, unspaced_letters(token))
                # Consecutive pairs overlap by one letter. Any other token starts a new run.
                sequence += others if first == sequence[-1] else [0, first, *others]
            sequence.append(0)
        self._sequence = np.array(sequence)

    def _letter_id(self, letter: str) -> int:
        return self._letter_ids.setdefault(letter, len(self._letter_ids))

    def _dominant_letter(self, positions: Indices) -> int:
        """Return the letter at most of these positions, if it occurs at least twice, or else 0."""
        counts = np.bincount(self._sequence[positions])
        is_dominant = counts.max() > max(MIN_CONTINUATION_SHARE * len(positions), 1)
        return int(counts.argmax()) if is_dominant else 0

    def extend_to_word(self, token: str) -> str:
        """Extend a token to the right and left, as far as most of its occurrences agree."""
        letters = [self._letter_ids.get(letter, -1) for letter in unspaced_letters(token)]
        starts = np.flatnonzero(self._sequence == letters[0])
        for offset, letter in enumerate(letters):
            starts = starts[self._sequence[starts + offset] == letter]
        if not len(starts):
            return token
        while True:
            if letter := self._dominant_letter(starts + len(letters)):
                starts = starts[self._sequence[starts + len(letters)] == letter]
                letters.append(letter)
            elif letter := self._dominant_letter(starts - 1):
                starts = starts[self._sequence[starts - 1] == letter] - 1
                letters.insert(0, letter)
            else:
                return "".join(map(list(self._letter_ids).__getitem__, letters))


def whole_words(
    ranked: Sequence[Any], documents: Iterable[Sequence[Any]], count: int
) -> list[tuple[int, Any]]:
    """Turn `ranked` tokens into at most `count` whole words, using their context in `documents`.

    Returns (index in `ranked`, word) pairs, in order. Tokens of scripts with spaces are unchanged.
    An unspaced word that is part of another chosen word is left out.
    """
    joiner, rank_of_word = None, dict[Any, int]()
    for rank, word in enumerate(ranked):
        if len(rank_of_word) >= count:
            break
        if isinstance(word, str) and is_unspaced(word):
            if any(word in str(other) for other in rank_of_word):
                continue
            joiner = joiner or WordJoiner(documents)
            word = joiner.extend_to_word(word)
            parts = [other for other in rank_of_word if is_unspaced(str(other)) and other in word]
            rank = min([rank, *map(rank_of_word.pop, parts)])
        rank_of_word[word] = rank
    return sorted((rank, word) for word, rank in rank_of_word.items())
