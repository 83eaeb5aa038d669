"""Topics from labelled documents: a classifier makes a guess, and the neighbours then vote."""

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
from gensim_jose.topics.members import Members
from gensim_jose.topics.samples import LARGE_SAMPLE, SMALL_SAMPLE
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import NONE

logger = logging.getLogger(__name__)

LOGISTIC_C = 30
# In each round of the vote, a document keeps this much of the classifier's guess.
OWN_WEIGHT = 0.2
# This many typical documents serve as examples where a group has none.
STAND_INS = 10
# To find what no example covers, the documents are cut into this many clusters, plus two a name.
EXTRA_CLUSTERS = 12


def cleaned(examples: Mapping[Hashable, object], model: JoSE) -> list[tuple[Hashable, str]]:
    """Return each tag with its name as text, which is empty if it has none."""
    if not hasattr(examples, "items"):
        raise TypeError("examples must be a dict or a Series, from documents' tags to names")
    if hasattr(examples, "iloc") and model.has_other_index and len(model.dv.key_to_index) == 0:
        raise ValueError(
            "the model tags its texts by position, and their index was something else, so this "
            "Series may name other rows. Train after reset_index(), or with TableCorpus(id=); or "
            "give a dict from positions to names."
        )
    return [(tag, as_text(name).strip()) for tag, name in examples.items()]


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _same_spelling(named: list[tuple[Hashable, str]]) -> list[tuple[Hashable, str]]:
    """Names that differ only in case or encoding are one, in its commonest spelling."""
    chosen: dict[str, str] = {}
    spellings = {
        name: chosen.setdefault(folded(name), name)
        for name, _ in Counter(name for _, name in named).most_common()
    }
    for name, usual in spellings.items():
        if name != usual:
            logger.warning("the name %r is taken for %r", name, usual)
    return [(tag, spellings[name]) for tag, name in named]


def read(named: list[tuple[Hashable, str]], documents: Members) -> tuple[list[str], Indices]:
    """Return the names, and for each of ``documents.rows`` the index of its name or NONE."""
    named = _same_spelling([(tag, name) for tag, name in named if name])
    names = list(dict.fromkeys(name for _, name in named))
    store, classes = documents.store, np.full(len(documents.store), NONE)
    for tag, name in named:
        if (row := store.row_of(tag)) < 0 or not store.is_text[row]:
            raise KeyError(
                f"no document has the tag {tag!r}. Give examples as {{tag: name}}, where tags look "
                f"like {store.tags_at(documents.rows[:3])}."
            )
        if classes[row] not in (NONE, names.index(name)):
            raise ValueError(f"{tag!r} is an example of both {names[classes[row]]!r} and {name!r}")
        classes[row] = names.index(name)
    if wordless := np.count_nonzero((classes != NONE) & store.is_wordless):
        logger.warning("%i of the examples have no known word, and were left out", wordless)
    classes = classes[documents.rows]
    places = np.flatnonzero(classes != NONE)
    of_texts = np.full(len(classes), NONE)
    of_texts[documents.originals[places]] = classes[places]
    for place in places[of_texts[documents.originals[places]] != classes[places]]:
        pair = names[classes[place]], names[of_texts[documents.originals[place]]]
        raise ValueError(
            f"the text of {store.index_to_key[documents.rows[place]]!r} is an example of both "
            f"{pair[0]!r} and {pair[1]!r}; give equal texts one name"
        )
    if lacking := [name for number, name in enumerate(names) if number not in classes]:
        raise ValueError(f"no example of {lacking[0]!r} has a word that the model knows; add one")
    return names, classes


def typical(documents: Members, places: Indices) -> Indices:
    """Return a few of these places, spread over the half that is nearest to their centre."""
    rows = documents.rows[places]
    (centre,) = tree.sums_by_group(documents.vectors, rows, np.zeros_like(rows), 1)
    _, fits = tree.place([tree.Node(centre.astype(np.float32))], documents.vectors, rows)
    inner = places[np.argsort(-fits, kind="stable")[: max(len(places) // 2, 1)]]
    return inner[:: -(-len(inner) // STAND_INS)]


def _uncovered(documents: Members, classes: Indices, count: int) -> list[Indices]:
    """Return stand-ins for each cluster that holds no example, where chance would give it some."""
    random = np.random.default_rng(0)
    places = np.union1d(
        random.permutation(np.flatnonzero(documents.is_original))[:LARGE_SAMPLE],
        np.flatnonzero(classes != NONE),
    )
    vectors, rows = documents.vectors, documents.rows[places]
    number = max(min(EXTRA_CLUSTERS + 2 * count, len(places) // STAND_INS), 1)
    nodes = [tree.Node(each) for each in clustering.find_centres(vectors, rows, number, random)]
    clusters, _ = tree.place(nodes, vectors, rows)
    is_example = classes[places] != NONE
    # A class may fill a cluster and have no example in it. Its centre then lies near that one's.
    centres = tree.sums_by_group(vectors, rows[is_example], classes[places][is_example], count)
    nearest, _ = tree.place(nodes, centres.astype(np.float32), np.arange(count))
    empty = np.setdiff1d(clusters, np.append(clusters[is_example], nearest))
    return [typical(documents, places[clusters == cluster]) for cluster in empty]


def classify(
    documents: Members, given: Indices, count: int, allows_none: bool
) -> tuple[Indices, Floats]:
    """Return a class and a confidence for each of ``documents.rows``, from those `given` one."""
    classes = np.full(len(given), NONE)
    classes[documents.originals[given != NONE]] = given[given != NONE]
    places = np.flatnonzero(documents.is_original)
    sure = np.flatnonzero(classes[places] != NONE)
    others = _uncovered(documents, classes, count) if allows_none else []
    for number, stand_ins in enumerate(others, count):
        classes[stand_ins] = number
    known, columns = np.unique(classes[classes != NONE], return_inverse=True)
    if len(known) == 1:
        return np.full(len(given), known[0]), np.ones(len(given), np.float32)
    classifier = LogisticRegression(C=LOGISTIC_C, max_iter=300)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")  # one example a name
        classifier.fit(documents.vectors[documents.rows[classes != NONE]], columns)

    def guess(some: Indices) -> Floats:
        shares = classifier.predict_proba(documents.vectors[documents.rows[places[some]]])
        own = classes[places[some]]
        shares[own != NONE] = voting.one_hot(np.searchsorted(known, own[own != NONE]), len(known))
        return np.asarray(shares, np.float32)

    winners, confidences = voting.vote(
        documents.vectors, documents.rows[places], guess, OWN_WEIGHT, sure
    )
    own = np.searchsorted(places, documents.originals)
    return np.where(known < count, known, NONE)[winners][own], confidences[own]


def worth_labelling(documents: Members, state: State, count: int) -> Indices:
    """Return doubtful rows that differ from each other. Of equally sure rows, the least typical."""
    rows = documents.rows[documents.is_original]
    if np.isnan(state.confidences[rows]).all():
        raise ValueError("these topics have no confidences; fit them again first")
    is_labelled = np.isin(
        documents.originals, documents.originals[state.is_example[documents.rows]]
    )
    rows = documents.rows[documents.is_original & ~is_labelled]
    fits = placing.fits_of(state, documents.vectors, state.leaves)
    rows = rows[np.lexsort((fits[rows], state.confidences[rows]))]
    rows = rows[: max(min(len(rows) // 3, SMALL_SAMPLE), count)]
    if len(rows) <= count:
        return rows
    vectors = documents.vectors[rows]
    centres = clustering.fit_k_means(vectors, SphericalKMeans(count, n_init=1, random_state=0))
    cosines = centres @ vectors.T
    chosen = []
    for to_centre in cosines:
        chosen.append(int(to_centre.argmax()))
        cosines[:, chosen[-1]] = -np.inf
    return rows.take(np.array(sorted(chosen)))
