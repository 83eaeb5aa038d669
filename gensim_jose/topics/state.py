"""The fitted state of a ``TopicModel``, and its conversion to and from plain data for JSON."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.corpus import identity
from gensim_jose.plugin.interface import DocumentRows, JoSE, hash_tags, migration, tagging
from gensim_jose.plugin.texts.info import is_same_collection
from gensim_jose.storage.plain import as_key
from gensim_jose.topics.reference import Reference
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node, leaves_of, prune

FORMAT_VERSION = 3


def _empty_ints() -> Indices:
    return np.empty(0, np.int64)


def scatter(values: NDArray[Any], rows: Indices, count: int, fill: float) -> NDArray[Any]:
    """Return `count` copies of `fill`, with `values` at `rows`. Values for row -1 are dropped."""
    result = np.full(count + 1, fill, values.dtype)
    result[rows] = values
    return result[:-1]


def _tag_hashes(store: DocumentRows) -> Hashes:
    """Return the hash of each row's tag, or 0 for a row that has no document."""
    return hash_tags(store.index_to_key[: len(store)]) * store.is_in_use


@dataclass
class State:
    """Everything that a fit learns: the tree, the topics, and the leaf of every document.

    The field names are keys in pickles, and in saved files unless ``_FILE_KEYS`` gives another.
    """

    roots: list[Node]
    # The name of the model's space. A file in format 1 identifies the space by sample words and
    # their vectors, which ``is_in_space_of`` replaces with the name.
    space: str | list[Any]
    next_topic_number: int  # for the next new topic, so that no number is used twice
    last_n_topics: int | str  # ``n_topics`` at the last fit
    topics: dict[int, Topic] = field(default_factory=dict)  # by number, in ascending order
    new: list[int] = field(default_factory=list)  # the topics that the last fit added
    ended: list[int] = field(default_factory=list)  # the topics that the last fit dropped

    # The next arrays have one element for each row that ``model.dv`` had when its documents were
    # last placed. The first three identify the documents after rows have been added or removed.
    tag_hashes: Hashes = field(default_factory=_empty_ints)
    serials: Indices = field(default_factory=_empty_ints)  # empty in format 1
    hashes: Hashes = field(default_factory=_empty_ints)  # of the texts, or 0 if unknown
    leaves: Indices = field(default_factory=_empty_ints)  # a leaf index, or NONE
    # True for a document that may not move into a new subject: one that the topics were made from,
    # or that a refit has already moved.
    is_pinned: Mask = field(default_factory=lambda: np.empty(0, bool))
    # Among the rows whose leaf is NONE: True for an outlier or a document with no known word, and
    # False for a document that has not been placed yet.
    was_examined: Mask = field(default_factory=lambda: np.empty(0, bool))
    fingerprints: Hashes = field(default_factory=_empty_ints)  # hashes of the vectors
    confidences: Floats = field(default_factory=lambda: np.empty(0, np.float32))  # NaN if unknown
    is_example: Mask = field(default_factory=lambda: np.empty(0, bool))  # labelled by the user

    # The sample in which new documents find their neighbours. Format 1 has none.
    reference: Reference | None = None
    is_from_examples: bool = False  # True if labelled examples define the topics
    allows_none: bool = False  # ``allow_none`` at the last fit with examples
    # A digest of the ``topics`` command that saved this state. If the same command is run again, it
    # recognises its own result and does not edit or refit it a second time.
    command: str | None = None
    # Documents with this serial number or a higher one were added after the last fit.
    first_serial_after_last_fit: int = 0
    n_words: int = 0  # the number of words that was asked for; a topic may have fewer
    collection_id: str | None = None  # of the collection that the topics were fitted to, if any
    # The key under which the collection's database records these topics and their placements.
    revision: str | None = None

    def copy(self) -> State:
        """Return a copy that can be edited, and that has no ``command``.

        The tree and the dict of topics are copied, because edits change them in place. The arrays
        and lists are shared, so an edit must replace them first, as ``reindex`` does.
        """
        return replace(self, roots=deepcopy(self.roots), topics=dict(self.topics), command=None)

    def is_in_space_of(self, model: JoSE) -> bool:
        """Return whether the centroids can be compared with the model's vectors."""
        if isinstance(self.space, list) and migration.matches_landmarks(self.space, model.wv):
            self.space = model.space
        return self.space == model.space

    def belongs_to(self, model: JoSE) -> bool:
        """Return whether `model` is the fitted model, or the same collection after retraining."""
        return self.is_in_space_of(model) or is_same_collection(
            model, self.collection_id, self.space
        )

    def check_model(self, model: JoSE) -> None:
        """Raise ``ValueError`` unless the topics belong to `model`."""
        if not self.belongs_to(model):
            raise ValueError(
                "these topics were fitted to another model, or to this model before it was "
                "trained again, so their centroids are in another space. Refit the topics to "
                "carry them over."
            )

    def find_rows(self, store: DocumentRows) -> Indices:
        """Return the current row of each placed document in its own model, or -1 if removed."""
        if len(self.serials) != len(self.leaves):  # format 1 has no serial numbers
            return identity.match_hashes(_tag_hashes(store), self.tag_hashes)
        return store.rows_of_serials(self.serials, self.hashes)

    def find_rows_in_other_model(self, store: DocumentRows) -> Indices:
        """Return the row of each placed document in an unrelated model, or -1 if it is absent.

        Documents are matched by the hashes of their texts. Those hashes depend on the tokenizer, so
        the tags are used instead if they match more than twice as many documents.
        """
        rows_by_tag = identity.match_hashes(_tag_hashes(store), self.tag_hashes)
        if len(self.hashes) != len(self.leaves):  # format 1 has no hashes of texts
            return rows_by_tag
        # First accept the rows that have the same tag and the same (or an unknown) text.
        model_hashes = np.append(tagging.text_hashes(store), 0)
        is_same_text = (model_hashes[rows_by_tag] == self.hashes) | (self.hashes == 0)
        rows = np.where(is_same_text, rows_by_tag, -1)
        # Then look for the remaining texts under other tags.
        model_hashes[rows] = 0
        unmatched = np.flatnonzero((rows < 0) & (self.hashes != 0))
        rows[unmatched] = identity.match_hashes(model_hashes[:-1], self.hashes[unmatched])
        texts_match = 2 * np.count_nonzero(rows >= 0) >= np.count_nonzero(rows_by_tag >= 0)
        return rows if texts_match else rows_by_tag

    def reindex(self, store: DocumentRows, rows: Indices) -> None:
        """Rebuild the per-row arrays for `store`, where the placed documents are at `rows`.

        Documents whose row is -1 are dropped. The other rows of `store` start with no leaf.
        """
        fill_values = {"leaves": NONE, "confidences": np.nan}
        for name in ("leaves", "confidences", "is_pinned", "was_examined", "is_example"):
            values = scatter(getattr(self, name), rows, len(store), fill_values.get(name, 0))
            setattr(self, name, values)
        self.reference = self.reference and self.reference.reindexed(rows)
        self.serials, self.hashes = store.serials, tagging.text_hashes(store)
        self.fingerprints = _empty_ints()

    def record_documents(self, store: DocumentRows) -> None:
        """Store what identifies the document in each row, so that it can be found again."""
        self.tag_hashes, self.serials = _tag_hashes(store), store.serials
        self.hashes = tagging.text_hashes(store)

    def topic_numbers(self, leaves: Indices | None = None) -> Indices:
        """Return the topic number for each of `leaves`, or by default for each row."""
        # The extra last element maps the leaf NONE (-1) to the topic NONE.
        number_of_leaf = np.array([*(leaf.number for leaf in leaves_of(self.roots)), NONE])
        return number_of_leaf[self.leaves if leaves is None else leaves]

    def subject_leaves(self) -> Mask:
        """Mark the leaves that were made for new subjects, or were split from such leaves."""
        return np.array([root.is_subject for root in self.roots for _ in leaves_of([root])])

    @property
    def is_placed(self) -> Mask:
        """A mask of the rows that have a topic, or that were found to have none."""
        return np.asarray((self.leaves != NONE) | self.is_pinned | self.was_examined)

    @contextlib.contextmanager
    def changing_tree(self) -> Iterator[None]:
        """Update the documents' leaf indices after the block has added or removed leaves.

        A document whose node is no longer a leaf gets NONE. The revision is cleared, because the
        placements in the database refer to the old indices.
        """
        old_leaves = leaves_of(self.roots)
        self.revision = None
        yield
        index_of = {leaf: index for index, leaf in enumerate(leaves_of(self.roots))}
        new_indices = np.array([*(index_of.get(leaf, NONE) for leaf in old_leaves), NONE])
        self.leaves = new_indices[self.leaves]

    def drop_empty_leaves(self) -> None:
        used = set(self.leaves.tolist())
        empty = [leaf for index, leaf in enumerate(leaves_of(self.roots)) if index not in used]
        with self.changing_tree():
            self.roots = prune(self.roots, empty)

    def allocate_number(self) -> int:
        """Return a topic number that has never been used."""
        self.next_topic_number += 1
        return self.next_topic_number - 1


# The fields that have other names in the file format.
_FILE_KEYS = {
    "first_serial_after_last_fit": "next_serial",
    "is_pinned": "was_fitted",
    "last_n_topics": "asked_for",
    "next_topic_number": "next_number",
}


def _node_as_plain(node: Node) -> dict[str, Any]:
    return {**vars(node), "children": [_node_as_plain(child) for child in node.children]}


def as_plain(state: State) -> dict[str, Any]:
    """Return the state as dicts, lists and arrays.

    To keep the file small, confidences become thousandths (negative for NaN), and the two sparse
    masks become lists of rows.
    """
    topics = [
        {name: value for name, value in vars(topic).items() if name != "rows"}
        for topic in state.topics.values()
    ]
    roots = [_node_as_plain(node) for node in state.roots]
    fields = {_FILE_KEYS.get(name, name): value for name, value in vars(state).items()}
    return fields | {
        "was_fitted": state.is_pinned.astype(np.int64),
        "topics": topics,
        "roots": roots,
        "confidences": np.rint(1000 * np.nan_to_num(state.confidences, nan=-1)).astype(int),
        "is_example": np.flatnonzero(state.is_example),
        "was_examined": np.flatnonzero(state.was_examined & (state.leaves == NONE)),
        "reference": state.reference and state.reference.as_plain(),
    }


def without_documents(state: State) -> State:
    """Return a copy for saving, which contains no document's id or vector.

    A saved file is not updated when a document is removed, so it must not contain such data. Each
    leaf gets a similarity threshold that replaces the reference vectors for finding outliers.
    """
    state = replace(state.copy(), command=state.command)
    state.topics = {number: replace(topic, documents=[]) for number, topic in state.topics.items()}
    if state.reference and state.reference.has_vectors:
        leaves = leaves_of(state.roots)
        centroids = np.array([leaf.centre for leaf in leaves])
        for leaf, threshold in state.reference.min_similarities(state.leaves, centroids).items():
            leaves[leaf].least_fit = threshold
        state.reference = state.reference.without_vectors()
    return state


def _node_from_plain(plain: dict[str, Any], vector_size: int) -> Node:
    children = [_node_from_plain(child, vector_size) for child in plain["children"]]
    centroid = np.array(plain["centre"], np.float32).reshape(vector_size)
    return Node(
        centroid,
        int(plain["number"]),
        float(plain["least_fit"]),
        children,
        plain.get("is_subject", False),
    )


def from_plain(plain: dict[str, Any]) -> State:
    """Rebuild a state from the result of ``as_plain``, with defaults for older formats."""
    vector_size = len(plain["roots"][0]["centre"])
    state = State(
        roots=[_node_from_plain(node, vector_size) for node in plain["roots"]],
        space=plain["space"] if isinstance(plain["space"], str) else list(plain["space"]),
        next_topic_number=int(plain["next_number"]),
        last_n_topics=plain["asked_for"],
        new=plain["new"],
        ended=plain["ended"],
        tag_hashes=np.array(plain["tag_hashes"], np.int64)
        if "tag_hashes" in plain
        else hash_tags([as_key(tag) for tag in plain["tags"]]),
        n_words=plain.get("n_words", max(len(topic["words"]) for topic in plain["topics"])),
        collection_id=plain.get("collection_id"),
        revision=plain.get("revision"),
        first_serial_after_last_fit=plain.get("next_serial", 0),
        serials=np.array(plain.get("serials", ()), np.int64),
        hashes=np.array(plain.get("hashes", ()), np.int64),
        fingerprints=np.array(plain.get("fingerprints", ()), np.int64),
        reference=plain.get("reference") and Reference.from_plain(plain["reference"]),
        command=plain.get("command"),
        is_from_examples=plain.get("is_from_examples", False),
        allows_none=plain.get("allows_none", False),
        leaves=np.array(plain["leaves"], np.int64),
        is_pinned=np.array(plain["was_fitted"], bool),
    )
    numbers = state.topic_numbers()
    thousandths = np.array(
        plain.get("confidences", np.full(len(numbers), -1, np.int64)), np.float32
    )
    state.confidences = np.where(thousandths < 0, np.float32("nan"), thousandths / 1000)
    for name in ("is_example", "was_examined"):
        rows = np.array(plain.get(name, ()), np.int64)
        setattr(state, name, scatter(np.ones(len(rows), bool), rows, len(numbers), False))
    for topic in plain["topics"]:
        topic = dict(topic)
        for name in ("words", "documents"):
            topic[name] = [(as_key(key), cosine) for key, cosine in topic[name]]
        topic["center"] = np.array(topic["center"], np.float32)
        rows = np.flatnonzero(numbers == topic["number"])
        state.topics[topic["number"]] = Topic(**topic, rows=rows)
    lengths_agree = (
        len(state.tag_hashes) == len(numbers) == len(state.is_pinned) == len(thousandths)
    )
    if not lengths_agree or state.topics.keys() != {leaf.number for leaf in leaves_of(state.roots)}:
        raise ValueError(
            f"its arrays differ in length ({len(state.tag_hashes)} ids, {len(numbers)} rows), or "
            "its tree does not match its list of topics"
        )
    return state
