"""What ``add`` has to say of the new rows: new words, words that rose, and new subjects."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from gensim_jose import subjects
from gensim_jose.cli import models
from gensim_jose.core.batch import Batch, Indices, Numbers
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.jose import JoSE
from gensim_jose.model import novelty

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


def report(
    model: JoSE, corpus: LoadedCorpus, added: Indices, rows: Indices, old_words: int
) -> dict[str, Any]:
    """`added` are the new documents' places in the corpus, and `rows` theirs in the model."""
    store, words, totals = model.dv.snapshot(), model.wv.index_to_key, model.embedding.word_counts()
    texts = corpus.texts_of(added)
    tokens = look_up(model.wv.key_to_index, corpus.words).take(texts.tokens)
    holds = novelty.incidence(Batch.untagged(tokens, texts.offsets), len(totals))
    counts = np.bincount(tokens[tokens >= 0], minlength=len(totals)).astype(np.float64)
    documents = np.ravel(holds.sum(axis=0)).astype(np.float64)
    expected = novelty.expected_documents(totals, counts, documents)
    new_words = old_words + np.argsort(-documents[old_words:], kind="stable")
    evidence = _evidence(documents, expected)[:old_words]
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
                models.described(model, tag) for tag in store.tags_at(members[:_EXAMPLES])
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
        "new_subjects": list(
            map(described, subjects.find(store, np.flatnonzero(is_old), new_rows))
        ),
    }


def lines(news: dict[str, Any]) -> Iterator[str]:
    if words := news["new_words"]:
        yield f"learned {len(words):,} new words: " + " ".join(map(str, words[:_WORDS]))
    if rising := news["rising_words"]:
        each = "{word} ({documents} documents, {expected:.0f} expected)"
        yield "rose most: " + ", ".join(each.format(**word) for word in rising[:5])
    for subject in news["new_subjects"]:
        yield f"a new subject in {subject['size']:,} documents: " + " ".join(
            map(str, subject["words"])
        )
        yield from (f"    {models.line_of(item, 88)}" for item in subject["documents"])
