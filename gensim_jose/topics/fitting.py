"""A fit: from nothing, from examples, or from the topics that there are."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from gensim_jose.topics import clustering, editing, examples, refitting, subjects, tree, voting
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.tree import NONE, Node


def carry_over(editor: Editor) -> None:
    """Place the model's documents in the earlier topics. Those that have no member left end."""
    state, model, documents = editor.state, editor.model, editor.documents
    if state.belongs_to(model) or refitting.carry_by_documents(state, model, documents):
        editor.follow()
        return
    state.roots = refitting.centroids_from_words(list(state.topics.values()), model)
    state.is_from_examples = False
    if state.roots:
        starts = np.array([root.centre for root in state.roots])
        centres = clustering.refine_centres(documents.vectors, documents.rows, starts)
        for root, centre in zip(state.roots, centres):
            root.centre = centre
        _settle_clusters(editor)


def _settle_clusters(editor: Editor) -> None:
    roots, documents = editor.state.roots, editor.documents
    leaves, _ = tree.place(roots, documents.vectors, documents.rows)
    editor.settle(*voting.revote(roots, documents, leaves))


def _number_of_topics(editor: Editor, wanted: int | str) -> int:
    documents = editor.documents
    if wanted != "auto":
        return int(wanted)
    rows = documents.rows[documents.is_original]
    return clustering.choose_number(documents.vectors, rows, editor.random)


def by_clustering(editor: Editor, wanted: int | str) -> None:
    """With "auto", the members of a topic that is too small go to the other topics."""
    state, documents = editor.state, editor.documents
    count = _number_of_topics(editor, wanted)
    centres = clustering.find_centres(documents.vectors, documents.rows, count, editor.random)
    state.roots = [Node(centre) for centre in centres]
    while True:
        leaves, _ = tree.place(state.roots, documents.vectors, documents.rows)
        leaves, confidences = voting.revote(state.roots, documents, leaves)
        sizes = np.bincount(leaves, minlength=len(state.roots))
        if wanted != "auto" or len(sizes) == 1 or sizes.min() >= subjects.MIN_TOPIC_SIZE:
            break
        del state.roots[int(sizes.argmin())]
    editor.settle(leaves, confidences)


def again(editor: Editor, wanted: int | str) -> None:
    """Add topics for new subjects. If `wanted` has changed, then merge or split to suit it."""
    state = editor.state
    refitting.add_new_subjects(state, editor.documents)
    editor.finish_fit()
    if wanted != state.asked_for and not (wanted == "auto" and state.is_from_examples):
        count = _number_of_topics(editor, wanted)
        editing.merge_down_to(state, count)
        editor.split_up_to(count)


def by_examples(editor: Editor, new: Mapping[Hashable, object], allows_none: bool) -> None:
    """They join the stored examples. A topic that has a name keeps it, and its number."""
    state, documents = editor.state, editor.documents
    named = examples.cleaned(new, editor.model)
    earlier, is_example = np.full(len(documents.rows), NONE), np.zeros(len(documents.rows), bool)
    if state.roots:
        earlier, is_example = state.numbers()[documents.rows], state.is_example[documents.rows]
    given_tags = {tag for tag, _ in named}
    tags = documents.store.tags_at(documents.rows[is_example])
    named += [
        (tag, state.topics[number].label)
        for tag, number in zip(tags, earlier[is_example].tolist())
        if tag not in given_tags and number != NONE
    ]
    names, given = examples.read(named, documents)
    taught = given.copy()
    for topic in state.topics.values():
        is_its = earlier == topic.number
        members = np.flatnonzero(is_its & (given == NONE))
        if topic.name and topic.name not in names and len(members) and not is_example[is_its].any():
            taught[examples.typical(documents, members)] = len(names)
            names.append(topic.name)
    if len(names) < (1 if allows_none else 2):
        raise ValueError(
            f"the examples have only the name {names[0]!r}. Add another, or pass allow_none=True."
            if names
            else "none of the examples has a name; give some"
        )
    numbers = {topic.label: topic.number for topic in state.topics.values()}
    blank = np.zeros(editor.model.vector_size, np.float32)
    state.roots = roots = [Node(blank, numbers.get(name, NONE)) for name in names]
    state.is_from_examples, state.allows_none = True, allows_none
    classes, confidences = examples.classify(documents, taught, len(names), allows_none)
    rows, has_class = documents.rows, classes != NONE
    sums = tree.sums_by_group(documents.vectors, rows[has_class], classes[has_class], len(roots))
    tree.move_to(roots, sums)
    editor.settle(classes, confidences, given != NONE)
    for root, name in zip(roots, names):
        if root.number in state.topics:
            state.topics[root.number] = replace(state.topics[root.number], name=name)
