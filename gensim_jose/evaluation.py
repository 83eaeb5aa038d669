"""The paper's three evaluations: clustering, classification and word similarity."""

from __future__ import annotations

import csv
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from gensim.models import KeyedVectors
from numpy.typing import ArrayLike, NDArray
from scipy.stats import spearmanr

from gensim_jose.core import extras
from gensim_jose.storage.locations import Location, display_name
from gensim_jose.storage.text import text_lines

logger = logging.getLogger(__name__)

__all__ = ["classification", "clustering", "read_word_pairs", "word_similarity"]


def _directions(vectors: ArrayLike, labels: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
    with extras.needs("sklearn"):
        from sklearn.preprocessing import normalize
    directions, classes = normalize(vectors), np.asarray(labels)
    if classes.shape != (len(directions),):
        raise ValueError(f"there are {len(directions)} vectors but {classes.size} labels")
    if not 2 <= len(np.unique(classes)) < len(classes):
        raise ValueError("the labels must name at least two classes, and not all be different")
    return directions, classes


def _means(runs: list[dict[str, float]]) -> dict[str, float]:
    if not runs:
        raise ValueError("runs must be at least 1")
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}


def clustering(
    vectors: ArrayLike, labels: ArrayLike, *, runs: int = 10, spherical: bool = False
) -> dict[str, float]:
    """Cluster vectors by direction into as many groups as there are classes, and compare.

    Parameters
    ----------
    vectors : array-like of shape (n_documents, n_dimensions)
    labels : array-like of shape (n_documents,)
    runs : int
        The scores are means over this many seeds of k-means, each with one start.
    spherical : bool
        Whether to use spherical k-means.

    Returns
    -------
    dict
        ``mi``, ``nmi``, ``ari`` and ``purity``.
    """
    directions, classes = _directions(vectors, labels)
    from sklearn import metrics
    from sklearn.cluster import KMeans

    estimator = KMeans
    if spherical:
        from gensim_jose.cluster import SphericalKMeans as estimator  # type: ignore[no-redef]

    def run(seed: int) -> dict[str, float]:
        found = (
            estimator(len(np.unique(classes)), n_init=1, random_state=seed).fit(directions).labels_
        )
        table = metrics.cluster.contingency_matrix(classes, found)
        return {
            "mi": metrics.mutual_info_score(classes, found),
            "nmi": metrics.normalized_mutual_info_score(classes, found),
            "ari": metrics.adjusted_rand_score(classes, found),
            "purity": table.max(axis=0).sum() / len(classes),
        }

    return _means([run(seed) for seed in range(runs)])


def classification(
    vectors: ArrayLike, labels: ArrayLike, is_train: ArrayLike | None = None, *, runs: int = 10
) -> dict[str, float]:
    """Classify each test document by its 3 nearest training documents.

    Parameters
    ----------
    vectors : array-like of shape (n_documents, n_dimensions)
    labels : array-like of shape (n_documents,)
    is_train : array-like of bool, optional
        The split: True for training documents, False for test documents.
    runs : int
        Without `is_train`, the scores are means over this many random 80/20 splits.

    Returns
    -------
    dict
        ``macro_f1`` and ``micro_f1``.
    """
    directions, classes = _directions(vectors, labels)
    from sklearn.metrics import f1_score
    from sklearn.model_selection import ShuffleSplit
    from sklearn.neighbors import KNeighborsClassifier

    if is_train is None:
        splits = ShuffleSplit(runs, test_size=0.2, random_state=0).split(directions)
    else:
        mask = np.asarray(is_train)
        if mask.dtype != bool or mask.shape != classes.shape or mask.all() or mask.sum() < 3:
            raise ValueError("is_train must be one bool a vector: 3 or more True, and some False")
        splits = [(mask, ~mask)]

    def run(train: NDArray[Any], test: NDArray[Any]) -> dict[str, float]:
        neighbours = KNeighborsClassifier(3).fit(directions[train], classes[train])
        found = neighbours.predict(directions[test])
        return {
            f"{kind}_f1": f1_score(classes[test], found, average=kind)
            for kind in ("macro", "micro")
        }

    return _means([run(*split) for split in splits])


def read_word_pairs(path: Location, encoding: str | None = None) -> list[tuple[str, str, float]]:
    """Read a word similarity set, such as WordSim353, MEN or SimLex-999 as published.

    Parameters
    ----------
    path : str or os.PathLike
        Lines of two words and then the score, which is the first number after them, split
        by tabs, semicolons, commas or spaces. Headers and ``#`` comments are skipped.
    encoding : str, optional
        By default UTF-8, or what a byte-order mark says.

    Returns
    -------
    list of (str, str, float)
    """
    pairs: list[tuple[str, str, float]] = []
    skipped = 0
    for number, line in enumerate(text_lines(path, encoding), 1):
        if not line.strip('\r\n\t ,;"') or line.startswith("#"):
            continue
        delimiter = next((mark for mark in "\t;," if mark in line.strip()), " ")
        row = next(csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True))
        score = next((value for value in map(_number, row[2:]) if value is not None), None)
        if score is not None and row[0].strip() and row[1].strip():
            pairs.append((row[0].strip(), row[1].strip(), score))
        elif not pairs:
            skipped += 1
        else:
            name = display_name(path)
            raise ValueError(f"{name}, line {number}: expected two words and a score")
    if not pairs:
        raise ValueError(f"{display_name(path)} has no line of two words and a score")
    if skipped > 1:
        logger.warning("took the first %i lines of %s for a header", skipped, display_name(path))
    return pairs


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def word_similarity(wv: KeyedVectors, pairs: Iterable[tuple[str, str, float]]) -> dict[str, float]:
    """Rank pairs of words by cosine, and compare with people's scores.

    Parameters
    ----------
    wv : KeyedVectors
    pairs : iterable of (str, str, float)
        As from :func:`read_word_pairs`. The words are lower-cased.

    Returns
    -------
    dict
        ``spearman``, over the pairs whose words are both known, and ``coverage``, their share.
    """
    lowered = [(first.lower(), second.lower(), score) for first, second, score in pairs]
    known = [pair for pair in lowered if pair[0] in wv.key_to_index and pair[1] in wv.key_to_index]
    if len(known) < 2:
        raise ValueError(
            f"the model knows {len(known)} of {len(lowered)} pairs; it needs 2 or more"
        )
    cosines = [wv.similarity(first, second) for first, second, _ in known]
    if len({score for _, _, score in known}) == 1 or len(set(cosines)) == 1:
        raise ValueError(
            "the pairs cannot be ranked: their scores, or their cosines, are all equal"
        )
    correlation = spearmanr(cosines, [score for _, _, score in known])[0]
    return {"spearman": float(correlation), "coverage": len(known) / len(lowered)}
