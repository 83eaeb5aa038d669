"""Carrying topics over to more documents, or to a model that was trained again."""

from __future__ import annotations

import numpy as np

from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core.batch import Floats, Indices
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

# A new topic fits its documents this much better than the earlier ones did, and the odds that
# one of those documents is new are this many times the odds in the whole corpus.
_GAIN = 0.08
_GAIN_IF_ALL_ARE_NEW = 0.25
_ODDS = 12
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
    _forget_centres(roots, model.vector_size)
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


def _forget_centres(nodes: list[Node], size: int) -> None:
    for node in nodes:
        node.centre = np.zeros(size, np.float32)
        _forget_centres(node.children, size)


class _Newcomers:
    """Looks among a sample of the documents for topics that only the new ones have."""

    def __init__(self, roots: list[Node], vectors: Floats, rows: Indices, is_new: Indices) -> None:
        self._vectors = np.concatenate([chunk for _, chunk in tree.unit_chunks(vectors, rows)])
        _, self._fits = tree.place(roots, vectors, rows)
        self._is_new = is_new.astype(bool)
        self._fewest = max(_FEWEST_NEW, np.sqrt(len(rows) / len(tree.leaves_of(roots))))

    def _worth(self, centre: Floats) -> tuple[float, Floats]:
        """Let a candidate settle among the documents that it wins. Returns their summed gain."""
        for _ in range(4):
            wins = self._vectors @ centre > self._fits
            total = self._vectors[wins & self._is_new].sum(axis=0)
            centre = total / max(np.linalg.norm(total), 1e-9)
        gains = self._vectors @ centre - self._fits
        wins = gains > 0
        new, old = np.count_nonzero(wins & self._is_new), np.count_nonzero(wins & ~self._is_new)
        all_new = np.count_nonzero(self._is_new)
        all_old = len(wins) - all_new
        if new < self._fewest:
            return 0, centre
        gain = gains[wins & self._is_new].mean()
        if _ODDS * all_new > (all_old + 1) * new:  # there are too few old ones to tell by
            is_topic = gain > _GAIN_IF_ALL_ARE_NEW and not old
        else:
            is_topic = gain > _GAIN and new * all_old >= _ODDS * old * all_new
        return float(gain * new * is_topic), centre

    def find(self, seed: int) -> list[Node]:
        new = self._vectors[self._is_new]
        if len(new) < self._fewest:
            return []
        candidates: list[Floats] = []
        most = min(_CANDIDATES, len(new) // _FEWEST_NEW)
        for count in sorted({1, max(most // 4, 1), most}):
            candidates += list(
                fit_k_means(new, SphericalKMeans(count, n_init=1, random_state=seed))
            )
        found = []
        while worthy := [each for each in map(self._worth, candidates) if each[0]]:
            worthy.sort(key=lambda each: each[0])
            _, centre = worthy.pop()
            # A second centre so near would only halve the first one's topic.
            candidates = [other for _, other in worthy if other @ centre < _SAME_TOPIC]
            self._fits = np.maximum(self._fits, self._vectors @ centre)
            found.append(Node(centre))
        return found


def _earlier_leaves(state: State, documents: Members) -> Indices:
    """Return the leaf that each of ``documents.rows`` was in at the last fit, or NONE."""
    store = documents.store
    rows = state.rows_in_another(store)
    is_shared = (rows >= 0) & (state.was_fitted == 1)
    leaves = np.full(len(store), NONE)
    leaves[rows[is_shared]] = state.leaves[is_shared]
    return leaves[documents.rows]


def _renumber(roots: list[Node], turned: list[Node], documents: Members, were: Indices) -> None:
    """Take their numbers from leaves that have turned away. `were` is each row's earlier topic.

    An edited topic has several leaves, and a small one turns towards the few documents that it
    holds. While the topic lasts, that one leaves it only for a body of documents from elsewhere:
    from neither the topic nor the others that it was split with.
    """
    leaves = tree.leaves_of(roots)
    lasting = {leaf.number for leaf in leaves if leaf not in turned}
    places, _ = tree.place(roots, documents.vectors, documents.rows)
    families = [tree.leaves_of([root]) for root in roots]
    kin = {leaf: [each.number for each in family] for family in families for leaf in family}
    for leaf in turned:
        is_own = np.isin(were[places == leaves.index(leaf)], kin[leaf])
        own, others = np.count_nonzero(is_own), np.count_nonzero(~is_own)
        if leaf.number not in lasting or (others > own and others >= _FEWEST_NEW):
            leaf.number = NONE


def refit(state: State, model: JoSE, documents: Members, random: np.random.Generator) -> list[Node]:
    """Return the tree, in which a new topic's leaf has no number yet; or nothing, if none lasts."""
    roots, tags_hold, vectors, rows = state.roots, True, documents.vectors, documents.rows
    earlier = _earlier_leaves(state, documents)
    numbers = np.array([leaf.number for leaf in tree.leaves_of(roots)])
    if not state.is_in_space_of(model):
        roots, tags_hold = _carry(state, model, documents, earlier)
    if not roots:
        return []
    if not tags_hold:
        earlier = np.full(len(rows), NONE)
    starts = {leaf: leaf.centre for leaf in tree.leaves_of(roots)}
    sample = random.permutation(len(rows))[:_SAMPLE]
    newcomers = _Newcomers(roots, vectors, rows[sample], earlier[sample] == NONE)
    roots = roots + newcomers.find(int(random.integers(2**31)))
    for _ in range(_STEPS if tags_hold else _STEPS_FROM_WORDS):
        leaves, _ = tree.place(roots, vectors, rows)
        tree.move_to(roots, tree.sums_by_group(vectors, rows, leaves, len(tree.leaves_of(roots))))
    turned = [leaf for leaf, start in starts.items() if leaf.centre @ start < _SAME_TOPIC]
    if turned:
        _renumber(roots, turned, documents, np.where(earlier == NONE, NONE, numbers[earlier]))
    return roots
