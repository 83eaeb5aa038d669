import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from gensim_jose.cluster import SphericalKMeans, VonMisesFisherMixture
from gensim_jose.cluster.von_mises_fisher import concentration_for, log_peak
from gensim_jose.core.compat import strict_zip

RANDOM_START = (
    "the check shuffles the rows, which changes a random start. scikit-learn's KMeans fails it "
    "too; test_weights_act_as_repeats checks the same from a fixed start."
)
NOT_A_CLASSIFIER = (
    "the check takes whatever has predict_proba for a classifier, and fails on its own line. "
    "test_the_mixture_takes_sparse_rows checks sparse input."
)
EXPECTED_FAILURES = {
    SphericalKMeans: {
        "check_sample_weight_equivalence_on_dense_data": RANDOM_START,
        "check_sample_weight_equivalence_on_sparse_data": RANDOM_START,
    },
    VonMisesFisherMixture: {
        "check_estimator_sparse_array": NOT_A_CLASSIFIER,
        "check_estimator_sparse_matrix": NOT_A_CLASSIFIER,
    },
}


@parametrize_with_checks(
    [SphericalKMeans(n_init=2), VonMisesFisherMixture()],
    expected_failed_checks=lambda each: EXPECTED_FAILURES[type(each)],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # for its tiny data
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def mixture(dimensions, concentrations, sizes):
    random = np.random.default_rng(0)
    means = normalize(random.normal(size=(len(sizes), dimensions)))
    parts = strict_zip(means, concentrations, sizes)
    rows = [stats.vonmises_fisher(*part[:2]).rvs(part[2], random_state=random) for part in parts]
    return np.vstack(rows), np.repeat(range(len(sizes)), sizes), means


@pytest.mark.parametrize("form", [np.float64, np.float32, sparse.csr_matrix])
def test_k_means_finds_directions_whatever_the_lengths(form):
    rows, labels, means = mixture(20, [100] * 4, [200, 100, 50, 50])
    stretched = form(rows * np.random.default_rng(1).lognormal(0, 3, (400, 1)))
    fitted = SphericalKMeans(4, random_state=0).fit(stretched)
    assert adjusted_rand_score(labels, fitted.labels_) == 1
    assert (fitted.cluster_centers_ @ means.T).max(axis=0).min() > 0.99
    assert_array_equal(fitted.predict(stretched), fitted.labels_)
    assert fitted.transform(stretched).min(axis=1).sum() == pytest.approx(fitted.inertia_, rel=1e-4)
    assert fitted.score(stretched) == pytest.approx(-fitted.inertia_, rel=1e-4)


def test_k_means_equals_the_plain_algorithm():
    rows = normalize(np.random.default_rng(0).normal(size=(500, 5)))
    centres = rows[:6]
    for _ in range(9):
        labels = (rows @ centres.T).argmax(axis=1)
        centres = normalize([rows[labels == label].sum(axis=0) for label in range(6)])
    assert_allclose(
        SphericalKMeans(6, init=rows[:6], max_iter=9, tol=0).fit(rows).cluster_centers_, centres
    )


def test_weights_act_as_repeats():
    random = np.random.default_rng(0)
    rows, weights = random.normal(size=(100, 4)), random.integers(0, 4, 100)
    weighted = SphericalKMeans(3, init=rows[:3]).fit(rows, sample_weight=weights)
    repeated = SphericalKMeans(3, init=rows[:3]).fit(rows.repeat(weights, axis=0))
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_)
    assert weighted.inertia_ == pytest.approx(repeated.inertia_)


def test_more_starts_find_less_inertia():
    rows = np.random.default_rng(0).normal(size=(300, 6))
    one, many = (SphericalKMeans(9, n_init=n, random_state=0).fit(rows).inertia_ for n in (1, 20))
    assert many < one


def test_an_empty_cluster_is_refilled_and_zero_rows_do_no_harm():
    rows, labels, _ = mixture(10, [200] * 3, [30] * 3)
    fitted = SphericalKMeans(3, init=rows[[0, 0, 40]]).fit(np.vstack([rows, np.zeros((5, 10))]))
    assert adjusted_rand_score(labels, fitted.labels_[:90]) == 1
    with pytest.warns(ConvergenceWarning, match="found 1 of 2"):
        same = SphericalKMeans(2).fit(np.ones((5, 3)))
    assert_allclose(np.linalg.norm(same.cluster_centers_, axis=1), 1)


@pytest.mark.parametrize("dimensions", [2, 3, 100])
@pytest.mark.parametrize("concentration", [5, 300, 1e5])
def test_one_component_agrees_with_scipy(dimensions, concentration):
    rows, _, _ = mixture(dimensions, [concentration], [300])
    fitted = VonMisesFisherMixture().fit(rows)
    mean, found = fitted.means_[0], fitted.concentrations_[0]
    assert_allclose(
        fitted.score_samples(rows), stats.vonmises_fisher(mean, found).logpdf(rows), atol=1e-6
    )
    assert_allclose(mean, stats.directional_stats(rows).mean_direction)
    mean_cosine = special.ive(dimensions / 2, found) / special.ive(dimensions / 2 - 1, found)
    assert mean_cosine == pytest.approx(np.mean(rows @ mean), rel=1e-9)


@pytest.mark.parametrize("concentration", [1e-3, 1, 100, 1e3, 1e5])
def test_the_density_integrates_to_1_in_1000_dimensions(concentration):
    angles, step = np.linspace(1e-9, np.pi - 1e-9, 100_001, retstep=True)
    ring = (
        np.log(2)
        + 999 / 2 * np.log(np.pi)
        - special.gammaln(999 / 2)
        + 998 * np.log(np.sin(angles))
    )
    mass = (
        np.exp(ring + log_peak(1000, concentration) + concentration * (np.cos(angles) - 1)) * step
    )
    assert mass.sum() == pytest.approx(1, rel=1e-6)
    assert concentration_for(1000, mass @ np.cos(angles) / mass.sum()) == pytest.approx(
        concentration, rel=1e-4
    )


@pytest.mark.parametrize(
    ("dimensions", "concentrations"),
    [(5, [8, 30, 100]), (1000, [1e3, 1e4, 1e5])],
    ids=["overlapping", "extreme"],
)
def test_a_known_mixture_is_recovered(dimensions, concentrations):
    sizes = np.array([500, 300, 200]) * (4 if dimensions == 5 else 1)
    rows, labels, means = mixture(dimensions, concentrations, sizes)
    rows = rows.astype(np.float32)
    fitted = VonMisesFisherMixture(3, n_init=2, tol=1e-5, random_state=0).fit(rows)
    order = fitted.concentrations_.argsort()
    assert_allclose(fitted.concentrations_[order], concentrations, rtol=0.1)
    assert_allclose(fitted.weights_[order], [0.5, 0.3, 0.2], atol=0.02)
    assert np.sum(fitted.means_[order] * means, axis=1).min() > 0.99
    assert_allclose(fitted.predict_proba(rows).sum(axis=1), 1)
    assert adjusted_rand_score(labels, fitted.predict(rows)) > 0.85
    drawn, components = fitted.sample(1000)
    assert_allclose(np.linalg.norm(drawn, axis=1), 1)
    assert adjusted_rand_score(components, fitted.predict(drawn)) > 0.85
    assert fitted.score(drawn) == pytest.approx(fitted.score(rows), rel=0.05, abs=0.2)


def test_the_mixture_takes_sparse_rows():
    rows, _, _ = mixture(10, [60] * 2, [50] * 2)
    dense, thin = (
        VonMisesFisherMixture(2, random_state=0).fit(each).predict_proba(each)
        for each in (rows, sparse.coo_array(rows))
    )
    assert_allclose(dense, thin)


def test_bic_finds_the_number_of_components():
    rows, _, _ = mixture(10, [60] * 3, [150] * 3)
    scores = [VonMisesFisherMixture(n, random_state=0).fit(rows).bic(rows) for n in range(1, 6)]
    assert np.argmin(scores) + 1 == 3
    padded = np.vstack([rows, np.zeros(10)])
    assert VonMisesFisherMixture(3, random_state=0).fit(padded).bic(padded) == pytest.approx(
        scores[2]
    )


def test_repeated_points_keep_the_mixture_finite():
    rows = np.eye(3)[[0, 0, 0, 1, 1]]
    assert np.isfinite(VonMisesFisherMixture(3, random_state=0).fit(rows).score_samples(rows)).all()
