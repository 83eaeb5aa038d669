"""All that fitted topics are, and how that is stored: as JSON."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gensim_jose.core.batch import Indices
from gensim_jose.model.space import Space
from gensim_jose.storage.plain import as_key
from gensim_jose.topics.topic import Topic
from gensim_jose.topics.tree import NONE, Node, leaves_of

KIND = "topics"
FORMAT_VERSION = 1


@dataclass
class State:
    roots: list[Node]
    space: Space
    next_number: int  # a number is never used twice
    asked_for: int | str  # ``n_topics`` at the last fit
    topics: dict[int, Topic] = field(default_factory=dict)
    new: list[int] = field(default_factory=list)
    ended: list[int] = field(default_factory=list)
    # For each row of ``dv`` when its documents were last placed.
    tags: list[Hashable] = field(default_factory=list)
    leaves: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    was_fitted: Indices = field(default_factory=lambda: np.empty(0, np.int64))  # 1 or 0

    def numbers(self) -> Indices:
        return np.array([*(leaf.number for leaf in leaves_of(self.roots)), NONE])[self.leaves]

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
    return vars(state) | {"topics": topics, "roots": roots}


def _node(plain: dict[str, Any], size: int) -> Node:
    children = [_node(child, size) for child in plain["children"]]
    centre = np.array(plain["centre"], np.float32).reshape(size)
    return Node(centre, int(plain["number"]), float(plain["least_fit"]), children)


def from_plain(plain: dict[str, Any]) -> State:
    space = Space.from_plain(plain["space"])
    state = State(
        roots=[_node(node, space.vectors.shape[1]) for node in plain["roots"]],
        space=space,
        next_number=int(plain["next_number"]),
        asked_for=plain["asked_for"],
        new=plain["new"],
        ended=plain["ended"],
        tags=[as_key(tag) for tag in plain["tags"]],
        leaves=np.array(plain["leaves"], np.int64),
        was_fitted=np.array(plain["was_fitted"], np.int64),
    )
    numbers = state.numbers()
    for topic in plain["topics"]:
        topic = dict(topic)
        for name in ("words", "documents"):
            topic[name] = [(as_key(key), cosine) for key, cosine in topic[name]]
        topic["center"] = np.array(topic["center"], np.float32)
        rows = np.flatnonzero(numbers == topic["number"])
        state.topics[topic["number"]] = Topic(**topic, rows=rows)
    is_whole = len(state.tags) == len(numbers) == len(state.was_fitted)
    if not is_whole or state.topics.keys() != {leaf.number for leaf in leaves_of(state.roots)}:
        raise ValueError("its parts do not agree")
    return state
