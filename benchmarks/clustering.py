"""SphericalKMeans against scikit-learn and faiss, at equal iterations. Run nothing else."""

from __future__ import annotations

import statistics
import time
import tracemalloc

import common
import faiss
import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score

from gensim_jose import JoSE
from gensim_jose.cluster import SphericalKMeans

CLUSTERS = 20
ITERATIONS = 20


def with_estimator(kind: type, vectors: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    fitted = kind(CLUSTERS, n_init=1, max_iter=ITERATIONS, tol=0, random_state=seed).fit(vectors)
    return fitted.labels_, fitted.n_iter_


def with_faiss(vectors: np.ndarray, seed: int) -> tuple[np.ndarray, int]:
    fitted = faiss.Kmeans(
        vectors.shape[1], CLUSTERS, niter=ITERATIONS, spherical=True, seed=seed,
        max_points_per_centroid=len(vectors),  # otherwise it trains on a sample
    )  # fmt: skip
    fitted.train(vectors)
    return fitted.assign(vectors)[1], len(fitted.obj)


METHODS = {
    "SphericalKMeans": lambda *arguments: with_estimator(SphericalKMeans, *arguments),
    "scikit-learn KMeans": lambda *arguments: with_estimator(KMeans, *arguments),
    "faiss": with_faiss,
}


def compare(vectors: np.ndarray, labels: np.ndarray, seeds: int) -> None:
    runs: dict[str, list[tuple[float, float, int]]] = {name: [] for name in METHODS}
    for seed in range(seeds):
        for name, method in METHODS.items():
            time.sleep(0.2)  # the last method's threads go on spinning for a while
            start = time.perf_counter()
            found, iterations = method(vectors, seed)
            spent = time.perf_counter() - start
            runs[name].append((spent, normalized_mutual_info_score(labels, found), iterations))
    for name, method in METHODS.items():
        tracemalloc.start()
        method(vectors, 0)
        peak = (
            "not traced" if name == "faiss" else f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}"
        )
        tracemalloc.stop()
        spent, nmi, iterations = zip(*runs[name], strict=True)
        means = f"{statistics.mean(iterations):.1f}", f"{statistics.mean(nmi):.3f}"
        common.print_row(f"{len(vectors):,}", name, common.median_and_range(spent, 3), *means, peak)


def main() -> None:
    news = common.load(common.parser(__doc__).parse_args().data, "20news")
    common.print_machine()
    vectors = JoSE(news.documents).dv.vectors
    common.print_header(
        "Rows", "Method", "Seconds", "Iterations", "NMI", "Peak MB beyond the input"
    )
    compare(vectors, news.labels, 20)
    random = np.random.default_rng(0)
    rows = random.integers(len(vectors), size=1_000_000)
    million = vectors[rows] + 0.03 * random.standard_normal((len(rows), 100), np.float32)
    million /= np.linalg.norm(million, axis=1, keepdims=True)
    compare(million, news.labels[rows], 3)


if __name__ == "__main__":
    main()
