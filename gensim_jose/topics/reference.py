"""A sample of the fitted documents, among which a new text finds its neighbours."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.neighbours import nearest
from gensim_jose.model.keyed_vectors import lengths_of
from gensim_jose.topics.tree import unit_chunks

_MOST_DOCUMENTS = 10_000
_FEWEST_OF_A_TOPIC = 30
_DOCUMENTS_TO_CALIBRATE = 3000
# A text is as typical as its mean cosine to so many neighbours, and so many vote on its topic.
JUDGES = 5
_VOTERS = 15
# So large a share of the fitted documents would be turned away, had they been new.
_TURNED_AWAY = 0.05
# Familiarity counts this much against the cosine, each in units of its spread.
_FAMILIARITY = 0.6
# In a small sample that share is mostly chance, so the threshold is this many places lower.
_PLACES_OF_DOUBT = 2


def voters_among(documents: int, topics: int) -> int:
    """A small corpus has fewer near neighbours than a large one."""
    return max(min(_VOTERS, documents // (2 * topics)), 1)


def _codes_of(vectors: Floats) -> NDArray[np.int8]:
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.rint(127 * vectors / largest), np.int8)


@dataclass(frozen=True)
class Reference:
    rows: Indices  # among the placed documents
    codes: NDArray[np.int8]  # their vectors, each scaled to fill a byte; a file has none
    # The least mean cosine; and with a text at hand, the least of that plus a weight times its
    # familiarity, which is the share of its words that the model knows.
    least_cosine: float = -1.0
    weight: float = 0.0
    least_sum: float = -1.0

    @classmethod
    def of(
        cls, vectors: Floats, leaves: Indices, familiarity: Floats, random: np.random.Generator
    ) -> Reference:
        """`leaves` has each row's leaf, or a negative number for a row to leave out."""
        rows = random.permutation(np.flatnonzero(leaves >= 0))
        order = np.argsort(leaves[rows], kind="stable")
        ranks = np.arange(len(rows)) - np.searchsorted(leaves[rows][order], leaves[rows][order])
        rows = rows[
            np.union1d(order[ranks < _FEWEST_OF_A_TOPIC], np.arange(len(rows))[:_MOST_DOCUMENTS])
        ]
        chosen = np.concatenate([chunk for _, chunk in unit_chunks(vectors, rows)])
        reference, tried = cls(rows, _codes_of(chosen)), slice(_DOCUMENTS_TO_CALIBRATE)
        if len(rows) <= JUDGES:
            return reference
        cosines = nearest(chosen[tried], reference.vectors(), JUDGES + 1)[1][:, 1:].mean(axis=1)
        known = familiarity[rows[tried]]
        # A 0 means that it was never measured.
        weight = (
            _FAMILIARITY * float(cosines.std() / max(known.std(), 0.02)) if known.all() else 0.0
        )
        place = int(_TURNED_AWAY * len(cosines)) - _PLACES_OF_DOUBT

        def least(scores: Floats) -> float:
            return float(np.sort(scores)[place] if place >= 0 else scores.min() - 2 * scores.std())

        return cls(rows, reference.codes, least(cosines), weight, least(cosines + weight * known))

    def with_vectors(self, vectors: Floats) -> Reference:
        """Take the vectors from the model, as after loading."""
        chosen = np.concatenate([chunk for _, chunk in unit_chunks(vectors, self.rows)])
        return replace(self, codes=_codes_of(chosen))

    def without_vectors(self) -> Reference:
        return replace(self, codes=self.codes[:, :0])

    def least_fits(self, leaves: Indices, centres: Floats) -> dict[int, float]:
        """Return for each leaf a least cosine that stands in for the rule without the vectors."""
        own = leaves[self.rows]
        fits = np.einsum("ij,ij->i", self.vectors(), centres[own])
        return {
            leaf: float(np.quantile(fits[own == leaf], _TURNED_AWAY, method="lower")) - 0.01
            for leaf in np.unique(own[own >= 0]).tolist()
        }

    def vectors(self) -> Floats:
        vectors = self.codes.astype(np.float32)
        vectors /= lengths_of(vectors)[:, None]
        return vectors

    def accepts(self, cosines: Floats, familiarity: Floats) -> Mask:
        """`cosines` are those of ``nearest``."""
        mean = cosines[:, :JUDGES].mean(axis=1)
        with_text = mean + self.weight * familiarity >= self.least_sum
        return np.asarray(np.where(familiarity > 0, with_text, mean >= self.least_cosine))

    def moved(self, new_rows: Indices) -> Reference | None:
        """Follow the documents to their `new_rows`, and drop those that have -1."""
        rows = new_rows[self.rows]
        return (
            replace(self, rows=rows[rows >= 0], codes=self.codes[rows >= 0])
            if rows.max() >= 0
            else None
        )

    def as_plain(self) -> dict[str, Any]:
        return vars(self) | {"codes": base64.b64encode(self.codes.tobytes()).decode()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Reference:
        rows, codes = np.array(plain["rows"], np.int64), base64.b64decode(plain["codes"])
        bars = plain["least_cosine"], plain["weight"], plain["least_sum"]
        size = len(codes) // len(rows)
        return cls(rows, np.frombuffer(codes, np.int8).reshape(len(rows), size), *bars)
