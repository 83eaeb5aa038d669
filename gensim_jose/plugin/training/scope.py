"""What a run does to the pooling table, so that the documents that it leaves out stay findable.

Words always learn. Documents are pooled from the table, which is made again from the words only
if every trained document can be pooled again too. docs/guides/updating.md has the three cases.
"""

from __future__ import annotations

import logging
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Mask, Numbers
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.embedding import FIRST_SERIAL

logger = logging.getLogger(__name__)

# With 1, words learn too little from repeated passes over chunks. With 0, each part distorts what
# the earlier parts taught.
PART_POWER = 0.7


class Scope(NamedTuple):
    """What a run changes."""

    rows: Indices  # the corpus's documents, if the table stays or the corpus is kept
    word_counts: Numbers | None = None  # the corpus's, where they are known
    word_rates: Floats | None = None  # scale the words' learning rates
    new_words: Mask | None = None  # if the table stays: the words that get their rows in it
    keeps_corpus: bool = False  # the model holds on to it, to pool its documents again later
    pools_later: bool = False  # together with those of earlier runs, when they are next read

    @property
    def keeps_table(self) -> bool:
        return self.new_words is not None

    @property
    def new_counts(self) -> Numbers | None:
        """The corpus's count of each word that gets a row, and 0 for one whose row stays."""
        if self.word_counts is None or self.new_words is None:
            return None
        return self.word_counts * self.new_words


def _rates(model: BaseModel, word_counts: Numbers, new_words: Mask) -> Floats:
    """A word learns from this corpus as far as that holds its tokens."""
    shares = np.minimum(word_counts / model.embedding.word_counts(), 1)
    return np.where(new_words, 1, shares).astype(np.float32)


def with_rates_of_a_part(scope: Scope, kept_counts: Numbers) -> Scope:
    """Slow each word down by how much of its text so far lies in the other parts."""
    assert scope.word_counts is not None
    shares = scope.word_counts / np.maximum(kept_counts[: len(scope.word_counts)], 1)
    return scope._replace(word_rates=(np.minimum(shares, 1) ** PART_POWER).astype(np.float32))


def scope_of(model: BaseModel, rows: Indices, word_counts: Numbers | None, resumes: bool) -> Scope:
    embedding, dv = model.embedding, model.dv
    is_left_out = dv.is_text
    is_left_out[rows] = False
    awaits_training = bool((is_left_out & dv.is_wordless & (dv.word_counts > 0)).any())
    is_left_out &= ~dv.is_wordless
    if word_counts is None or not model.epoch_losses or not is_left_out.any():
        rates = None
        if embedding.is_updated and not len(rows) and word_counts is not None:  # of words alone
            rates = _rates(model, word_counts, (embedding.first_serials() == 0) & (word_counts > 0))
        if awaits_training and len(rows):
            return Scope(rows, word_counts, rates, keeps_corpus=True)
        return Scope(np.empty(0, np.int64), word_counts, rates)
    if model.kept_corpus and model.kept_corpus.holds(model, is_left_out):
        return Scope(rows, word_counts, keeps_corpus=True, pools_later=True)
    if resumes and not embedding.table:  # the run was remaking the table when it stopped
        return Scope(rows, word_counts)
    logger.info(
        "this corpus leaves out %i documents, so the space stays as it is. To let the documents "
        "follow the words, train on all of them.", np.count_nonzero(is_left_out),
    )  # fmt: skip
    # A word's row may change as long as no document that is left out was pooled from it.
    serials = embedding.first_serials()
    new_words = ((serials == 0) | (serials > dv.serials[is_left_out].max())) & (word_counts > 0)
    return Scope(rows, word_counts, _rates(model, word_counts, new_words), new_words)


def note_trained_words(model: BaseModel, scope: Scope) -> None:
    """Call this before the run's first epoch."""
    embedding, dv, attributes = model.embedding, model.dv, model.wv.expandos
    serials = embedding.first_serials(is_trained=bool(model.epoch_losses))
    if scope.new_words is not None:
        serials[scope.new_words] = dv.serials[scope.rows].min(initial=dv.next_serial)
    elif scope.word_counts is not None and (scope.keeps_corpus or scope.word_rates is not None):
        serials = np.asarray((serials > 0) | (scope.word_counts > 0), np.int64)
    else:
        serials[:] = 1
    attributes.pop(FIRST_SERIAL, None)
    if (serials != 1).any():
        attributes[FIRST_SERIAL] = serials
