"""Where each document lies on the map. t-SNE places some, and the rest follow their neighbours."""

from __future__ import annotations

import numpy as np
from sklearn.manifold import TSNE

from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.compat import strict_zip
from gensim_jose.topics.tree import unit_chunks

LANDMARKS = 3000
_NEIGHBOURS = 4
_SHARPNESS = 12
_SCATTER = 0.35  # in t-SNE's units, in which neighbours lie about 1 apart


def _t_sne(vectors: Floats, seed: int) -> Floats:
    if len(vectors) < 4 or vectors.shape[1] < 3 or not np.ptp(vectors, axis=0).any():
        return np.pad(vectors, ((0, 0), (0, 1)))[:, :2]
    perplexity = min(30, max((len(vectors) - 1) / 6, 1))
    places: Floats = TSNE(perplexity=perplexity, max_iter=500, random_state=seed).fit_transform(
        vectors
    )
    return places


def _follow(
    chunk: Floats, landmarks: Floats, places: Floats, random: np.random.Generator
) -> Floats:
    """Put each vector among its nearest landmarks, but not in the gap between two groups."""
    cosines = chunk @ landmarks.T
    count = min(_NEIGHBOURS, len(landmarks))
    nearest = np.argpartition(-cosines, count - 1, axis=1)[:, :count]
    weights = np.exp(_SHARPNESS * np.take_along_axis(cosines, nearest, 1))
    home = places[cosines.argmax(axis=1)]
    steps = places[nearest] - home[:, None]
    reach = np.ptp(places, axis=0).max() / np.sqrt(len(landmarks)) + 1e-9
    weights *= np.exp(-np.sum(steps**2, axis=2) / (2 * reach) ** 2)
    shift = np.einsum("ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), steps)
    return home + shift + random.normal(0, _SCATTER, shift.shape)  # type: ignore[no-any-return]


def places_of(vectors: Floats, groups: list[Indices], seed: int) -> Floats:
    """Return x and y, from 0 to 1, for the rows of each group in turn."""
    random = np.random.default_rng(seed)
    share = LANDMARKS / sum(map(len, groups))
    chosen = [random.permutation(len(rows))[: max(int(share * len(rows)), 5)] for rows in groups]
    rows = np.concatenate([group[some] for group, some in strict_zip(groups, chosen)])
    landmarks = np.concatenate([chunk for _, chunk in unit_chunks(vectors, rows)])
    cuts = np.cumsum([len(some) for some in chosen])[:-1]
    by_group = np.split(landmarks, cuts), np.split(_t_sne(landmarks, seed), cuts)
    parts = []
    for group, some, its_landmarks, its_places in strict_zip(groups, chosen, *by_group):
        part = np.empty((len(group), 2), np.float32)
        if len(some) < len(group):
            for where, chunk in unit_chunks(vectors, group):
                part[where] = _follow(chunk, its_landmarks, its_places, random)
        part[some] = its_places
        parts.append(part)
    places = np.concatenate(parts)
    places -= places.min(axis=0)
    scaled: Floats = places / max(places.max(), 1e-9)
    return scaled
