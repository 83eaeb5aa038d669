"""A sample of the fitted documents, among which a new text finds its neighbours."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.neighbours import nearest
from gensim_jose.core.sphere import lengths_of
from gensim_jose.corpus.identity import ranks_among_equals
from gensim_jose.topics.samples import MEDIUM_SAMPLE, SMALL_SAMPLE
from gensim_jose.topics.tree import unit_rows

# A text's score is its mean cosine to this many neighbours.
N_NEIGHBORS = 5
N_VOTERS = 15
# This share of the model's own documents would be outliers, had they been new.
OUTLIER_SHARE = 0.05
# The share of known words counts this much against the cosine, each in units of its spread.
FAMILIARITY_WEIGHT = 0.6


def voters_among(documents: int, topics: int) -> int:
    """A small corpus has fewer near neighbours than a large one."""
    return max(min(N_VOTERS, documents // (2 * topics)), 1)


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
        cls,
        vectors: Floats,
        rows: Indices,
        groups: Indices,
        familiarity: Floats,
        random: np.random.Generator,
    ) -> Reference:
        """Sample from `rows` those whose group is not negative, and set the thresholds on all."""
        rows = random.permutation(rows)
        voters = rows[groups[rows] >= 0]
        # A small topic needs enough members in the sample to win a vote.
        is_taken = ranks_among_equals(groups[voters]) < 2 * N_VOTERS
        is_taken[:MEDIUM_SAMPLE] = True
        reference = cls(voters[is_taken], np.empty((0, 0), np.int8)).with_vectors(vectors)
        if len(reference.rows) <= N_NEIGHBORS:
            return reference
        tried = rows[:SMALL_SAMPLE]
        found = nearest(unit_rows(vectors, tried), reference.vectors(), N_NEIGHBORS + 1)[1]
        # A voter's nearest neighbour is itself.
        cosines = np.where(groups[tried, None] >= 0, found[:, 1:], found[:, :-1]).mean(axis=1)
        known = familiarity[tried]  # a 0 means that it was never measured
        weight = FAMILIARITY_WEIGHT * cosines.std() / max(known.std(), 0.02) if known.all() else 0
        # In a small sample the share is mostly chance, so go one standard error lower.
        expected = OUTLIER_SHARE * len(tried)
        place = int(np.floor(expected - np.sqrt(expected)))

        def least(scores: Floats) -> float:
            return float(np.sort(scores)[place] if place > 0 else scores.min() - 2 * scores.std())

        sums = cosines + weight * known
        return cls(reference.rows, reference.codes, least(cosines), float(weight), least(sums))

    def with_vectors(self, vectors: Floats) -> Reference:
        """Take the vectors from the model, as after loading."""
        return replace(self, codes=_codes_of(unit_rows(vectors, self.rows)))

    def without_vectors(self) -> Reference:
        return replace(self, codes=self.codes[:, :0])

    def least_fits(self, leaves: Indices, centres: Floats) -> dict[int, float]:
        """Return for each leaf a least cosine that stands in for the rule without the vectors."""
        own = leaves[self.rows]
        fits = np.einsum("ij,ij->i", self.vectors(), centres[own])
        return {
            leaf: float(np.quantile(fits[own == leaf], OUTLIER_SHARE, method="lower")) - 0.01
            for leaf in np.unique(own[own >= 0]).tolist()
        }

    def vectors(self) -> Floats:
        vectors = self.codes.astype(np.float32)
        vectors /= lengths_of(vectors)[:, None]
        return vectors

    def accepts(self, cosines: Floats, familiarity: Floats) -> Mask:
        """`cosines` are those of ``nearest``."""
        mean = cosines[:, :N_NEIGHBORS].mean(axis=1)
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
