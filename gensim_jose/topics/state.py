"""All that fitted topics are, and how that is stored: as JSON."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.corpus import identity
from gensim_jose.plugin.interface import DocumentRows, JoSE, hash_tags, migration, tagging
from gensim_jose.plugin.texts.info import is_retraining_of
from gensim_jose.storage.plain import as_key
from gensim_jose.topics.reference import Reference
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node, leaves_of, pruned

FORMAT_VERSION = 3


def _none() -> Indices:
    return np.empty(0, np.int64)


def spread(values: NDArray[Any], rows: Indices, count: int, fill: float) -> NDArray[Any]:
    """Put each value at its row of a new array. Those with the row -1 are dropped."""
    result = np.full(count + 1, fill, values.dtype)
    result[rows] = values
    return result[:-1]


def _tag_hashes(store: DocumentRows) -> Hashes:
    return hash_tags(store.index_to_key[: len(store)]) * store.is_document


@dataclass
class State:
    roots: list[Node]
    space: str | list[Any]  # its name; or from format 1, until it meets its model, some words in it
    next_number: int  # a number is never used twice
    asked_for: int | str  # ``n_topics`` at the last fit
    topics: dict[int, Topic] = field(default_factory=dict)
    new: list[int] = field(default_factory=list)
    ended: list[int] = field(default_factory=list)
    # For each row of ``dv`` when its documents were last placed.
    tag_hashes: Hashes = field(default_factory=_none)
    serials: Indices = field(default_factory=_none)  # format 1 has none
    hashes: Hashes = field(default_factory=_none)
    leaves: Indices = field(default_factory=_none)
    # 1 for a document that the topics were made from, and 0 for one that came later.
    was_fitted: Indices = field(default_factory=_none)
    was_placed: Mask = field(default_factory=lambda: np.empty(0, bool))  # after the fit
    fingerprints: Hashes = field(default_factory=_none)  # of their vectors
    confidences: Floats = field(default_factory=lambda: np.empty(0, np.float32))  # NaN if unknown
    is_example: Mask = field(default_factory=lambda: np.empty(0, bool))
    reference: Reference | None = None  # format 1 has none
    is_from_examples: bool = False
    allows_none: bool = False  # rows that are like no example were left out
    # A digest of the command that saved them, by which it knows that it has run.
    command: str | None = None
    next_serial: int = 0  # the model's at the last fit, so newer documents have come since
    n_words: int = 0  # how many were asked for; a topic may have fewer
    collection_id: str | None = None
    # The name under which the collection's database has these leaves, and places new documents.
    revision: str | None = None

    def copied(self) -> State:
        """Edits replace the arrays and the lists, but change the tree and the topics in place."""
        return replace(
            self, roots=copy.deepcopy(self.roots), topics=dict(self.topics), command=None
        )

    def is_in_space_of(self, model: JoSE) -> bool:
        if isinstance(self.space, list) and migration.is_space_of(self.space, model.wv):
            self.space = model.space
        return self.space == model.space

    def belongs_to(self, model: JoSE) -> bool:
        """Whether it is the model that was fitted, or a later state of the same collection."""
        return self.is_in_space_of(model) or is_retraining_of(model, self.collection_id, self.space)

    def require(self, model: JoSE) -> None:
        if not self.belongs_to(model):
            raise ValueError(
                "these topics belong to another model, or to this one before it was trained "
                "again: its vectors lie in another space. Refit them to carry them over."
            )

    def rows_in(self, store: DocumentRows) -> Indices:
        """Find the placed documents in the model that they were placed from."""
        if len(self.serials) != len(self.leaves):
            return identity.rows_of_texts(_tag_hashes(store), self.tag_hashes)
        return store.rows_of_serials(self.serials, self.hashes)

    def rows_in_another(self, store: DocumentRows) -> Indices:
        """Find them by their texts or, if most of those are split otherwise now, by their tags."""
        by_tag = identity.rows_of_texts(_tag_hashes(store), self.tag_hashes)
        if len(self.hashes) != len(self.leaves):
            return by_tag
        stored = np.append(tagging.text_hashes(store), 0)
        rows = np.where((stored[by_tag] == self.hashes) | (self.hashes == 0), by_tag, -1)
        stored[rows] = 0
        left = np.flatnonzero((rows < 0) & (self.hashes != 0))
        rows[left] = identity.rows_of_texts(stored[:-1], self.hashes[left])
        return rows if 2 * np.count_nonzero(rows >= 0) >= np.count_nonzero(by_tag >= 0) else by_tag

    def move_to(self, store: DocumentRows, rows: Indices) -> None:
        """Rearrange the arrays for a store, in which the placed documents have these `rows`."""
        blanks = {"leaves": NONE, "confidences": np.nan}
        for name in ("leaves", "confidences", "was_fitted", "was_placed", "is_example"):
            setattr(self, name, spread(getattr(self, name), rows, len(store), blanks.get(name, 0)))
        self.reference = self.reference and self.reference.moved(rows)
        self.serials, self.hashes = store.serials, tagging.text_hashes(store)
        self.fingerprints = _none()

    def note_documents(self, store: DocumentRows) -> None:
        self.tag_hashes, self.serials = _tag_hashes(store), store.serials
        self.hashes = tagging.text_hashes(store)

    def numbers(self, leaves: Indices | None = None) -> Indices:
        """Return the topic of each leaf; by default, of each placed document's."""
        numbers = np.array([*(leaf.number for leaf in leaves_of(self.roots)), NONE])
        return numbers[self.leaves if leaves is None else leaves]

    def subject_leaves(self) -> Mask:
        """Mark the leaves that were made for new subjects, and those that were split from them."""
        return np.array([root.is_subject for root in self.roots for _ in leaves_of([root])])

    @property
    def is_settled(self) -> Mask:
        """Marks the documents that have a topic, or that were found to have none."""
        return np.asarray((self.leaves != NONE) | (self.was_fitted == 1) | self.was_placed)

    @contextlib.contextmanager
    def changing_tree(self) -> Iterator[None]:
        """Keep each document at its leaf while others come and go. One that goes leaves NONE."""
        before, self.revision = leaves_of(self.roots), None
        yield
        places = {leaf: place for place, leaf in enumerate(leaves_of(self.roots))}
        self.leaves = np.array([*(places.get(leaf, NONE) for leaf in before), NONE])[self.leaves]

    def drop_empty_leaves(self) -> None:
        used = set(self.leaves.tolist())
        empty = [leaf for n, leaf in enumerate(leaves_of(self.roots)) if n not in used]
        with self.changing_tree():
            self.roots = pruned(self.roots, empty)

    def take_number(self) -> int:
        self.next_number += 1
        return self.next_number - 1


def _node_as_plain(node: Node) -> dict[str, Any]:
    return {**vars(node), "children": [_node_as_plain(child) for child in node.children]}


def as_plain(state: State) -> dict[str, Any]:
    topics = [
        {name: value for name, value in vars(topic).items() if name != "rows"}
        for topic in state.topics.values()
    ]
    roots = [_node_as_plain(node) for node in state.roots]
    return vars(state) | {
        "topics": topics,
        "roots": roots,
        "confidences": np.rint(1000 * np.nan_to_num(state.confidences, nan=-1)).astype(int),
        "is_example": np.flatnonzero(state.is_example),
        "was_placed": np.flatnonzero(state.was_placed & (state.leaves == NONE)),
        "reference": state.reference and state.reference.as_plain(),
    }


def without_documents(state: State) -> State:
    """Return a copy with no document's id or vector, which a later removal would leave behind."""
    state = replace(state.copied(), command=state.command)
    state.topics = {number: replace(each, documents=[]) for number, each in state.topics.items()}
    if state.reference and state.reference.codes.size:
        leaves = leaves_of(state.roots)
        centres = np.array([leaf.centre for leaf in leaves])
        for leaf, least_fit in state.reference.least_fits(state.leaves, centres).items():
            leaves[leaf].least_fit = least_fit
        state.reference = state.reference.without_vectors()
    return state


def _node(plain: dict[str, Any], size: int) -> Node:
    children = [_node(child, size) for child in plain["children"]]
    centre = np.array(plain["centre"], np.float32).reshape(size)
    return Node(
        centre,
        int(plain["number"]),
        float(plain["least_fit"]),
        children,
        plain.get("is_subject", False),
    )


def from_plain(plain: dict[str, Any]) -> State:
    size = len(plain["roots"][0]["centre"])
    state = State(
        roots=[_node(node, size) for node in plain["roots"]],
        space=plain["space"] if isinstance(plain["space"], str) else list(plain["space"]),
        next_number=int(plain["next_number"]),
        asked_for=plain["asked_for"],
        new=plain["new"],
        ended=plain["ended"],
        tag_hashes=np.array(plain["tag_hashes"], np.int64)
        if "tag_hashes" in plain
        else hash_tags([as_key(tag) for tag in plain["tags"]]),
        n_words=plain.get("n_words", max(len(topic["words"]) for topic in plain["topics"])),
        collection_id=plain.get("collection_id"),
        revision=plain.get("revision"),
        next_serial=plain.get("next_serial", 0),
        serials=np.array(plain.get("serials", ()), np.int64),
        hashes=np.array(plain.get("hashes", ()), np.int64),
        fingerprints=np.array(plain.get("fingerprints", ()), np.int64),
        reference=plain.get("reference") and Reference.from_plain(plain["reference"]),
        command=plain.get("command"),
        is_from_examples=plain.get("is_from_examples", False),
        allows_none=plain.get("allows_none", False),
        leaves=np.array(plain["leaves"], np.int64),
        was_fitted=np.array(plain["was_fitted"], np.int64),
    )
    numbers = state.numbers()
    thousandths = np.array(plain.get("confidences", np.full(len(numbers), -1)), np.float32)
    state.confidences = np.where(thousandths < 0, np.float32("nan"), thousandths / 1000)
    for name in ("is_example", "was_placed"):
        rows = np.array(plain.get(name, ()), np.int64)
        setattr(state, name, spread(np.ones(len(rows), bool), rows, len(numbers), False))
    for topic in plain["topics"]:
        topic = dict(topic)
        for name in ("words", "documents"):
            topic[name] = [(as_key(key), cosine) for key, cosine in topic[name]]
        topic["center"] = np.array(topic["center"], np.float32)
        rows = np.flatnonzero(numbers == topic["number"])
        state.topics[topic["number"]] = Topic(**topic, rows=rows)
    is_whole = len(state.tag_hashes) == len(numbers) == len(state.was_fitted) == len(thousandths)
    if not is_whole or state.topics.keys() != {leaf.number for leaf in leaves_of(state.roots)}:
        raise ValueError(
            f"it has {len(state.tag_hashes)} ids for {len(numbers)} rows, or a tree of other topics"
        )
    return state
