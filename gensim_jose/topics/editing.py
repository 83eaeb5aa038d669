"""Placing a model's documents in fitted topics, and merging and splitting those."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask, Numbers
from gensim_jose.core.compat import strict_zip
from gensim_jose.jose import JoSE
from gensim_jose.matching import Matched, stored_documents
from gensim_jose.model.identity import first_of_equals
from gensim_jose.topics import clustering, following, placing, stored, tree
from gensim_jose.topics.members import Members, summarise
from gensim_jose.topics.state import State, spread
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node
from gensim_jose.topics.words import Describer


def _total(topic: Topic) -> Numbers:
    """Return the sum of its documents."""
    return np.asarray(topic.center * (topic.size * topic.tightness), np.float64)


def merge(state: State, numbers: Sequence[int], name: str | None) -> None:
    """The first topic takes in the others."""
    parts = [state.topics.pop(number) for number in numbers]
    for leaf in tree.leaves_of(state.roots):
        if leaf.number in numbers:
            leaf.number = numbers[0]
    total, size = np.sum([_total(part) for part in parts], axis=0), sum(p.size for p in parts)
    length = float(np.linalg.norm(total))

    def in_turn(lists: list[list[tuple[Any, float]]]) -> list[tuple[Any, float]]:
        """Take from each part as often as its size warrants."""
        turns = [
            ((rank + 0.5) / max(part.size, 1), item)
            for part, items in strict_zip(parts, lists)
            for rank, item in enumerate(items)
        ]
        merged = dict(item for _, item in sorted(turns, key=lambda turn: turn[0]))
        return list(merged.items())[: len(lists[0])]

    state.topics[numbers[0]] = Topic(
        size=size,
        tightness=length / max(size, 1),
        words=in_turn([part.words for part in parts]),
        documents=in_turn([part.documents for part in parts]),
        center=(total / length).astype(np.float32) if length else parts[0].center,
        rows=np.sort(np.concatenate([part.rows for part in parts])),
        number=numbers[0],
        name=name,
    )
    state.topics = dict(sorted(state.topics.items()))
    state.new = [number for number in state.new if number in state.topics]


def merge_down_to(state: State, count: int) -> None:
    """Merge the two topics that lose the least fit by it, again and again."""
    while len(state.topics) > count:
        topics = sorted(state.topics.values(), key=lambda topic: -topic.size)
        totals = np.array([_total(topic) for topic in topics])
        products = totals @ totals.T
        squares = products.diagonal()
        apart = np.add.outer(np.sqrt(squares), np.sqrt(squares))
        losses = apart - np.sqrt(np.maximum(np.add.outer(squares, squares) + 2 * products, 0))
        losses[np.tril_indices(len(topics))] = np.inf
        pair = [topics[index] for index in np.unravel_index(losses.argmin(), losses.shape)]
        name = " + ".join(topic.name for topic in pair if topic.name)
        merge(state, [topic.number for topic in pair], name or None)


@dataclass
class Editor:
    """What needs the model: `documents` are its own, and `texts` serve the topics' words."""

    state: State
    model: JoSE
    documents: Members
    texts: Matched | None
    n_words: int
    n_documents: int
    random: np.random.Generator

    @functools.cached_property
    def _describer(self) -> Describer:
        return Describer(self.model, self.texts or stored_documents(self.model))

    def _summarise(self, needing_words: Collection[int]) -> None:
        state = self.state
        centres = {leaf.number: leaf.centre for leaf in tree.leaves_of(state.roots)}
        topics = summarise(self.documents, state.numbers(), centres, self.n_documents)
        common = np.mean([topic.center for topic in topics], axis=0) * (len(topics) > 1)
        earlier, state.topics, state.n_words = state.topics, {}, self.n_words
        for topic in topics:
            before = earlier.get(topic.number, topic)
            words = before.words
            if topic.number in needing_words:
                words = self._describer.words(topic.center, common, topic.rows, self.n_words)
            state.topics[topic.number] = replace(topic, words=words, name=before.name)

    def _note_documents(self) -> None:
        self.state.note_documents(self.documents.store)
        vectors = self.documents.vectors
        self.state.fingerprints = placing.fingerprints(vectors, np.arange(len(vectors)))

    def settle(self, leaves: Indices, confidences: Floats, is_example: Mask | bool = False) -> None:
        """End a fit with these leaves for the documents: drop empty ones, and number new ones."""
        state, rows, count = self.state, self.documents.rows, len(self.documents.store)
        state.leaves = spread(leaves, rows, count, NONE)
        state.was_fitted = spread(np.ones(len(rows), np.int64), rows, count, 0)
        state.was_placed = np.zeros(count, bool)
        state.confidences = spread(confidences, rows, count, np.nan)
        state.is_example = spread(np.broadcast_to(is_example, len(rows)), rows, count, False)
        nodes = tree.leaves_of(state.roots)
        sizes = np.bincount(leaves[leaves != NONE], minlength=len(nodes))
        with state.changing_tree():
            state.roots = tree.pruned(state.roots, list(itertools.compress(nodes, sizes == 0)))
        for index in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
            if nodes[index].number == NONE:
                nodes[index].number = state.take_number()
        self._note_documents()
        following.take_reference(state, self.documents, self.random)
        self._summarise({leaf.number for leaf in tree.leaves_of(state.roots)})

    def follow(self) -> None:
        recorded = stored.recorded_placements(self.state, self.model)
        following.follow(self.state, self.model, self.documents, recorded)
        self._note_documents()

    def assign(self) -> None:
        """Place the model's new documents. No document that was placed moves."""
        state, known = self.state, self.model.wv.key_to_index
        needs_words = (
            self.texts or state.n_words != self.n_words or not state.is_in_space_of(self.model)
        )
        self.follow()
        self._summarise(
            [
                number
                for number, topic in state.topics.items()
                if needs_words or not all(word in known for word, _ in topic.words)
            ]
        )

    def split(self, number: int, count: int) -> list[int]:
        state, vectors = self.state, self.documents.vectors
        rows = state.topics[number].rows
        too_few = ValueError(f"topic {number} has too few different documents for {count} parts")
        if len(rows) < count:
            raise too_few
        centres = clustering.find_centres(vectors, rows, count, self.random)
        parts, _ = tree.place([Node(centre) for centre in centres], vectors, rows)
        parts = parts[first_of_equals(state.hashes[rows])]
        sizes = np.bincount(parts, minlength=count)
        if not sizes.all():
            raise too_few
        order = np.argsort(-sizes, kind="stable")
        numbers = [state.take_number() for _ in centres]
        parents, earlier = tree.leaves_of(state.roots), state.leaves[rows]
        with state.changing_tree():
            for leaf in parents:
                if leaf.number == number:
                    leaf.children = [Node(*pair) for pair in strict_zip(centres[order], numbers)]
        leaves = tree.leaves_of(state.roots)
        firsts = np.array([leaves.index(tree.leaves_of([leaf])[0]) for leaf in parents])
        state.leaves[rows] = firsts[earlier] + np.argsort(order)[parts]
        name = state.topics[number].name
        self._summarise(needing_words=numbers)
        for place, part in enumerate(numbers if state.is_from_examples and name else (), 1):
            state.topics[part] = replace(state.topics[part], name=f"{name} {place}")
        state.new = [each for each in state.new if each != number]
        return numbers

    def split_up_to(self, count: int) -> None:
        """Halve the topic whose documents lie furthest from it in all, again and again."""
        if count > len(self.documents.rows):
            raise ValueError(
                f"cannot find {count} topics in {len(self.documents.rows)} documents; ask for fewer"
            )
        while len(self.state.topics) < count:
            topics = self.state.topics.values()
            self.split(max(topics, key=lambda topic: topic.size * (1 - topic.tightness)).number, 2)
