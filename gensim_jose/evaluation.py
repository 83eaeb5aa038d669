"""The three evaluations of the JoSE paper: clustering, classification and word similarity."""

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


def _normalise_and_check(
    vectors: ArrayLike, labels: ArrayLike
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the vectors with length 1, and the labels as an array, after checking the labels."""
    with extras.needs("sklearn"):
        from sklearn.preprocessing import normalize
    directions, classes = normalize(vectors), np.asarray(labels)
    if classes.shape != (len(directions),):
        raise ValueError(f"there are {len(directions)} vectors but {classes.size} labels")
    if not 2 <= len(np.unique(classes)) < len(classes):
        raise ValueError(
            "the labels must name at least two classes, and some class must have two documents"
        )
    return directions, classes


def _mean_scores(runs: list[dict[str, float]]) -> dict[str, float]:
    if not runs:
        raise ValueError("runs must be at least 1")
    return {name: float(np.mean([run[name] for run in runs])) for name in runs[0]}


def clustering(
    vectors: ArrayLike, labels: ArrayLike, *, runs: int = 10, spherical: bool = False
) -> dict[str, float]:
    """Cluster the normalised vectors with k-means, and compare the clusters with the true classes.

    There are as many clusters as classes.

    Parameters
    ----------
    vectors : array-like of shape (n_documents, n_dimensions)
        The document vectors.
    labels : array-like of shape (n_documents,)
        The true class of each document.
    runs : int
        The number of k-means runs to average the scores over. Each has its own seed and one start.
    spherical : bool
        Whether to use spherical k-means instead of ordinary k-means.

    Returns
    -------
    dict
        ``mi`` (mutual information), ``nmi`` (normalised mutual information), ``ari`` (adjusted Rand
        index) and ``purity``.
    """
    directions, classes = _normalise_and_check(vectors, labels)
    from sklearn import metrics
    from sklearn.cluster import KMeans

    estimator = KMeans
    if spherical:
        from gensim_jose.cluster import SphericalKMeans as estimator  # type: ignore[no-redef]

    def run(seed: int) -> dict[str, float]:
        k_means = estimator(len(np.unique(classes)), n_init=1, random_state=seed)
        predicted = k_means.fit(directions).labels_
        table = metrics.cluster.contingency_matrix(classes, predicted)
        return {
            "mi": metrics.mutual_info_score(classes, predicted),
            "nmi": metrics.normalized_mutual_info_score(classes, predicted),
            "ari": metrics.adjusted_rand_score(classes, predicted),
            "purity": table.max(axis=0).sum() / len(classes),
        }

    return _mean_scores([run(seed) for seed in range(runs)])


def classification(
    vectors: ArrayLike, labels: ArrayLike, is_train: ArrayLike | None = None, *, runs: int = 10
) -> dict[str, float]:
    """Classify each test document by its 3 nearest training documents.

    Parameters
    ----------
    vectors : array-like of shape (n_documents, n_dimensions)
        The document vectors.
    labels : array-like of shape (n_documents,)
        The true class of each document.
    is_train : array-like of bool, optional
        The split: True for training documents, False for test documents.
    runs : int
        Without `is_train`, the scores are means over this many random 80/20 splits.

    Returns
    -------
    dict
        ``macro_f1`` and ``micro_f1``.
    """
    directions, classes = _normalise_and_check(vectors, labels)
    from sklearn.metrics import f1_score
    from sklearn.model_selection import ShuffleSplit
    from sklearn.neighbors import KNeighborsClassifier

    if is_train is None:
        splits = ShuffleSplit(runs, test_size=0.2, random_state=0).split(directions)
    else:
        mask = np.asarray(is_train)
        if mask.dtype != bool or mask.shape != classes.shape or mask.all() or mask.sum() < 3:
            raise ValueError(
                "is_train must have one bool for each vector, with at least 3 True and 1 False"
            )
        splits = [(mask, ~mask)]

    def run(train: NDArray[Any], test: NDArray[Any]) -> dict[str, float]:
        neighbours = KNeighborsClassifier(3).fit(directions[train], classes[train])
        predicted = neighbours.predict(directions[test])
        return {
            f"{kind}_f1": f1_score(classes[test], predicted, average=kind)
            for kind in ("macro", "micro")
        }

    return _mean_scores([run(*split) for split in splits])


def read_word_pairs(path: Location, encoding: str | None = None) -> list[tuple[str, str, float]]:
    """Read a word similarity data set, such as WordSim353, MEN or SimLex-999, as it is published.

    Parameters
    ----------
    path : str or os.PathLike
        A file in which each line starts with two words. The first number after them is the score.
        Fields are separated by tabs, semicolons, commas or spaces. Header lines and ``#`` comments
        are skipped.
    encoding : str, optional
        The file's encoding. The default is UTF-8, unless a byte-order mark says otherwise.

    Returns
    -------
    list of (str, str, float)
        The two words and the score of each pair.
    """
    pairs: list[tuple[str, str, float]] = []
    n_header_lines = 0
    for line_number, line in enumerate(text_lines(path, encoding), 1):
        if not line.strip('\r\n\t ,;"') or line.startswith("#"):
            continue
        delimiter = next((mark for mark in "\t;," if mark in line.strip()), " ")
        row = next(csv.reader([line.strip()], delimiter=delimiter, skipinitialspace=True))
        score = next((value for value in map(_parse_score, row[2:]) if value is not None), None)
        if score is not None and row[0].strip() and row[1].strip():
            pairs.append((row[0].strip(), row[1].strip(), score))
        elif not pairs:
            n_header_lines += 1
        else:
            name = display_name(path)
            raise ValueError(f"{name}, line {line_number}: expected two words and a score")
    if not pairs:
        raise ValueError(f"{display_name(path)} has no line of two words and a score")
    if n_header_lines > 1:
        logger.warning(
            "skipped the first %i lines of %s as a header", n_header_lines, display_name(path)
        )
    return pairs


def _parse_score(cell: str) -> float | None:
    """Return a cell as a finite number, allowing a decimal comma, or else None."""
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def word_similarity(wv: KeyedVectors, pairs: Iterable[tuple[str, str, float]]) -> dict[str, float]:
    """Correlate the cosine similarities of word pairs with the scores that people gave them.

    Parameters
    ----------
    wv : KeyedVectors
        The word vectors.
    pairs : iterable of (str, str, float)
        Two words and a score, as from :func:`read_word_pairs`. The words are converted to lower
        case.

    Returns
    -------
    dict
        ``spearman``, the rank correlation over the pairs whose words are both known, and
        ``coverage``, the share of all pairs that those are.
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
