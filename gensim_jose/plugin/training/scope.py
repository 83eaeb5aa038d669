"""Decides whether documents are pooled from the live word vectors or from a frozen copy.

Every run trains the word vectors. All document vectors must stay comparable, so the live word
vectors can be used only if every trained document can be pooled again from them. Otherwise the
documents are pooled from the frozen copy. That copy is called the *pooling table*.

There are three cases, which docs/guides/updating.md describes for users:

1. The corpus contains all trained documents. The live vectors are used.
2. The corpus is one part of the first training, and a ``KeptCorpus`` has the earlier parts. The
   live vectors are used, and all parts are pooled again when the vectors are next read.
3. The corpus leaves out trained documents, as in an update. Only this corpus's documents are
   pooled, from the frozen copy. That copy gains the new words, and its old words do not change.
"""

from __future__ import annotations

import logging
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask, Numbers
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.embedding import FIRST_SERIAL

logger = logging.getLogger(__name__)

# When a corpus is trained in parts, a word's learning rate is multiplied by the part's share of the
# word's count, raised to this power. With 1, words learn too little from repeated passes over the
# parts. With 0, each part distorts what was learned from the earlier parts.
PART_POWER = 0.7
# A word's ``FIRST_SERIAL`` is the lowest serial number of a document that may contain it. Two
# values are special.
_UNTRAINED = 0  # No document has used the word.
_FIRST_DOCUMENT = 1  # The lowest serial number, so any document may have used the word.


class RunScope(NamedTuple):
    """How much of the model a run covers, and so how it pools and how fast its words learn."""

    # The rows of ``dv`` that this run trains. It may be empty if the run covers all documents.
    rows: Indices
    word_counts: Numbers | None = None  # each word's count in this corpus, if known
    word_rates: Floats | None = None  # a multiplier of each word's learning rate
    new_words: Mask | None = None  # the words that get new rows in the table, if it is frozen
    stores_corpus: bool = False  # whether the corpus is stored in ``model.kept_corpus``
    pools_later: bool = False  # whether pooling is deferred until the vectors are next read

    @property
    def freezes_table(self) -> bool:
        return self.new_words is not None

    @property
    def new_counts(self) -> Numbers | None:
        """New words' counts in this corpus, and 0 for old words. None without `freezes_table`."""
        if self.word_counts is None or self.new_words is None:
            return None
        return self.word_counts * self.new_words


def _rates_for_update(model: BaseModel, word_counts: Numbers, new_words: Mask) -> Floats:
    """Return a multiplier of each word's learning rate.

    For an old word, this is its count in this corpus divided by its total count, so that a small
    update does not distort common words. For a new word it is 1.
    """
    shares = np.minimum(word_counts / model.embedding.word_counts(), 1)
    return np.where(new_words, 1, shares).astype(np.float32)


def with_part_rates(scope: RunScope, kept_counts: Numbers) -> RunScope:
    """Set the word rates for one part of a corpus. `kept_counts` covers all parts so far."""
    assert scope.word_counts is not None
    shares = scope.word_counts / np.maximum(kept_counts[: len(scope.word_counts)], 1)
    return scope._replace(word_rates=(np.minimum(shares, 1) ** PART_POWER).astype(np.float32))


def choose_scope(
    model: BaseModel, rows: Indices, word_counts: Numbers | None, is_resuming: bool
) -> RunScope:
    """Choose the scope of a run. `rows` and `word_counts` come from the feed's ``survey``."""
    embedding, dv = model.embedding, model.dv
    is_left_out = dv.is_document.copy()
    is_left_out[rows] = False
    # A document that has tokens but no vector yet may come in a later part.
    has_untrained_documents = bool((is_left_out & dv.is_wordless & (dv.word_counts > 0)).any())
    is_left_out &= ~dv.is_wordless
    if word_counts is None or not model.epoch_losses or not is_left_out.any():
        rates = None
        # If the vocabulary was extended, and no document of the corpus has a row in ``dv``, then
        # only words are trained, at the learning rates of an update.
        if embedding.is_updated and not len(rows) and word_counts is not None:
            is_untrained = (embedding.first_serials() == _UNTRAINED) & (word_counts > 0)
            rates = _rates_for_update(model, word_counts, is_untrained)
        if has_untrained_documents and len(rows):
            return RunScope(rows, word_counts, rates, stores_corpus=True)
        return RunScope(np.empty(0, np.int64), word_counts, rates)
    if model.kept_corpus and model.kept_corpus.contains(model, is_left_out):
        return RunScope(rows, word_counts, stores_corpus=True, pools_later=True)
    # If the interrupted run was already using the live word vectors, continue with them.
    if is_resuming and not embedding.table:
        return RunScope(rows, word_counts)
    logger.info(
        "this corpus leaves out %i of the model's documents, so model.space stays the same. To "
        "recompute the document vectors from the updated words, train on all documents.",
        np.count_nonzero(is_left_out),
    )
    # Keep a word's frozen vector if any document outside this corpus may contain the word.
    # Documents get serial numbers in the order in which they are added, so a word that was first
    # used after the newest left-out document is in none of the left-out documents.
    first_serials = embedding.first_serials()
    is_unused = (first_serials == _UNTRAINED) | (first_serials > dv.serials[is_left_out].max())
    new_words = is_unused & (word_counts > 0)
    return RunScope(rows, word_counts, _rates_for_update(model, word_counts, new_words), new_words)


def record_trained_words(model: BaseModel, scope: RunScope) -> None:
    """Update the words' ``FIRST_SERIAL`` attribute. Call this before the run's first epoch."""
    embedding, dv, attributes = model.embedding, model.dv, model.wv.expandos
    serials = embedding.first_serials(is_trained=bool(model.epoch_losses))
    if scope.new_words is not None:
        serials[scope.new_words] = dv.serials[scope.rows].min(initial=dv.next_serial)
    elif scope.word_counts is not None and (scope.stores_corpus or scope.word_rates is not None):
        is_trained = (serials != _UNTRAINED) | (scope.word_counts > 0)
        serials = np.where(is_trained, _FIRST_DOCUMENT, _UNTRAINED).astype(np.int64)
    else:
        serials[:] = _FIRST_DOCUMENT
    attributes.pop(FIRST_SERIAL, None)
    if (serials != _FIRST_DOCUMENT).any():
        attributes[FIRST_SERIAL] = serials
