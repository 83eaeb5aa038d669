"""What ``add`` has to say of the new rows: new words, words that rose, and new subjects."""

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
from gensim_jose.topics.members import Members
from gensim_jose.topics.state import State

_WORDS = 10
_EXAMPLES = 3
# A word has risen if chance would give that less than once in e to the power of this.
_LEAST_EVIDENCE = 8


def _evidence(found: Numbers, expected: Numbers) -> Numbers:
    """The log-likelihood ratio of a Poisson count that is above its expectation."""
    expected = expected + 0.5
    found = np.maximum(found, expected)
    ratio: Numbers = found * np.log(found / expected) - (found - expected)
    return ratio


def _subjects(model: JoSE, rows: Indices, topics: Sequence[State]) -> list[Indices]:
    """Return the subjects that the new `rows` take part in, and that the latest topics lack."""
    documents = Members.of(model)
    new = np.intersect1d(rows, documents.rows)
    if topics:
        found = subjects.since_fit(topics[-1], documents, new)
        return [members for members in found if np.isin(members, new).any()]
    if documents.store.is_inferred[new].any():
        return []
    return subjects.find(documents.store, np.setdiff1d(documents.rows, new), new)


def _telling_words(model: JoSE, texts: list[str]) -> list[Any]:
    """Return the words that these documents hold far more often than the others do."""
    known, totals = model.wv.key_to_index, model.embedding.word_counts()
    documents = [[w if w in known else None for w in model.tokenize(text)] for text in texts]
    tokens = look_up(known, list(itertools.chain.from_iterable(documents)))
    batch = Batch.untagged(tokens, offsets_of(list(map(len, documents))))
    inside = np.ravel(novelty.incidence(batch, len(totals)).sum(axis=0)).astype(np.float64)
    counts = np.bincount(tokens[tokens >= 0], minlength=len(totals)).astype(np.float64)
    scores = _evidence(inside, novelty.expected_documents(totals, counts, inside)) * (inside > 1)
    ranked = [model.wv.index_to_key[n] for n in np.argsort(-scores, kind="stable") if scores[n]]
    if model.tokenizer == "spaces":
        return ranked[:_WORDS]
    return [word for _, word in whole_words.whole_words(ranked, documents, _WORDS)]


def report(
    model: JoSE,
    corpus: LoadedCorpus,
    added: Indices,
    rows: Indices,
    is_new_word: Mask,
    topics: Sequence[State],
    texts_of: Callable[[Indices], list[str]],
    shows_texts: bool,
) -> dict[str, Any]:
    """`added` are the new documents' places in the corpus, and `rows` theirs in the model.

    `texts_of` gives what is at hand of some documents' texts.
    """
    store, words, totals = model.dv.snapshot(), model.wv.index_to_key, model.embedding.word_counts()
    texts = corpus.texts_of(added)
    tokens = look_up(model.wv.key_to_index, corpus.words).take(texts.tokens)
    holds = novelty.incidence(Batch.untagged(tokens, texts.offsets), len(totals))
    counts = np.bincount(tokens[tokens >= 0], minlength=len(totals)).astype(np.float64)
    documents = np.ravel(holds.sum(axis=0)).astype(np.float64)
    expected = novelty.expected_documents(totals, counts, documents)
    new_words = np.flatnonzero(is_new_word)
    new_words = new_words[np.argsort(-documents[new_words], kind="stable")]
    evidence = _evidence(documents, expected) * ~is_new_word
    rising = [
        n for n in np.argsort(-evidence, kind="stable")[:_WORDS] if evidence[n] > _LEAST_EVIDENCE
    ]

    def described(members: Indices) -> dict[str, Any]:
        its_texts = texts_of(members)
        previews = [preview_of(text) * shows_texts for text in its_texts[:_EXAMPLES]]
        return {
            "size": len(members),
            "words": _telling_words(model, its_texts),
            "ids": store.tags_at(members),
            "documents": [
                listing.listed(store.index_to_key[row], preview, store.kept_values(row))
                for row, preview in zip(members.tolist(), previews)
            ],
        }

    return {
        "new_words": [words[n] for n in new_words],
        "rising_words": [
            {"word": words[n], "documents": int(documents[n]), "expected": round(expected[n], 1)}
            for n in rising
        ],
        "new_subjects": list(map(described, _subjects(model, rows, topics))),
    }
