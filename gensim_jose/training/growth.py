"""Which words a run may move, so that the documents that it leaves out can still be found.

A stored document is mostly the sum of its words, and the model holds no text to sum it again from.
So when a run leaves out documents that are finished, the words that they know stay where they are.
"""

from __future__ import annotations

import logging
from typing import NamedTuple

import numpy as np

from gensim_jose.core.batch import Floats, Indices, Numbers
from gensim_jose.model import novelty
from gensim_jose.model.base import BaseModel
from gensim_jose.model.settings import Settings
from gensim_jose.training.feed import AnyFeed

logger = logging.getLogger(__name__)

# A run on so large a share of the documents counts as a run on all.
NEARLY_ALL = 0.9
# A pass in chunks has ended when so large a share has had its turn.
_WHOLE_PASS = 0.99
# The first chunk of another pass is within this factor of the usual size.
_CHUNK_SPREAD = 1.5
# An update of the old and the new text together counts the old twice, and so has just over half.
_LARGE_UPDATE = 0.4


class Scope(NamedTuple):
    """What a run may change."""

    rows: Indices  # the corpus's documents
    word_rates: Floats | None = None  # for words and contexts alike; None leaves all free
    word_counts: Numbers | None = None  # the corpus's, if the earlier words are frozen

    @property
    def keeps_space(self) -> bool:
        return self.word_counts is not None

    @property
    def new_counts(self) -> Numbers | None:
        """The corpus's count of each word that may move, and 0 for a frozen one."""
        if self.word_counts is None or self.word_rates is None:
            return None
        return self.word_counts * self.word_rates


def _continues_in_chunks(model: BaseModel, rows: Indices) -> bool:
    """After one whole pass in chunks, a chunk that is due is taken for part of the next."""
    dv = model.dv
    if not dv.chunk_size or not len(rows) or dv.is_in_pass[rows].mean() > 0.5:
        return False
    is_usual_size = 1 / _CHUNK_SPREAD < len(rows) / dv.chunk_size < _CHUNK_SPREAD
    is_repeat = dv.last_chunk == (int(rows[0]), int(rows[-1]), len(rows))
    return not is_repeat and (bool(dv.is_in_pass.any()) or is_usual_size)


def scope_of(model: BaseModel, rows: Indices, word_counts: Numbers | None) -> Scope:
    """`word_counts` are the corpus's. They are needed only once the model has been trained."""
    embedding, dv = model.embedding, model.dv
    if word_counts is None:
        return Scope(rows)
    is_new = embedding.new_words()
    locks = np.ravel(model.wv.vectors_lockf)
    frees_all = len(locks) > 1 and locks.all()
    if not dv.is_finished.any():
        is_large = word_counts.sum() > _LARGE_UPDATE * embedding.word_counts().sum()
        if not embedding.is_updated or model.document_vectors or is_large or frees_all:
            return Scope(rows)
        # With no documents to keep, a word follows the new text as far as that is its evidence.
        shares = np.minimum(word_counts / embedding.word_counts(), 1)
        return Scope(rows, np.where(is_new, word_counts > 0, shares).astype(np.float32))
    finished = np.count_nonzero(dv.is_finished)
    left_out = finished - np.count_nonzero(dv.is_finished[rows])
    if not left_out or _continues_in_chunks(model, rows):
        return Scope(rows)
    if frees_all or left_out <= (1 - NEARLY_ALL) * finished:
        logger.warning(
            "all words are trained, so the %i documents that this corpus leaves out will be found "
            "less often. Include them, or freeze the words with wv.vectors_lockf = [0].", left_out,
        )  # fmt: skip
        return Scope(rows)
    # Where nearly all of the text is not the model's, words are all that it can teach.
    if dv.word_counts[rows].sum() < (1 - NEARLY_ALL) * word_counts.sum() and not is_new.any():
        shares = word_counts / (word_counts + embedding.word_counts())
        return Scope(rows, (shares**2).astype(np.float32))
    is_free = is_new & (word_counts > 0)
    logger.info(
        "this corpus leaves out %i of the model's documents, so only its %i new words learn. To "
        "move all words, train on all documents, or set wv.vectors_lockf = numpy.ones(len(wv)).",
        left_out, is_free.sum(),
    )  # fmt: skip
    return Scope(rows, is_free.astype(np.float32), word_counts)


def measure_novelty(model: BaseModel, scope: Scope, feed: AnyFeed) -> None:
    """Note how new each document of an update is, for topics, which do not see the texts."""
    embedding, dv = model.embedding, model.dv
    if scope.word_counts is None or dv.is_finished[scope.rows].all():
        return
    totals, documents = embedding.word_counts(), np.zeros(len(scope.word_counts))
    for batch in feed.batches(None):
        documents += np.ravel(novelty.incidence(batch, len(totals)).sum(axis=0))
    expected = novelty.expected_documents(totals, scope.word_counts, documents)
    weights = embedding.current_tables(Settings.of(model)).pooling.weights
    for batch in feed.batches(None):
        values = novelty.of_documents(
            novelty.incidence(batch, len(totals)), documents, expected, weights
        )
        rows, values = batch.tags + (feed.span.start or 0), np.repeat(values, batch.tag_counts)
        is_new = ~dv.is_finished[rows]
        dv.set_measure("word_novelty", rows[is_new], values[is_new])


def _settle(model: BaseModel) -> None:
    model.dv.finish_trained()
    model.embedding.settle_words(len(model.wv))


def note_epoch(model: BaseModel, scope: Scope) -> None:
    """After an epoch on all documents, a checkpoint must keep them findable too."""
    if len(scope.rows) >= NEARLY_ALL * np.count_nonzero(model.dv.is_text):
        model.dv.chunk_size = model.dv.chunks_in_pass = 0
        _settle(model)


def note_run(model: BaseModel, scope: Scope) -> None:
    """Once every document has had its turn in a pass that comes in chunks, they are finished."""
    dv, rows, texts = model.dv, scope.rows, int(np.count_nonzero(model.dv.is_text))
    if len(rows) >= NEARLY_ALL * texts:
        note_epoch(model, scope)
    elif scope.keeps_space and not dv.is_finished[rows].all():  # an update is no chunk
        dv.is_finished[rows] = (dv.is_text & ~dv.is_wordless)[rows]
    elif len(rows):
        dv.is_in_pass[rows] = True
        dv.chunks_in_pass, dv.last_chunk = (
            dv.chunks_in_pass + 1,
            (int(rows[0]), int(rows[-1]), len(rows)),
        )
        if np.count_nonzero(dv.is_in_pass) >= _WHOLE_PASS * texts:
            dv.chunk_size, dv.chunks_in_pass = texts // dv.chunks_in_pass, 0
            _settle(model)
