"""Placing a model's documents in fitted topics, and merging and splitting those."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask, Numbers
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.identity import first_of_equals
from gensim_jose.plugin.interface import JoSE, Matched, stored_documents
from gensim_jose.topics import clustering, placing, stored, tracking, tree
from gensim_jose.topics.members import Members, summarise
from gensim_jose.topics.state import State, spread
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node
from gensim_jose.topics.words import Describer, Words, is_known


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

    def _words(self, topic: Topic, before: Topic | None, common: Numbers, is_due: bool) -> Words:
        """Without the texts, a topic keeps its words, which may have been counted in them."""
        if before and self.state.n_words == self.n_words:
            are_known = all(is_known(word, self.model) for word, _ in before.words)
            if are_known and not (is_due and self._describer.has_texts):
                return before.words
        return self._describer.words(topic.center, common, topic.rows, self.n_words)

    def _summarise(self, is_due: bool) -> None:
        """`is_due` says that the words of the topics that have some should be counted again."""
        state = self.state
        centres = {leaf.number: leaf.centre for leaf in tree.leaves_of(state.roots)}
        topics = summarise(self.documents, state.numbers(), centres, self.n_documents)
        common = np.mean([topic.center for topic in topics], axis=0) * (len(topics) > 1)
        earlier, state.topics = state.topics, {}
        for topic in topics:
            before = earlier.get(topic.number)
            words = self._words(topic, before, common, is_due)
            state.topics[topic.number] = replace(topic, words=words, name=(before or topic).name)
        state.n_words = self.n_words

    def _note_documents(self) -> None:
        self.state.note_documents(self.documents.store)
        vectors = self.documents.vectors
        self.state.fingerprints = placing.fingerprints(vectors, np.arange(len(vectors)))

    def settle(self, leaves: Indices, confidences: Floats, is_example: Mask | bool = False) -> None:
        """Make the topics from all the documents, which get these leaves."""
        state, rows, count = self.state, self.documents.rows, len(self.documents.store)
        state.leaves = spread(leaves, rows, count, NONE)
        state.was_fitted = spread(np.ones(len(rows), np.int64), rows, count, 0)
        state.was_placed = self.documents.is_blank
        state.confidences = spread(confidences, rows, count, np.nan)
        state.is_example = spread(np.broadcast_to(is_example, len(rows)), rows, count, False)
        self.finish_fit()

    def finish_fit(self) -> None:
        """Drop the empty leaves, number the new ones, and describe the topics."""
        state = self.state
        state.drop_empty_leaves()
        nodes = tree.leaves_of(state.roots)
        sizes = np.bincount(state.leaves[state.leaves != NONE], minlength=len(nodes))
        for index in np.argsort(-sizes, kind="stable"):
            if nodes[index].number == NONE:
                nodes[index].number = state.take_number()
        self._note_documents()
        state.space, state.next_serial = self.model.space, self.documents.store.next_serial
        tracking.take_reference(state, self.documents, self.random)
        self._summarise(is_due=True)

    def follow(self) -> None:
        recorded = stored.recorded_placements(self.state, self.model)
        tracking.follow(self.state, self.model, self.documents, recorded)
        self._note_documents()

    def assign(self) -> None:
        """Place the model's new documents. No document that was placed moves."""
        is_due = self.texts is not None or not self.state.is_in_space_of(self.model)
        self.follow()
        self._summarise(is_due)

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
        self._summarise(is_due=False)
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
