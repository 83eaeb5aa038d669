"""The three ways of training a collection's model.

``train_new_model`` trains it for the first time. ``retrain`` trains it from scratch on all of its
documents. ``update`` trains on new documents only.
"""

from __future__ import annotations

import copy
import logging
from collections.abc import Hashable, Sequence

import numpy as np
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.doc2vec import TaggedDocument

from gensim_jose.core import progress
from gensim_jose.core.batch import Indices, Mask
from gensim_jose.core.limits import usable_cores
from gensim_jose.corpus.encoded import EncodedCorpus
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.plugin.interface import REMOVED, Documents, JoSE, NewRows, Removal, teacher
from gensim_jose.plugin.texts import reading

logger = logging.getLogger(__name__)

# A smaller update uses one thread, which is fast enough and gives the same model every time.
_MIN_TOKENS_FOR_THREADS = 1_000_000


class _EpochLogger(CallbackAny2Vec):
    """A callback that logs one line for each epoch, for when no progress bar is shown."""

    def on_epoch_end(self, model: JoSE) -> None:
        losses = model.epoch_losses
        logger.info("epoch %i of %i: loss %.4f", len(losses), model.epochs, losses[-1])


def _train(model: JoSE, corpus: EncodedCorpus, callbacks: Sequence[CallbackAny2Vec] = ()) -> None:
    if logger.isEnabledFor(logging.INFO) and not progress.is_shown(model.progress):
        callbacks = [*callbacks, _EpochLogger()]
    model.build_vocab(corpus)
    model.train(corpus, epochs=model.epochs, callbacks=callbacks)


def train_new_model(
    model: JoSE,
    corpus: EncodedCorpus,
    tags: Sequence[Hashable],
    are_ids: bool,
    callbacks: Sequence[CallbackAny2Vec],
) -> Indices:
    """Train on an untagged corpus, give its documents `tags`, and return their rows.

    `are_ids` says whether the tags are a table's ids, rather than row numbers.
    """
    _train(model, corpus, callbacks)
    # Training has tagged the documents by position. Move them to a store that has the real tags.
    trained, documents = model.dv, Documents(model.vector_size)
    new_rows = NewRows(
        trained.vectors, trained.hashes, trained.word_counts, trained.doc_counts,
        trained.is_wordless, trained.is_label,
    )  # fmt: skip
    rows = documents.insert(tags, new_rows, are_ids)
    documents.copy_trained_vectors(rows, trained)
    # Gaps between row numbers belong to removed documents that were left out.
    documents.serials[~documents.is_in_use] = REMOVED
    model.dv = documents
    return rows


def obstacle_to_retraining(model: JoSE, has_whole_text: Mask) -> str | None:
    """Return why the model cannot be retrained, as the end of a message, or None if it can.

    `has_whole_text` marks the rows whose whole texts are available.
    """
    store = model.dv.snapshot()
    if not model.document_vectors or store.is_label.any() or (store.doc_counts > 1).any():
        return "the model was not trained with one vector for each document. Train it in Python."
    if n_missing := np.count_nonzero(store.is_in_use & ~has_whole_text):
        remedy = reading.HOW_TO_STORE_TEXTS
        return f"the whole texts of {n_missing:,} documents are not stored. {remedy}"
    return None if store.is_in_use.any() else "the collection is empty. Add documents first."


def obstacle_to_teaching(model: JoSE) -> str | None:
    """Return why the model's teacher cannot be loaded, or None if it can or there is none."""
    remedy = (
        "Retrain with a teacher (teacher=, --teacher) or without (teacher=False, --no-teacher)."
    )
    if not isinstance(model.teacher, str):
        return None
    if model.teacher == teacher.UNSAVED:
        return f"the model's teacher was an object or an array, which is not saved. {remedy}"
    try:
        teacher.load(model.teacher)
    except (ValueError, ImportError) as error:
        return f"the model learned from a teacher, and {str(error).rstrip('.')}. {remedy}"
    return None


def retrain(model: JoSE, corpus: EncodedCorpus, is_pretrained: bool) -> None:
    """Train from scratch on `corpus`, which has the texts of all the documents, in row order.

    The documents get new vectors, and keep their tags, serial numbers and kept values. With
    `is_pretrained`, the words start from their current vectors instead of random ones.
    """
    # Train into an empty store, and then copy its vectors to the real one.
    documents = model.dv
    model.dv, model.train_count = Documents(model.vector_size), 0
    model.epoch_losses, model.min_alpha_yet_reached = [], model.alpha
    model.embedding.pretrained = copy.copy(model.wv) if is_pretrained else None
    if not model.repeatable:  # The model may have been trained on a machine with more cores.
        model.workers = min(model.workers, usable_cores())
    _train(model, corpus)
    documents.copy_trained_vectors(np.flatnonzero(documents.is_in_use), model.dv)
    # The new word counts do not include the removed documents.
    documents.removed[:, Removal.WORDS_NOT_COUNTED] = 1
    model.dv = documents


def can_update(model: JoSE) -> bool:
    """Return whether new documents can be trained. If not, their vectors can only be inferred."""
    return bool(model.document_vectors and model.epoch_losses and len(model.wv))


def update(model: JoSE, corpus: LoadedCorpus, positions: Indices, rows: Indices) -> None:
    """Add the words of the documents at `positions` to the vocabulary, and train on them.

    `rows` are those documents' rows, which must already be in the model. The vectors of the other
    documents do not change.
    """
    batch, dv = corpus.texts_of(positions), model.dv
    if not len(batch.tokens):
        return
    counts = np.bincount(batch.tokens, minlength=len(corpus.words)).tolist()
    word_counts = {word: count for word, count in zip(corpus.words, counts) if count}
    word_arrays = np.split(np.array(corpus.words, object)[batch.tokens], batch.offsets[1:-1])
    documents = [
        TaggedDocument(words.tolist(), [tag]) for words, tag in zip(word_arrays, dv.tags_at(rows))
    ]
    # Restore these afterwards. ``workers`` may be lowered below. ``build_vocab_from_freq`` resets
    # ``corpus_count``, which a model from before version 0.4 needs to tell when it has doubled.
    saved_attributes = {name: getattr(model, name) for name in ("workers", "corpus_count")}
    model.build_vocab_from_freq(word_counts, update=True)
    if len(batch.tokens) < _MIN_TOKENS_FOR_THREADS:
        model.workers = 1
    # The new documents must be trained even if the user has frozen the document vectors.
    saved_locks, dv.vectors_lockf = dv.vectors_lockf, np.ones(1, np.float32)
    if any(word in model.wv.key_to_index for word in word_counts):
        model.train(documents, total_examples=len(documents), epochs=model.epochs)
    dv.vectors_lockf = saved_locks
    model.__dict__.update(saved_attributes)
