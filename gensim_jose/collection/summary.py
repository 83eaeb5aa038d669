"""What ``add`` reports about the new documents: new words, rising words and new subjects."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gensim_jose.collection import listing
from gensim_jose.core.batch import Batch, Indices, Mask, Numbers, offsets_of
from gensim_jose.core.display import preview_of
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.plugin.interface import JoSE, novelty
from gensim_jose.topics import subjects, whole_words
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.state import State

# How many rising words are reported, and how many words and documents for each subject.
_MAX_WORDS = 10
_MAX_EXAMPLES = 3
# A word is rising if its log-likelihood ratio against its earlier rate exceeds this.
_MIN_LOG_LIKELIHOOD_RATIO = 8


def _log_likelihood_ratio(observed: Numbers, expected: Numbers) -> Numbers:
    """Return the log-likelihood ratio of each Poisson count, or 0 if it is not above `expected`."""
    expected = expected + 0.5  # Smoothing keeps the ratio finite where nothing is expected.
    observed = np.maximum(observed, expected)
    ratio: Numbers = observed * np.log(observed / expected) - (observed - expected)
    return ratio


def _document_frequencies(model: JoSE, batch: Batch) -> tuple[Numbers, Numbers]:
    """Return how many of the batch's documents contain each word, and how many were expected to.

    The batch's tokens are indices into the vocabulary, or -1. The expectation comes from the word's
    rate in the rest of the corpus.
    """
    totals = model.embedding.word_counts()
    observed = np.ravel(novelty.incidence(batch, len(totals)).sum(axis=0)).astype(np.float64)
    counts = np.bincount(batch.tokens[batch.tokens >= 0], minlength=len(totals)).astype(np.float64)
    return observed, novelty.expected_documents(totals, counts, observed)


def describe_words(
    model: JoSE, corpus: LoadedCorpus, new_positions: Indices, is_new_word: Mask
) -> dict[str, Any]:
    """Return ``new_words`` and ``rising_words`` for the documents at `new_positions` in `corpus`.

    `is_new_word` marks the words that the model has just learned. They are listed with those in the
    most documents first. Rising words are older words that are unusually common in these documents.
    """
    words, documents = model.wv.index_to_key, corpus.texts_of(new_positions)
    tokens = look_up(model.wv.key_to_index, corpus.words).take(documents.tokens)
    observed, expected = _document_frequencies(model, Batch.untagged(tokens, documents.offsets))
    new_words = np.flatnonzero(is_new_word)
    new_words = new_words[np.argsort(-observed[new_words], kind="stable")]
    scores = _log_likelihood_ratio(observed, expected) * ~is_new_word
    best = np.argsort(-scores, kind="stable")[:_MAX_WORDS]
    return {
        "new_words": [words[i] for i in new_words],
        "rising_words": [
            {"word": words[i], "documents": int(observed[i]), "expected": round(expected[i], 1)}
            for i in best
            if scores[i] > _MIN_LOG_LIKELIHOOD_RATIO
        ],
    }


def _find_new_subjects(
    model: JoSE, new_rows: Indices, topic_states: Sequence[State]
) -> list[Indices]:
    """Return the rows of each new subject that includes any of `new_rows`.

    If the collection has saved topics, a subject is new if the most recently saved topics do not
    cover it, so it may include documents that were added earlier. Otherwise a subject is new if no
    earlier documents resemble it.
    """
    documents = DocumentSnapshot.of(model)
    new_rows = np.intersect1d(new_rows, documents.rows)
    if topic_states:
        candidates = subjects.find_subjects_needing_topics(topic_states[-1], documents, new_rows)
        return [rows for rows in candidates if np.isin(rows, new_rows).any()]
    if documents.store.is_inferred[new_rows].any():
        return []
    return subjects.find(documents.store, np.setdiff1d(documents.rows, new_rows), new_rows)


def _distinctive_words(model: JoSE, texts: list[str]) -> list[Any]:
    """Return the words that most exceed their expected frequency in these texts."""
    vocabulary = model.wv.key_to_index
    documents = [
        [word if word in vocabulary else None for word in model.tokenize(text)] for text in texts
    ]
    tokens = look_up(vocabulary, list(itertools.chain.from_iterable(documents)))
    batch = Batch.untagged(tokens, offsets_of(list(map(len, documents))))
    observed, expected = _document_frequencies(model, batch)
    scores = _log_likelihood_ratio(observed, expected) * (observed > 1)
    ranked = [model.wv.index_to_key[i] for i in np.argsort(-scores, kind="stable") if scores[i]]
    if model.tokenizer == "spaces":
        return ranked[:_MAX_WORDS]
    # Other tokenizers split scripts without spaces into pairs of characters. Join those into words.
    return [word for _, word in whole_words.whole_words(ranked, documents, _MAX_WORDS)]


def describe_new_subjects(
    model: JoSE,
    new_rows: Indices,
    topic_states: Sequence[State],
    read_texts: Callable[[Indices], list[str]],
    shows_previews: bool,
) -> list[dict[str, Any]]:
    """Return the size, words, ids and a few example documents of each new subject.

    `topic_states` are the topic models that are saved in the database. `read_texts` returns the
    texts of some rows, with "" for any that is not available.
    """
    store, descriptions = model.dv.snapshot(), []
    for rows in _find_new_subjects(model, new_rows, topic_states):
        texts = read_texts(rows)
        previews = [preview_of(text) if shows_previews else "" for text in texts[:_MAX_EXAMPLES]]
        examples = [
            listing.describe_document(store.index_to_key[row], preview, store.kept_values(row))
            for row, preview in zip(rows.tolist(), previews)
        ]
        words, ids = _distinctive_words(model, texts), store.tags_at(rows)
        descriptions.append({"size": len(rows), "words": words, "ids": ids, "documents": examples})
    return descriptions
