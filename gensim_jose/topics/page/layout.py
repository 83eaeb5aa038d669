"""The positions of the documents on the map.

t-SNE is too slow for all documents, so it lays out only a sample, the *landmarks*. Every other
document is drawn near its most similar landmarks of the same topic.
"""

from __future__ import annotations

import numpy as np
from sklearn.manifold import TSNE

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.topics.tree import unit_chunks

N_LANDMARKS = 3000
_N_NEIGHBOURS = 4
_SHARPNESS = 12  # a landmark's weight is proportional to exp(_SHARPNESS * cosine similarity)
_JITTER = 0.35  # in t-SNE's units, in which neighbouring points are about 1 apart


def _t_sne(vectors: Floats, seed: int) -> Floats:
    """Return 2-D points for the vectors: their first two coordinates, if t-SNE cannot be used."""
    if len(vectors) < 4 or vectors.shape[1] < 3 or not np.ptp(vectors, axis=0).any():
        return np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    perplexity = min(30, max((len(vectors) - 1) / 6, 1))
    points: Floats = TSNE(perplexity=perplexity, max_iter=500, random_state=seed).fit_transform(
        vectors
    )
    return points


def _interpolate(
    chunk: Floats, landmarks: Floats, points: Floats, random: np.random.Generator
) -> Floats:
    """Return a point for each vector: a weighted mean of its nearest landmarks' `points`."""
    cosines = chunk @ landmarks.T
    count = min(_N_NEIGHBOURS, len(landmarks))
    nearest = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
    weights = np.exp(_SHARPNESS * np.take_along_axis(cosines, nearest, 1))
    nearest_points = points[cosines.argmax(axis=1)]
    offsets = points[nearest] - nearest_points[:, None]
    # Landmarks that are drawn far from the nearest one get little weight. Otherwise the point could
    # land in the empty space between two clusters.
    spacing = np.ptp(points, axis=0).max() / np.sqrt(len(landmarks)) + 1e-9
    weights *= np.exp(-np.sum(offsets**2, axis=2) / (2 * spacing) ** 2)
    shift = np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), offsets)
    return nearest_points + shift + random.normal(0, _JITTER, shift.shape)  # type: ignore[no-any-return]


def map_points(vectors: Floats, groups: list[Indices], seed: int) -> Floats:
    """Return x and y, from 0 to 1, for the concatenated `groups`, which are each topic's rows."""
    random = np.random.default_rng(seed)
    share = N_LANDMARKS / sum(map(len, groups))
    samples = [random.permutation(len(rows))[: max(int(share * len(rows)), 5)] for rows in groups]
    landmark_rows = np.concatenate([rows[sample] for rows, sample in strict_zip(groups, samples)])
    all_landmarks = np.concatenate([chunk for _, chunk in unit_chunks(vectors, landmark_rows)])
    boundaries = np.cumsum([len(sample) for sample in samples])[:-1]
    landmarks_by_group = np.split(all_landmarks, boundaries)
    points_by_group = np.split(_t_sne(all_landmarks, seed), boundaries)
    parts = []
    for rows, sample, landmarks, landmark_points in strict_zip(
        groups, samples, landmarks_by_group, points_by_group
    ):
        group_points = np.empty((len(rows), 2), np.float32)
        if len(sample) < len(rows):
            for part, chunk in unit_chunks(vectors, rows):
                group_points[part] = _interpolate(chunk, landmarks, landmark_points, random)
        group_points[sample] = landmark_points
        parts.append(group_points)
    points = np.concatenate(parts)
    points -= points.min(axis=0)
    scaled: Floats = points / max(points.max(), 1e-9)
    return scaled
