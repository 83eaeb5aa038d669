"""scikit-learn estimators that cluster vectors by their direction, ignoring their length."""

from gensim_jose.core import extras

with extras.needs("sklearn"):
    from gensim_jose.cluster.kmeans import SphericalKMeans
    from gensim_jose.cluster.mixture import VonMisesFisherMixture

__all__ = ["SphericalKMeans", "VonMisesFisherMixture"]
