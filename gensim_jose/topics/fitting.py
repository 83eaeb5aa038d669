"""Making topics from scratch, by clustering or from labelled examples.

A fit by clustering takes these steps:

1. Choose the number of topics, if it is "auto" (``clustering.choose_n_topics``).
2. Find the centroids with spherical k-means (``clustering.find_centroids``).
3. Assign each document to its nearest centroid, and let its neighbours vote on that (``voting``).
4. Number the topics, and find their words and typical documents (``Editor.set_assignments``).

With examples, a classifier replaces k-means (see ``examples``). For later fits, see ``refitting``.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from gensim_jose.topics import clustering, examples, subjects, tree, voting
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.tree import NONE, Node


def resolve_n_topics(editor: Editor, n_topics: int | str) -> int:
    """Return `n_topics` as a number, choosing one from the documents if it is "auto"."""
    documents = editor.documents
    if n_topics != "auto":
        if int(n_topics) > len(documents.rows):
            raise ValueError(
                f"cannot find {n_topics} topics in {len(documents.rows)} documents; ask for fewer "
                "topics"
            )
        return int(n_topics)
    rows = documents.rows[documents.is_original]
    return clustering.choose_n_topics(documents.vectors, rows, editor.random)


def fit_by_clustering(editor: Editor, n_topics: int | str) -> None:
    """Cluster all the documents, and make each cluster a topic.

    With "auto", a cluster that is too small is dissolved, and its documents join other clusters.
    """
    state, documents = editor.state, editor.documents
    count = resolve_n_topics(editor, n_topics)
    centroids = clustering.find_centroids(documents.vectors, documents.rows, count, editor.random)
    state.roots, state.is_from_examples = [Node(centroid) for centroid in centroids], False
    while True:
        leaves, confidences = voting.assign_by_vote(state.roots, documents)
        sizes = np.bincount(leaves, minlength=len(state.roots))
        if n_topics != "auto" or len(sizes) == 1 or sizes.min() >= subjects.MIN_TOPIC_SIZE:
            break
        del state.roots[int(sizes.argmin())]
    editor.set_assignments(leaves, confidences)


def fit_by_examples(
    editor: Editor, new_examples: Mapping[Hashable, object], allows_none: bool
) -> None:
    """Make one topic for each name in the examples, and classify all the documents again.

    The examples of earlier fits still count, unless `new_examples` has the same tag. An existing
    topic keeps its number if its label is among the names.
    """
    state, documents = editor.state, editor.documents
    named_tags = examples.named_tags_of(new_examples, editor.model)

    # Add the earlier examples, each under the current label of its topic.
    earlier_numbers = np.full(len(documents.rows), NONE, np.int64)
    was_example = np.zeros(len(documents.rows), bool)
    if state.roots:
        earlier_numbers = state.topic_numbers()[documents.rows]
        was_example = state.is_example[documents.rows]
    new_tags = {tag for tag, _ in named_tags}
    earlier_tags = documents.store.tags_at(documents.rows[was_example])
    named_tags += [
        (tag, state.topics[number].label)
        for tag, number in zip(earlier_tags, earlier_numbers[was_example].tolist())
        if tag not in new_tags and number != NONE
    ]
    names, example_classes = examples.encode_names(named_tags, documents)

    # Keep a topic that the user has named but never given examples for. Some of its typical
    # documents serve as its examples.
    training_classes = example_classes.copy()
    for topic in state.topics.values():
        is_member = earlier_numbers == topic.number
        unlabelled = np.flatnonzero(is_member & (example_classes == NONE))
        had_examples = was_example[is_member].any()
        if topic.name and topic.name not in names and len(unlabelled) and not had_examples:
            training_classes[examples.pseudo_examples(documents, unlabelled)] = len(names)
            names.append(topic.name)
    if len(names) < (1 if allows_none else 2):
        raise ValueError(
            f"the examples have only the name {names[0]!r}. Add examples with another name, or "
            "pass allow_none=True."
            if names
            else "none of the examples has a name; give each example the name of its topic"
        )

    # Replace the tree with one leaf for each name, so that a document's class is its leaf.
    number_of_label = {topic.label: topic.number for topic in state.topics.values()}
    zeros = np.zeros(editor.model.vector_size, np.float32)
    state.roots = roots = [Node(zeros, number_of_label.get(name, NONE)) for name in names]
    state.is_from_examples, state.allows_none = True, allows_none
    classes, confidences = examples.classify(documents, training_classes, len(names), allows_none)
    rows, has_class = documents.rows, classes != NONE
    sums = tree.sums_by_group(documents.vectors, rows[has_class], classes[has_class], len(roots))
    tree.set_centroids(roots, sums)
    editor.set_assignments(classes, confidences, is_example=example_classes != NONE)
    for root, name in zip(roots, names):
        if root.number in state.topics:
            state.topics[root.number] = replace(state.topics[root.number], name=name)
