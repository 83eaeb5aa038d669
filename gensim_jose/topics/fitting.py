"""A fit: from nothing, from examples, or from the topics that there are."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.topics import clustering, editing, examples, refitting, tree, voting
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.state import spread
from gensim_jose.topics.tree import NONE, Node


def _earlier(editor: Editor) -> tuple[Indices, Mask, Mask]:
    """For each document: its leaf at the last fit, if it was an example, and if it was there."""
    state, documents = editor.state, editor.documents
    found = np.where(state.was_fitted, state.rows_in_another(documents.store), -1)
    leaves, is_example, is_old = (
        spread(values, found, len(documents.store), fill)[documents.rows]
        for values, fill in ((state.leaves, NONE), (state.is_example, 0), (found >= 0, 0))
    )
    return leaves, is_example, is_old


def by_clustering(editor: Editor, wanted: int | str) -> None:
    state, documents = editor.state, editor.documents
    vectors, rows = documents.vectors, documents.rows
    if state.roots:
        earlier, _, _ = _earlier(editor)
        state.roots, leaves = refitting.refit(
            state, editor.model, documents, earlier, editor.random
        )
    is_carried, count = bool(state.roots), wanted
    if wanted == "auto" and not (is_carried and state.asked_for == "auto"):
        count = clustering.choose_number(vectors, rows[documents.is_original], editor.random)
    if not is_carried:
        centres = clustering.find_centres(vectors, rows, int(count), editor.random)
        state.roots = [Node(centre) for centre in centres]
        leaves, _ = tree.place(state.roots, vectors, rows)
    editor.settle(*voting.revote(state.roots, documents, leaves))
    if is_carried and wanted != state.asked_for:
        editing.merge_down_to(state, int(count))
        editor.split_up_to(int(count))


def _settle_classes(editor: Editor, classes: Indices, confidences: Floats, given: Indices) -> None:
    """Each class is a root. Within one that has been split, the centres choose the part."""
    roots, vectors, rows = editor.state.roots, editor.documents.vectors, editor.documents.rows
    leaves, first = np.full(len(rows), NONE), 0
    for number, root in enumerate(roots):
        is_its = classes == number
        leaves[is_its] = first + tree.place([root], vectors, rows[is_its])[0]
        first += len(tree.leaves_of([root]))
    leaves = leaves[editor.documents.originals]
    is_placed = leaves != NONE
    tree.move_to(roots, tree.sums_by_group(vectors, rows[is_placed], leaves[is_placed], first))
    editor.settle(leaves, confidences, given != NONE)


def by_examples(editor: Editor, new: Mapping[Hashable, object], allows_none: bool) -> None:
    """They join the stored examples. A topic that has a name keeps it, and its number."""
    state, documents = editor.state, editor.documents
    named = examples.cleaned(new, editor.model)
    leaves, is_example, _ = _earlier(editor)
    earlier, given_tags = state.numbers(leaves), {tag for tag, _ in named}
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
    _settle_classes(editor, classes, confidences, given)
    for root, name in zip(roots, names):
        if root.number in state.topics:
            state.topics[root.number] = replace(state.topics[root.number], name=name)


def by_stored_examples(editor: Editor, wanted: int | str) -> None:
    """Classify again. Typical members stand in for examples that are gone, and for a subject's."""
    state, documents = editor.state, editor.documents
    earlier, is_example, is_old = _earlier(editor)
    if not is_example.any():
        raise ValueError(
            "this model has none of the documents that were these topics' examples. Check that it "
            "is the right one, or give examples again."
        )
    roots, is_placed = state.roots, earlier != NONE
    sizes = [len(tree.leaves_of([root])) for root in roots]
    tree.forget_centres(roots, editor.model.vector_size)
    sums = tree.sums_by_group(
        documents.vectors, documents.rows[is_placed], earlier[is_placed], sum(sizes)
    )
    tree.move_to(roots, sums)
    members = np.append(np.repeat(np.arange(len(roots)), sizes), NONE)[earlier]
    given = np.where(is_example, members, NONE)
    for rows in refitting.new_subjects(roots, documents, ~is_old):
        members[np.isin(documents.rows, rows)] = len(roots)
        roots.append(Node(np.zeros_like(roots[0].centre), is_subject=True))
    taught = given.copy()
    for number in np.setdiff1d(members, np.append(given, NONE)):
        taught[examples.typical(documents, np.flatnonzero(members == number))] = number
    classes, confidences = examples.classify(documents, taught, len(roots), state.allows_none)
    _settle_classes(editor, classes, confidences, given)
    if wanted not in ("auto", state.asked_for):
        editing.merge_down_to(state, int(wanted))
        editor.split_up_to(int(wanted))
