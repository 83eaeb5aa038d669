"""Classifying documents into topics that the user defines with labelled examples.

A logistic regression is trained on the examples. Its probabilities are then smoothed by the vote of
each document's neighbours (see ``voting``). A *class* is an index into the list of names.
"""

from __future__ import annotations

import logging
import unicodedata
import warnings
from collections import Counter
from collections.abc import Hashable, Mapping

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from gensim_jose.cluster import SphericalKMeans
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.plugin.interface import JoSE
from gensim_jose.topics import clustering, placing, tree, voting
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.samples import LARGE_SAMPLE, SMALL_SAMPLE
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

logger = logging.getLogger(__name__)

LOGISTIC_C = 30  # the inverse of the strength of regularisation
# The weight of the classifier's probabilities in each round of the vote.
CLASSIFIER_WEIGHT = 0.2
# Up to this many typical documents serve as the examples of a group that has none.
N_PSEUDO_EXAMPLES = 10
# To find the documents that no example covers, all documents are divided into this many clusters,
# plus two for each name.
EXTRA_CLUSTERS = 12


def named_tags_of(examples: Mapping[Hashable, object], model: JoSE) -> list[tuple[Hashable, str]]:
    """Return the user's examples as (tag, name) pairs. A missing name becomes an empty string."""
    if not hasattr(examples, "items"):
        raise TypeError("examples must be a dict or a Series, from document tags to names")
    if hasattr(examples, "iloc") and model.has_other_index and len(model.dv.key_to_index) == 0:
        raise ValueError(
            "the model's documents are tagged by position, but the texts that it was trained on "
            "had a different index, so this Series may refer to the wrong rows. Train after "
            "reset_index() or with TableCorpus(id=), or give a dict from positions to names."
        )
    return [(tag, as_text(name).strip()) for tag, name in examples.items()]


def folded(name: str) -> str:
    """Return a name in a form that ignores case and differences of Unicode normalisation."""
    return unicodedata.normalize("NFKC", name).casefold()


def _unify_spellings(named_tags: list[tuple[Hashable, str]]) -> list[tuple[Hashable, str]]:
    """Replace names that are equal once ``folded`` with their commonest spelling."""
    commonest: dict[str, str] = {}
    spellings = {
        name: commonest.setdefault(folded(name), name)
        for name, _ in Counter(name for _, name in named_tags).most_common()
    }
    for name, spelling in spellings.items():
        if name != spelling:
            logger.warning("treating the name %r as another spelling of %r", name, spelling)
    return [(tag, spellings[name]) for tag, name in named_tags]


def encode_names(
    named_tags: list[tuple[Hashable, str]], documents: DocumentSnapshot
) -> tuple[list[str], Indices]:
    """Check the examples, and turn their names into classes.

    Returns the list of names, and the class of each of ``documents.rows``, which is NONE for a
    document that is not an example. An example with an empty name is ignored.
    """
    named_tags = _unify_spellings([(tag, name) for tag, name in named_tags if name])
    names = list(dict.fromkeys(name for _, name in named_tags))
    store, classes = documents.store, np.full(len(documents.store), NONE, np.int64)
    for tag, name in named_tags:
        if (row := store.row_of(tag)) < 0 or not store.is_document[row]:
            raise KeyError(
                f"no document has the tag {tag!r}. Give examples as {{tag: name}}, where tags look "
                f"like {store.tags_at(documents.rows[:3])}."
            )
        if classes[row] not in (NONE, names.index(name)):
            raise ValueError(f"{tag!r} is an example of both {names[classes[row]]!r} and {name!r}")
        classes[row] = names.index(name)
    if n_wordless := np.count_nonzero((classes != NONE) & store.is_wordless):
        logger.warning("%i of the examples have no known word, and were left out", n_wordless)
    classes = classes[documents.rows]
    positions = np.flatnonzero(classes != NONE)
    # Equal texts always share a topic, so they must not be examples of different names.
    class_of_text = np.full(len(classes), NONE, np.int64)
    class_of_text[documents.originals[positions]] = classes[positions]
    conflicts = positions[class_of_text[documents.originals[positions]] != classes[positions]]
    if len(conflicts):
        position = conflicts[0]
        pair = names[classes[position]], names[class_of_text[documents.originals[position]]]
        raise ValueError(
            f"the text of {store.index_to_key[documents.rows[position]]!r} is an example of both "
            f"{pair[0]!r} and {pair[1]!r}; give equal texts one name"
        )
    if unusable_names := [name for number, name in enumerate(names) if number not in classes]:
        raise ValueError(
            f"no example of {unusable_names[0]!r} has a word that the model knows; add an example "
            "that has such a word"
        )
    return names, classes


def pseudo_examples(documents: DocumentSnapshot, positions: Indices) -> Indices:
    """Choose a few typical documents from `positions`, to serve as examples of that group.

    They are spread evenly over the half of the group that is nearest to its centroid.
    """
    rows = documents.rows[positions]
    (total,) = tree.sums_by_group(documents.vectors, rows, np.zeros_like(rows), 1)
    _, scores = tree.nearest_leaves([tree.Node(total.astype(np.float32))], documents.vectors, rows)
    nearest_half = positions[np.argsort(-scores, kind="stable")[: max(len(positions) // 2, 1)]]
    step = -(-len(nearest_half) // N_PSEUDO_EXAMPLES)  # rounded up
    return nearest_half[::step]


def _uncovered_clusters(
    documents: DocumentSnapshot, classes: Indices, n_classes: int
) -> list[Indices]:
    """Cluster the documents, and return pseudo-examples for each cluster that has no example."""
    random = np.random.default_rng(0)
    positions = np.union1d(
        random.permutation(np.flatnonzero(documents.is_original))[:LARGE_SAMPLE],
        np.flatnonzero(classes != NONE),
    )
    vectors, rows = documents.vectors, documents.rows[positions]
    n_clusters = max(min(EXTRA_CLUSTERS + 2 * n_classes, len(positions) // N_PSEUDO_EXAMPLES), 1)
    nodes = [
        tree.Node(centroid)
        for centroid in clustering.find_centroids(vectors, rows, n_clusters, random)
    ]
    clusters, _ = tree.nearest_leaves(nodes, vectors, rows)
    is_example = classes[positions] != NONE
    # A cluster may belong to a class without containing any of its examples. So the cluster that is
    # nearest to the centroid of a class's examples counts as covered too.
    class_sums = tree.sums_by_group(
        vectors, rows[is_example], classes[positions][is_example], n_classes
    )
    nearest_clusters, _ = tree.nearest_leaves(
        nodes, class_sums.astype(np.float32), np.arange(n_classes)
    )
    uncovered = np.setdiff1d(clusters, np.append(clusters[is_example], nearest_clusters))
    return [pseudo_examples(documents, positions[clusters == cluster]) for cluster in uncovered]


def classify(
    documents: DocumentSnapshot, example_classes: Indices, n_classes: int, allows_none: bool
) -> tuple[Indices, Floats]:
    """Return a class and a confidence for each of ``documents.rows``.

    `example_classes` is NONE for the documents that are not examples. With `allows_none`, each
    cluster without examples competes as an extra class, and the documents that it wins get NONE.
    """
    # Only the first document with each text takes part, so it takes the class of its duplicates.
    classes = np.full(len(example_classes), NONE, np.int64)
    is_example = example_classes != NONE
    classes[documents.originals[is_example]] = example_classes[is_example]
    positions = np.flatnonzero(documents.is_original)
    fixed = np.flatnonzero(classes[positions] != NONE)
    uncovered = _uncovered_clusters(documents, classes, n_classes) if allows_none else []
    for extra_class, cluster_examples in enumerate(uncovered, n_classes):
        classes[cluster_examples] = extra_class
    used_classes, targets = np.unique(classes[classes != NONE], return_inverse=True)
    if len(used_classes) == 1:
        return np.full(len(classes), used_classes[0]), np.ones(len(classes), np.float32)
    classifier = LogisticRegression(C=LOGISTIC_C, max_iter=300)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn warns if most classes have a single example, which is allowed here.
        warnings.filterwarnings("ignore", "The number of unique classes")
        classifier.fit(documents.vectors[documents.rows[classes != NONE]], targets)

    def initial_probabilities(batch: Indices) -> Floats:
        """Return the classifier's probabilities, or certainty for the training documents."""
        vectors = documents.vectors[documents.rows[positions[batch]]]
        probabilities = classifier.predict_proba(vectors)
        labels = classes[positions[batch]]
        columns = np.searchsorted(used_classes, labels[labels != NONE])
        probabilities[labels != NONE] = voting.one_hot(columns, len(used_classes))
        return np.asarray(probabilities, np.float32)

    rows = documents.rows[positions]
    winners, confidences = voting.vote(
        documents.vectors, rows, initial_probabilities, CLASSIFIER_WEIGHT, fixed
    )
    winning_classes = np.where(used_classes < n_classes, used_classes, NONE)[winners]
    originals = np.searchsorted(positions, documents.originals)
    return winning_classes[originals], confidences[originals]


def rows_to_label(documents: DocumentSnapshot, state: State, count: int) -> Indices:
    """Return up to `count` unlabelled rows that have a low confidence and differ from each other.

    The least confident documents are clustered, and the one nearest to each centroid is chosen. The
    result is ordered by confidence, and then by similarity to the topic's centroid.
    """
    rows = documents.rows[documents.is_original]
    if np.isnan(state.confidences[rows]).all():
        raise ValueError("these topics have no confidences; fit them again first")
    is_labelled = np.isin(
        documents.originals, documents.originals[state.is_example[documents.rows]]
    )
    rows = documents.rows[documents.is_original & ~is_labelled]
    similarities = placing.centroid_similarities(state, documents.vectors, state.leaves)
    rows = rows[np.lexsort((similarities[rows], state.confidences[rows]))]
    rows = rows[: max(min(len(rows) // 3, SMALL_SAMPLE), count)]
    if len(rows) <= count:
        return rows
    vectors = documents.vectors[rows]
    centroids = clustering.fit_k_means(vectors, SphericalKMeans(count, n_init=1, random_state=0))
    cosines = centroids @ vectors.T
    chosen = []
    for to_centroid in cosines:
        chosen.append(int(to_centroid.argmax()))
        cosines[:, chosen[-1]] = -np.inf  # so that no document is chosen twice
    return rows.take(np.array(sorted(chosen)))
