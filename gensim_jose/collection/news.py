"""What ``add`` has to say of the new rows: new words, words that rose, and new subjects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gensim_jose import subjects
from gensim_jose.collection import listing
from gensim_jose.core.batch import Batch, Indices, Mask, Numbers
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.jose import JoSE
from gensim_jose.model import novelty
from gensim_jose.topics.state import State
from gensim_jose.topics.tree import leaves_of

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


def _has_topic(members: Indices, topics: Sequence[State]) -> bool:
    """Whether most of these rows were placed in a topic that was made for a new subject."""
    return any(
        2 * np.count_nonzero(state.leaves[members] == number) > len(members)
        for state in topics
        for number, leaf in enumerate(leaves_of(state.roots))
        if leaf.is_subject
    )


def report(
    model: JoSE,
    corpus: LoadedCorpus,
    added: Indices,
    rows: Indices,
    is_new_word: Mask,
    topics: Sequence[State],
    preview: Callable[[int], str],
) -> dict[str, Any]:
    """`added` are the new documents' places in the corpus, and `rows` theirs in the model."""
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
        inside = np.ravel(holds[np.isin(rows, members)].sum(axis=0))
        telling = (
            _evidence(inside, expected * len(members) / len(rows)) * inside / documents.clip(1)
        )
        return {
            "size": len(members),
            "words": [words[n] for n in np.argsort(-telling, kind="stable")[:_WORDS] if telling[n]],
            "ids": store.tags_at(members),
            "documents": [
                listing.listed(store.index_to_key[row], preview(row), store.kept_values(row))
                for row in members[:_EXAMPLES].tolist()
            ],
        }

    is_old = store.is_text & ~store.is_wordless
    new_rows = np.sort(rows[is_old[rows]])
    is_old[rows] = False
    return {
        "new_words": [words[n] for n in new_words],
        "rising_words": [
            {"word": words[n], "documents": int(documents[n]), "expected": round(expected[n], 1)}
            for n in rising
        ],
        "new_subjects": [
            described(members)
            for members in subjects.find(store, np.flatnonzero(is_old), new_rows)
            if not _has_topic(members, topics)
        ],
    }
