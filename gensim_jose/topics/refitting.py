"""Carrying topics over to more documents, or to a model that was trained again."""

from __future__ import annotations

import numpy as np

from gensim_jose import subjects
from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.compat import strict_zip
from gensim_jose.jose import JoSE
from gensim_jose.topics import tree
from gensim_jose.topics.clustering import fit_k_means
from gensim_jose.topics.members import Members
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE, Node

# So few that centres follow their documents, but do not wander off to another optimum.
_STEPS = 2
_STEPS_FROM_WORDS = 8
_FEWEST_SHARED = 3
# A centre that ends at a lower cosine than this to where it was carried is another topic's.
_SAME_TOPIC = 0.6
# A subject whose centre is at a higher cosine than this to a topic's is that topic.
_KNOWN_TOPIC = 0.9
# The inferred documents that a subject wins from the topics must fit it better by this cosine, and
# have these odds of being new against the corpus's.
_GAIN_IF_INFERRED = 0.08
_ODDS_IF_INFERRED = 12

# A document that fits one centre better than another by this cosine clearly belongs to it.
_GAIN = 0.25
_NEARLY_ALL = 0.8
_FEWEST_NEW = 4
_CANDIDATES = 24
_SAMPLE = 50_000


def _carry_by_documents(
    roots: list[Node], documents: Members, earlier: Indices, had: Indices
) -> list[Node]:
    """Move leaves to the documents that they had. Returns those that had enough."""
    leaves = tree.leaves_of(roots)
    rows, groups = documents.rows[earlier != NONE], earlier[earlier != NONE]
    # Where a topic's subject has gone, only its strays are left, and they stand for something else.
    expected = had * len(rows) / max(had.sum(), 1)
    has_enough = np.bincount(groups, minlength=len(leaves)) >= np.maximum(
        expected / 2, _FEWEST_SHARED
    )
    rows, groups = rows[has_enough[groups]], groups[has_enough[groups]]
    if not len(rows):
        return []
    # Another corpus may have the same tags. If so, half the members do not predict the others.
    halves = tree.sums_by_group(documents.vectors, rows[::2], groups[::2], len(leaves))
    tree.move_to(roots, halves)
    found, _ = tree.place(roots, documents.vectors, rows[1::2])
    chance = np.bincount(groups).max() / len(groups)
    if np.mean(found == groups[1::2]) < chance + (1 - chance) / 3:
        return []
    tree.move_to(roots, tree.sums_by_group(documents.vectors, rows, groups, len(leaves)))
    return [leaf for leaf, enough in strict_zip(leaves, has_enough) if enough]


def _carry(
    state: State, model: JoSE, documents: Members, earlier: Indices
) -> tuple[list[Node], bool]:
    """Move the centres to a new space. Returns those that could go, and whether tags helped."""
    roots, topics = state.roots, state.topics
    leaves = tree.leaves_of(roots)
    had = np.bincount(
        state.leaves[(state.was_fitted == 1) & (state.leaves != NONE)], minlength=len(leaves)
    )
    tree.forget_centres(roots, model.vector_size)
    carried = _carry_by_documents(roots, documents, earlier, had)
    centres = np.array([leaf.centre for leaf in leaves], float)
    for index, leaf in enumerate(leaves):
        if leaf not in carried:
            words = [word for word, _ in topics[leaf.number].words]
            known = [word for word in words if word in model.wv.key_to_index]
            lasts = 2 * len(known) >= len(words) and known[:1] == words[:1]
            centres[index] = model.infer_vector(known) if lasts else 0
    if len(carried) < len(leaves):
        tree.move_to(roots, centres)
    lost = [leaf for leaf, centre in strict_zip(leaves, centres) if not centre.any()]
    return tree.pruned(roots, lost), bool(carried)


def _unexplained(roots: list[Node], vectors: Floats, rows: Indices, seed: int) -> list[Node]:
    """With too few old documents to compare with, find clusters that the topics fit badly."""
    sample = np.concatenate([chunk for _, chunk in tree.unit_chunks(vectors, rows)])
    _, fits = tree.place(roots, vectors, rows)
    fewest = max(_FEWEST_NEW, np.sqrt(len(rows) / len(tree.leaves_of(roots))))

    def worth(centre: Floats) -> tuple[float, Floats]:
        """Let a candidate settle among the documents that it wins. Returns their summed gain."""
        for _ in range(4):
            total = sample[sample @ centre > fits].sum(axis=0)
            centre = total / max(np.linalg.norm(total), 1e-9)
        gains = sample @ centre - fits
        gains = gains[gains > 0]
        return (float(gains.sum()) if len(gains) >= fewest and gains.mean() > _GAIN else 0), centre

    most, found = max(min(_CANDIDATES, len(rows) // _FEWEST_NEW), 1), []
    candidates = [
        centre
        for count in sorted({1, max(most // 4, 1), most})
        for centre in fit_k_means(sample, SphericalKMeans(count, n_init=1, random_state=seed))
    ]
    while worthy := sorted(
        (each for each in map(worth, candidates) if each[0]), key=lambda each: each[0]
    ):
        _, centre = worthy.pop()
        # A second centre so near would only halve the first one's topic.
        candidates = [other for _, other in worthy if other @ centre < _SAME_TOPIC]
        fits = np.maximum(fits, sample @ centre)
        found.append(Node(centre))
    return found


def _centre_of(vectors: Floats, rows: Indices) -> Floats:
    (total,) = tree.sums_by_group(vectors, rows, np.zeros_like(rows), 1)
    return np.asarray(total / np.linalg.norm(total), np.float32)


def _gains(centre: Floats, roots: list[Node], vectors: Floats, rows: Indices) -> Floats:
    """Return by how much each row fits `centre` better than it fits the topics."""
    return tree.place([Node(centre)], vectors, rows)[1] - tree.place(roots, vectors, rows)[1]


def _corrected(roots: list[Node], vectors: Floats, members: Indices, free: Indices) -> Indices:
    """Drop a subject's members that clearly belong to a topic, and add `free` rows that are its.

    A topic that has had many new documents may be found together with a new subject.
    """
    fits = tree.place(roots, vectors, members)[1]
    kept = members[fits <= np.quantile(fits, 0.25)]  # the topic's may be most of the members
    for _ in range(3):
        centre = _centre_of(vectors, kept)
        if not len(kept := members[_gains(centre, roots, vectors, members) >= -_GAIN]):
            return kept
    return np.union1d(kept, free[_gains(centre, roots, vectors, free) > _GAIN])


def new_subjects(roots: list[Node], documents: Members, is_new: Mask) -> list[Indices]:
    """Inferred vectors differ a little from trained ones, which must not pass for a subject."""
    store, rows = documents.store, documents.rows
    are_inferred = bool(2 * store.is_inferred[rows[is_new]].sum() > is_new.sum())

    def is_another_topic(members: Indices) -> bool:
        centre = _centre_of(store.vectors, members)
        if not are_inferred:
            return bool(tree.place(roots, centre[None], np.arange(1))[1][0] < _KNOWN_TOPIC)
        gains = _gains(centre, roots, store.vectors, rows)
        new, old = np.sum((gains > 0) & is_new), np.sum((gains > 0) & ~is_new)
        is_mostly_new = new * np.sum(~is_new) > _ODDS_IF_INFERRED * old * np.sum(is_new)
        return bool(is_mostly_new and gains[(gains > 0) & is_new].mean() > _GAIN_IF_INFERRED)

    found = subjects.find(store, rows[~is_new], rows[is_new], are_inferred)
    free, accepted = np.setdiff1d(rows[is_new], np.concatenate([rows[:0], *found])), []
    for candidate in found:
        members = _corrected(roots, store.vectors, candidate, free)
        if len(members) >= _FEWEST_NEW and is_another_topic(members):
            accepted.append(members)
            free = np.setdiff1d(free, members)
    return accepted


def _renumber(roots: list[Node], turned: list[Node], places: Indices, were: Indices) -> None:
    """Take their numbers from leaves that have turned away. `were` is each row's earlier topic.

    An edited topic has several leaves, and a small one turns towards the few documents that it
    holds. While the topic lasts, that one leaves it only for a body of documents from elsewhere:
    from neither the topic nor the others that it was split with.
    """
    leaves = tree.leaves_of(roots)
    lasting = {leaf.number for leaf in leaves if leaf not in turned}
    families = [tree.leaves_of([root]) for root in roots]
    kin = {leaf: [each.number for each in family] for family in families for leaf in family}
    for leaf in turned:
        is_own = np.isin(were[places == leaves.index(leaf)], kin[leaf])
        own, others = np.count_nonzero(is_own), np.count_nonzero(~is_own)
        if leaf.number not in lasting or (others > own and others >= _FEWEST_NEW):
            leaf.number = NONE


def refit(
    state: State, model: JoSE, documents: Members, earlier: Indices, random: np.random.Generator
) -> tuple[list[Node], Indices]:
    """Return the tree, or none if no topic lasts, and the leaf of each of ``documents.rows``.

    `earlier` has their leaves at the last fit. A new topic's leaf has no number yet.
    """
    roots, tags_hold, vectors, rows = state.roots, True, documents.vectors, documents.rows
    earlier_leaves = tree.leaves_of(roots)
    numbers = np.array([leaf.number for leaf in earlier_leaves])
    if not state.is_in_space_of(model):
        roots, tags_hold = _carry(state, model, documents, earlier)
    if not roots:
        return [], rows[:0]
    if not tags_hold:
        earlier = np.full(len(rows), NONE)
    starts, is_new = {leaf: leaf.centre for leaf in tree.leaves_of(roots)}, earlier == NONE
    found: list[Indices] = []
    if is_new.mean() > _NEARLY_ALL:
        sample = random.permutation(rows[is_new])[:_SAMPLE]
        roots = roots + _unexplained(roots, vectors, sample, int(random.integers(2**31)))
    else:
        found = new_subjects(roots, documents, is_new)
    # A subject is more than its centre can tell, so it keeps the documents that it was found with.
    kept = [
        (leaf, rows[earlier == n])
        for n, leaf in enumerate(earlier_leaves)
        if leaf.is_subject and leaf in starts
    ]
    kept += [
        (Node(np.zeros(vectors.shape[1], np.float32), is_subject=True), each) for each in found
    ]
    roots = roots + [leaf for leaf, _ in kept if leaf not in starts]
    nodes, fixed = tree.leaves_of(roots), np.full(len(vectors), NONE)
    for leaf, its_rows in kept:
        fixed[its_rows] = nodes.index(leaf)

    def placed() -> Indices:
        """An old document does not join a subject that came after it."""
        leaves, _ = tree.place(roots, vectors, rows)
        is_subject = np.array([node.is_subject for node in nodes])
        strays = is_subject[leaves] & (
            ~is_new | np.array([node not in starts for node in nodes])[leaves]
        )
        if strays.any() and (others := [root for root in roots if not root.is_subject]):
            places = np.array([nodes.index(leaf) for leaf in tree.leaves_of(others)])
            leaves[strays] = places[tree.place(others, vectors, rows[strays])[0]]
        return np.where(fixed[rows] == NONE, leaves, fixed[rows])

    for _ in range(_STEPS if tags_hold else _STEPS_FROM_WORDS):
        tree.move_to(roots, tree.sums_by_group(vectors, rows, placed(), len(nodes)))
    leaves = placed()
    turned = [leaf for leaf, start in starts.items() if leaf.centre @ start < _SAME_TOPIC]
    if turned:
        _renumber(roots, turned, leaves, np.where(earlier == NONE, NONE, numbers[earlier]))
    return roots, leaves
