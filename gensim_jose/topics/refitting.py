"""Refitting: bringing existing topics up to date when ``TopicModel.fit`` is called again.

A refit does not cluster the documents again, so documents normally stay in their topics.
It works on a copy of the state, in two stages.

``carry_over`` places the model's documents in the existing topics:

1. Every document that was placed before keeps its topic, and removed documents are dropped.
2. If the model was retrained, each centroid is recomputed from its documents' new vectors.
3. Each new document gets the topic of its nearest neighbours, or becomes an outlier. If
   ``Collection.add`` has already placed it, that placement is used.

``update_topics`` then changes the topics themselves:

4. Each new subject (see ``subjects``) that no topic covers becomes a new topic, and its documents
   move there. This step never moves the documents that the topics were made from.
5. Empty topics are dropped. The centroids and the typical documents are recomputed, as are the
   topics' words if the texts are available.
6. If ``n_topics`` has changed since the last fit, topics are merged or split to match it.

Apart from step 4, a document can change its topic in three cases:

- if ``n_topics`` has changed (step 6);
- if the documents cannot be matched with the earlier ones. This can happen with a different model,
  or with a retrained model that is not in a collection. All documents are then clustered again,
  and each centroid starts at the vector of its topic's top words. Step 4 then finds nothing;
- if ``fit`` is given examples. ``fitting.fit_by_examples`` then replaces steps 4 to 6.
"""

from __future__ import annotations

import numpy as np

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.plugin.interface import JoSE
from gensim_jose.topics import clustering, editing, fitting, subjects, tracking, tree, voting
from gensim_jose.topics.editing import Editor
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.state import State
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node
from gensim_jose.topics.words import is_known, vector_of


def carry_over(editor: Editor) -> None:
    """Place all the model's documents in the existing topics.

    If no document can be given a topic, ``state.roots`` is left empty.
    """
    state, model = editor.state, editor.model
    if state.belongs_to(model) or _carry_over_by_documents(state, model, editor.documents):
        editor.sync_with_model()
        if (state.leaves == NONE).all():
            state.roots = []
    else:
        _carry_over_by_words(editor)


def update_topics(editor: Editor, n_topics: int | str) -> None:
    """Add topics for new subjects, then merge or split topics if `n_topics` has changed.

    Every document must have been placed, by ``carry_over``.
    """
    state = editor.state
    _add_new_subjects(state, editor.documents)
    tracking.recompute_centroids(state, editor.documents)
    editor.finish_fit()
    # "auto" does not override the topics that the user's examples define.
    if n_topics != state.last_n_topics and not (n_topics == "auto" and state.is_from_examples):
        count = fitting.resolve_n_topics(editor, n_topics)
        editing.merge_down_to(state, count)
        editor.split_up_to(count)


def _add_new_subjects(state: State, documents: DocumentSnapshot) -> None:
    """Add a leaf for each new subject, and move the subject's documents to that leaf.

    The new leaves have no centroids or topic numbers yet.
    """
    rows_since_last_fit = np.flatnonzero(
        documents.store.serials >= state.first_serial_after_last_fit
    )
    for rows in subjects.find_subjects_needing_topics(state, documents, rows_since_last_fit):
        new_leaf = len(tree.leaves_of(state.roots))
        state.roots.append(Node(np.zeros_like(state.roots[0].centre), is_subject=True))
        state.leaves[rows] = new_leaf
        state.confidences[rows] = np.nan  # no neighbours voted on these documents
        state.is_pinned[rows] = True


def _carry_over_by_documents(state: State, model: JoSE, documents: DocumentSnapshot) -> bool:
    """Transfer the topics to a different model, using the documents that both models have.

    The shared documents keep their topics, and determine the new centroids. Returns False, and
    changes nothing, if they are too few, or do not seem to be the same documents.
    """
    rows = state.find_rows_in_other_model(documents.store)
    is_shared = np.isin(rows, documents.rows) & (state.leaves != NONE)
    rows_shared, leaves = rows[is_shared], state.leaves[is_shared]
    # A leaf with no shared document will be dropped. Allow that only if most of the model's
    # documents are shared. Otherwise many of its unshared documents may belong in that leaf.
    has_every_leaf = len(np.unique(leaves)) == len(tree.leaves_of(state.roots))
    if not has_every_leaf and 2 * len(rows_shared) <= len(documents.rows):
        return False
    # Equal texts prove that these are the same documents. Equal tags alone do not.
    has_same_texts = len(state.hashes) == len(rows) and bool(
        is_shared.any() and np.isin(state.hashes[is_shared], documents.store.hashes).all()
    )
    is_matched_by_text = has_same_texts and has_every_leaf and bool(state.hashes[is_shared].all())
    if not (is_matched_by_text or _vectors_predict_leaves(documents.vectors, rows_shared, leaves)):
        return False
    state.reindex(documents.store, rows)
    state.drop_empty_leaves()
    tracking.move_to_new_space(state, model, documents)
    state.first_serial_after_last_fit = 0  # the serial numbers of two models are not comparable
    return True


def _vectors_predict_leaves(vectors: Floats, rows: Indices, leaves: Indices) -> bool:
    """Return whether the earlier `leaves` of these rows still form clusters in `vectors`.

    They do not if the model was trained on different documents that happen to have the same tags.
    The test computes centroids from half of the rows, and classifies the other half with them.
    """
    if len(rows) < 2:
        return False
    # Shuffle, or the split into even and odd rows below could put a whole topic in one half.
    order = np.random.default_rng(0).permutation(len(rows))
    rows, leaves = rows[order], leaves[order]
    sums = tree.sums_by_group(vectors, rows[::2], leaves[::2], leaves.max() + 1)
    nodes = [Node(np.zeros(vectors.shape[1], np.float32)) for _ in sums]
    tree.set_centroids(nodes, sums)
    predicted, _ = tree.nearest_leaves(nodes, vectors, rows[1::2])
    accuracy = np.mean(predicted == leaves[1::2])
    baseline = np.bincount(leaves).max() / len(leaves)  # of always guessing the largest leaf
    return bool(baseline < 1 and accuracy >= baseline + (1 - baseline) / 3)


def _carry_over_by_words(editor: Editor) -> None:
    """Cluster all the documents with k-means, starting each topic from the vector of its words.

    The topics keep their numbers and names. A topic is dropped if the model lacks its words.
    """
    state, documents = editor.state, editor.documents
    state.roots = _nodes_from_words(list(state.topics.values()), editor.model)
    state.is_from_examples = False
    if not state.roots:
        return
    starts = np.array([root.centre for root in state.roots])
    centroids = clustering.refine_centroids(documents.vectors, documents.rows, starts)
    for root, centroid in zip(state.roots, centroids):
        root.centre = centroid
    leaves, confidences = voting.assign_by_vote(state.roots, documents)
    editor.set_assignments(leaves, confidences)


def _nodes_from_words(topics: list[Topic], model: JoSE) -> list[Node]:
    """Return a node for each topic that the model can represent, and leave out the others.

    The model must know the topic's top word, and at least half of its words.
    """
    nodes = []
    for topic in topics:
        words = [word for word, _ in topic.words]
        known = [word for word in words if is_known(word, model)]
        if known and 2 * len(known) >= len(words) and known[0] == words[0]:
            nodes.append(Node(vector_of(known, model), topic.number))
    return nodes
