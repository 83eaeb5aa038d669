"""The sample of placed documents in which a new document finds its nearest neighbours.

The neighbours vote on the new document's topic, and their similarity to it decides whether it is an
outlier.
"""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.neighbours import nearest
from gensim_jose.core.sphere import lengths_of
from gensim_jose.corpus.identity import occurrence_ranks
from gensim_jose.topics.samples import MEDIUM_SAMPLE, SMALL_SAMPLE
from gensim_jose.topics.tree import unit_rows

# The outlier test uses a document's mean cosine similarity to this many nearest neighbours.
N_NEIGHBORS = 5
# At most this many nearest neighbours vote on a document's topic.
N_VOTERS = 15
# The thresholds are set so that about this share of the model's own documents would be outliers.
OUTLIER_SHARE = 0.05
# The weight of a text's familiarity (the share of its words that the model knows) relative to its
# similarity, when both are measured in standard deviations.
FAMILIARITY_WEIGHT = 0.6


def n_voters_for(n_documents: int, n_topics: int) -> int:
    """Return how many neighbours vote: at most half as many as an average topic has documents."""
    return max(min(N_VOTERS, n_documents // (2 * n_topics)), 1)


def _quantise(vectors: Floats) -> NDArray[np.int8]:
    """Scale each vector so that its largest absolute value is 127, and round it to 8 bits."""
    largest = np.abs(vectors).max(axis=1, keepdims=True).clip(1e-9)
    return np.asarray(np.rint(127 * vectors / largest), np.int8)


@dataclass(frozen=True)
class Reference:
    """A sample of documents, and the outlier thresholds. Field names are keys in saved files."""

    rows: Indices  # indices into the per-row arrays of the ``State``
    codes: NDArray[np.int8]  # the quantised vectors of `rows`; empty in a saved file
    # The minimum cosine. A vector that is given without its text is an outlier if its mean cosine
    # similarity to its neighbours is below this.
    least_cosine: float = -1.0
    # A text's score is that similarity plus this weight times the text's familiarity.
    weight: float = 0.0
    # The minimum score. A text is an outlier if its score is below this.
    least_sum: float = -1.0

    @classmethod
    def sample(
        cls,
        vectors: Floats,
        rows: Indices,
        groups: Indices,
        familiarity: Floats,
        random: np.random.Generator,
    ) -> Reference:
        """Draw a sample of `rows`, and estimate the thresholds for outliers.

        `groups` and `familiarity` have an element for each of `vectors`. A row whose group is
        negative is never in the sample, but it counts towards the thresholds.
        """
        rows = random.permutation(rows)
        voters = rows[groups[rows] >= 0]
        # Even a small topic needs enough documents in the sample to win a vote.
        is_sampled = occurrence_ranks(groups[voters]) < 2 * N_VOTERS
        is_sampled[:MEDIUM_SAMPLE] = True
        reference = cls(voters[is_sampled], np.empty((0, 0), np.int8)).with_vectors(vectors)
        if len(reference.rows) <= N_NEIGHBORS:
            return reference

        # Score some of the model's own documents as if they were new.
        probes = rows[:SMALL_SAMPLE]
        _, cosines = nearest(unit_rows(vectors, probes), reference.vectors(), N_NEIGHBORS + 1)
        # A document in the sample is its own nearest neighbour, which must not count.
        is_voter = groups[probes, None] >= 0
        similarities = np.where(is_voter, cosines[:, 1:], cosines[:, :-1]).mean(axis=1)
        known_shares = familiarity[probes]
        weight = 0.0
        if known_shares.all():  # 0 means that the familiarity was never measured
            weight = FAMILIARITY_WEIGHT * similarities.std() / max(known_shares.std(), 0.02)
        # The quantile of a small sample is noisy, so take it one standard error lower.
        expected_outliers = OUTLIER_SHARE * len(probes)
        rank = int(np.floor(expected_outliers - np.sqrt(expected_outliers)))

        def threshold(scores: Floats) -> float:
            return float(np.sort(scores)[rank] if rank > 0 else scores.min() - 2 * scores.std())

        return replace(
            reference,
            least_cosine=threshold(similarities),
            weight=float(weight),
            least_sum=threshold(similarities + weight * known_shares),
        )

    @property
    def has_vectors(self) -> bool:
        """False for topics that were loaded from a file, until they are given their model."""
        return bool(self.codes.size)

    def with_vectors(self, vectors: Floats) -> Reference:
        """Return a copy that has the sample's vectors, taken from the model's `vectors`."""
        return replace(self, codes=_quantise(unit_rows(vectors, self.rows)))

    def without_vectors(self) -> Reference:
        return replace(self, codes=self.codes[:, :0])

    def min_similarities(self, leaves: Indices, centroids: Floats) -> dict[int, float]:
        """Return for each leaf the similarity to its centroid that nearly all its documents reach.

        `leaves` gives the leaf of each row. These thresholds find outliers where the neighbours
        cannot: in topics that were loaded without their model, and in new subjects.
        """
        sample_leaves = leaves[self.rows]
        similarities = np.einsum("ij,ij->i", self.vectors(), centroids[sample_leaves])
        return {
            leaf: float(
                np.quantile(similarities[sample_leaves == leaf], OUTLIER_SHARE, method="lower")
            )
            - 0.01
            for leaf in np.unique(sample_leaves[sample_leaves >= 0]).tolist()
        }

    def vectors(self) -> Floats:
        """Return the sample's vectors, as floats of length 1."""
        vectors = self.codes.astype(np.float32)
        vectors /= lengths_of(vectors)[:, None]
        return vectors

    def accepts(self, cosines: Floats, familiarity: Floats) -> Mask:
        """Mark the documents that are not outliers.

        `cosines` has a row for each document, with its similarities to its nearest neighbours in
        descending order. `familiarity` is 0 for a document whose text is unknown.
        """
        similarity = cosines[:, :N_NEIGHBORS].mean(axis=1)
        passes_as_text = similarity + self.weight * familiarity >= self.least_sum
        return np.asarray(
            np.where(familiarity > 0, passes_as_text, similarity >= self.least_cosine)
        )

    def reindexed(self, new_rows: Indices) -> Reference | None:
        """Return a copy in which each row is mapped through `new_rows`, or None if no row is left.

        A document whose new row is -1 is dropped.
        """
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
        thresholds = plain["least_cosine"], plain["weight"], plain["least_sum"]
        vector_size = len(codes) // len(rows)
        return cls(rows, np.frombuffer(codes, np.int8).reshape(len(rows), vector_size), *thresholds)
