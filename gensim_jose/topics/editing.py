"""Changing a ``State``: placing documents, describing topics, and merging and splitting topics.

Merging needs only the state, so it is done by functions. Everything that needs the model is a
method of ``Editor``.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask, Numbers
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.identity import first_occurrences
from gensim_jose.plugin.interface import JoSE, Matched, stored_documents
from gensim_jose.topics import clustering, placing, stored, tracking, tree
from gensim_jose.topics.members import DocumentSnapshot, summarise
from gensim_jose.topics.state import State, scatter
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node
from gensim_jose.topics.words import WordRanker, Words, is_known


def _vector_sum(topic: Topic) -> Numbers:
    """Return the sum of a topic's document vectors, recovered from its statistics."""
    return np.asarray(topic.center * (topic.size * topic.tightness), np.float64)


def merge(state: State, numbers: Sequence[int], name: str | None) -> None:
    """Merge some topics into one topic, which gets the first of `numbers` and the given name."""
    parts = [state.topics.pop(number) for number in numbers]
    for leaf in tree.leaves_of(state.roots):
        if leaf.number in numbers:
            leaf.number = numbers[0]
    size = sum(part.size for part in parts)
    total = np.sum([_vector_sum(part) for part in parts], axis=0)
    length = float(np.linalg.norm(total))

    def interleave(rankings: list[list[tuple[Any, float]]]) -> list[tuple[Any, float]]:
        """Merge the parts' rankings, taking items from each part in proportion to its size."""
        keyed_items = [
            ((rank + 0.5) / max(part.size, 1), item)
            for part, ranking in strict_zip(parts, rankings)
            for rank, item in enumerate(ranking)
        ]
        merged = dict(item for _, item in sorted(keyed_items, key=lambda pair: pair[0]))
        return list(merged.items())[: len(rankings[0])]

    state.topics[numbers[0]] = Topic(
        size=size,
        tightness=length / max(size, 1),
        words=interleave([part.words for part in parts]),
        documents=interleave([part.documents for part in parts]),
        center=(total / length).astype(np.float32) if length else parts[0].center,
        rows=np.sort(np.concatenate([part.rows for part in parts])),
        number=numbers[0],
        name=name,
    )
    state.topics = dict(sorted(state.topics.items()))
    state.new = [number for number in state.new if number in state.topics]


def merge_down_to(state: State, count: int) -> None:
    """Merge pairs of topics until at most `count` are left.

    Each step merges the pair that least reduces the total cosine similarity between the documents
    and their centroids. The larger topic of the pair keeps its number.
    """
    while len(state.topics) > count:
        topics = sorted(state.topics.values(), key=lambda topic: -topic.size)
        totals = np.array([_vector_sum(topic) for topic in topics])
        products = totals @ totals.T
        squares = products.diagonal()
        # A topic's total similarity is the length of the sum of its vectors, so merging a and b
        # loses |a| + |b| - |a + b|.
        separate = np.add.outer(np.sqrt(squares), np.sqrt(squares))
        merged = np.sqrt(np.maximum(np.add.outer(squares, squares) + 2 * products, 0))
        losses = separate - merged
        losses[np.tril_indices(len(topics))] = np.inf
        pair = [topics[index] for index in np.unravel_index(losses.argmin(), losses.shape)]
        name = " + ".join(topic.name for topic in pair if topic.name)
        merge(state, [topic.number for topic in pair], name or None)


@dataclass
class Editor:
    """A state together with the model and the settings that are needed to change it.

    The methods change `state` in place, so ``TopicModel`` passes in a copy.
    """

    state: State
    model: JoSE
    documents: DocumentSnapshot  # the model's current documents
    texts: Matched | None  # the texts that the user gave, in which the topics' words are counted
    n_words: int  # to list for each topic
    n_documents: int  # to list for each topic
    random: np.random.Generator

    @functools.cached_property
    def _word_ranker(self) -> WordRanker:
        return WordRanker(self.model, self.texts or stored_documents(self.model))

    def _topic_words(
        self, topic: Topic, earlier: Topic | None, mean_centroid: Numbers, recount_words: bool
    ) -> Words:
        """Return a topic's words, reusing those of its `earlier` version where possible.

        Without texts, the earlier words are kept even if `recount_words` is set, since words that
        are chosen from the vectors alone would be worse. The words are always found again if
        ``n_words`` has changed, or if the model no longer knows one of them.
        """
        if earlier and self.state.n_words == self.n_words:
            are_known = all(is_known(word, self.model) for word, _ in earlier.words)
            if are_known and not (recount_words and self._word_ranker.has_texts):
                return earlier.words
        return self._word_ranker.top_words(topic.center, mean_centroid, topic.rows, self.n_words)

    def _describe_topics(self, recount_words: bool) -> None:
        """Rebuild ``state.topics`` from the documents' leaves. Topics keep their names.

        `recount_words` asks for new words even for the topics that already have words.
        """
        state = self.state
        centroids = {leaf.number: leaf.centre for leaf in tree.leaves_of(state.roots)}
        topics = summarise(self.documents, state.topic_numbers(), centroids, self.n_documents)
        # A single topic has no others to differ from, so it is compared with a zero vector.
        mean_centroid = np.mean([topic.center for topic in topics], axis=0) * (len(topics) > 1)
        earlier_topics, state.topics = state.topics, {}
        for topic in topics:
            earlier = earlier_topics.get(topic.number)
            words = self._topic_words(topic, earlier, mean_centroid, recount_words)
            state.topics[topic.number] = replace(topic, words=words, name=(earlier or topic).name)
        state.n_words = self.n_words

    def _record_documents(self) -> None:
        """Store what identifies each document and its vector, so that both can be recognised."""
        self.state.record_documents(self.documents.store)
        vectors = self.documents.vectors
        self.state.fingerprints = placing.fingerprints(vectors, np.arange(len(vectors)))

    def set_assignments(
        self, leaves: Indices, confidences: Floats, is_example: Mask | bool = False
    ) -> None:
        """Replace the leaves of all documents with the result of a fit, and finish the fit.

        Each array has an element for each of ``documents.rows``.
        """
        state, rows, n_rows = self.state, self.documents.rows, len(self.documents.store)
        state.leaves = scatter(leaves, rows, n_rows, NONE)
        state.is_pinned = scatter(np.ones(len(rows), bool), rows, n_rows, False)
        state.was_examined = self.documents.has_no_known_word
        state.confidences = scatter(confidences, rows, n_rows, np.nan)
        state.is_example = scatter(np.broadcast_to(is_example, len(rows)), rows, n_rows, False)
        self.finish_fit()

    def finish_fit(self) -> None:
        """Drop empty leaves, number new leaves, resample the reference, and describe the topics.

        Among the new leaves, the largest gets the lowest number.
        """
        state = self.state
        state.drop_empty_leaves()
        nodes = tree.leaves_of(state.roots)
        sizes = np.bincount(state.leaves[state.leaves != NONE], minlength=len(nodes))
        for index in np.argsort(-sizes, kind="stable"):
            if nodes[index].number == NONE:
                nodes[index].number = state.allocate_number()
        self._record_documents()
        state.space, state.first_serial_after_last_fit = (
            self.model.space,
            self.documents.store.next_serial,
        )
        tracking.sample_reference(state, self.documents, self.random)
        self._describe_topics(recount_words=True)

    def sync_with_model(self) -> None:
        """Place the model's new documents, and drop removed ones, without describing the topics."""
        recorded = stored.recorded_placements(self.state, self.model)
        tracking.sync_with_model(self.state, self.model, self.documents, recorded)
        self._record_documents()

    def sync_and_describe(self) -> None:
        """Place the model's new documents, and describe the topics. No placed document moves."""
        recount_words = self.texts is not None or not self.state.is_in_space_of(self.model)
        self.sync_with_model()
        self._describe_topics(recount_words)

    def split(self, number: int, n_parts: int) -> list[int]:
        """Split a topic with k-means, and return the parts' new numbers, the largest first."""
        state, vectors = self.state, self.documents.vectors
        rows = state.topics[number].rows
        too_few = ValueError(f"topic {number} has too few different documents for {n_parts} parts")
        if len(rows) < n_parts:
            raise too_few
        centroids = clustering.find_centroids(vectors, rows, n_parts, self.random)
        parts, _ = tree.nearest_leaves([Node(centroid) for centroid in centroids], vectors, rows)
        parts = parts[first_occurrences(state.hashes[rows])]  # equal texts stay together
        sizes = np.bincount(parts, minlength=n_parts)
        if not sizes.all():
            raise too_few
        largest_first = np.argsort(-sizes, kind="stable")
        numbers = [state.allocate_number() for _ in centroids]

        # A merged topic has several leaves. Each of them gets one child for each part.
        old_nodes, old_leaves = tree.leaves_of(state.roots), state.leaves[rows]
        with state.changing_tree():
            for node in old_nodes:
                if node.number == number:
                    children = strict_zip(centroids[largest_first], numbers)
                    node.children = [Node(centroid, part) for centroid, part in children]
        # Each document moves from its old leaf to the child that stands for its part.
        new_nodes = tree.leaves_of(state.roots)
        first_children = np.array([new_nodes.index(tree.leaves_of([old])[0]) for old in old_nodes])
        state.leaves[rows] = first_children[old_leaves] + np.argsort(largest_first)[parts]

        name = state.topics[number].name
        self._describe_topics(recount_words=False)
        if state.is_from_examples and name:
            # A later fit with examples identifies the topics by name, so each part needs one.
            for ordinal, part in enumerate(numbers, 1):
                state.topics[part] = replace(state.topics[part], name=f"{name} {ordinal}")
        state.new = [new_number for new_number in state.new if new_number != number]
        return numbers

    def split_up_to(self, count: int) -> None:
        """Split topics in two until there are at least `count`.

        Each step splits the topic whose documents have the largest total distance to the centroid.
        """
        if count > len(self.documents.rows):
            raise ValueError(
                f"cannot find {count} topics in {len(self.documents.rows)} documents; "
                "ask for fewer topics"
            )
        while len(self.state.topics) < count:
            topics = self.state.topics.values()
            loosest = max(topics, key=lambda topic: topic.size * (1 - topic.tightness))
            self.split(loosest.number, 2)
