"""Training a collection's model: afresh, again on its stored texts, or on a few new rows."""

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

# Below so many tokens one thread is quick enough, and gives the same model every time.
_FEW_TOKENS = 1_000_000


class _EpochLines(CallbackAny2Vec):
    """Progress for a log file, where a bar would be noise."""

    def on_epoch_end(self, model: JoSE) -> None:
        losses = model.epoch_losses
        logger.info("epoch %i of %i: loss %.4f", len(losses), model.epochs, losses[-1])


def _train(model: JoSE, corpus: EncodedCorpus, callbacks: Sequence[CallbackAny2Vec] = ()) -> None:
    if logger.isEnabledFor(logging.INFO) and not progress.is_shown(model.progress):
        callbacks = [*callbacks, _EpochLines()]
    model.build_vocab(corpus)
    model.train(corpus, epochs=model.epochs, callbacks=callbacks)


def train_afresh(
    model: JoSE,
    corpus: EncodedCorpus,
    tags: Sequence[Hashable],
    are_ids: bool,
    callbacks: Sequence[CallbackAny2Vec],
) -> Indices:
    """Train on an untagged corpus, and give its documents these tags. Returns their rows."""
    _train(model, corpus, callbacks)
    trained, documents = model.dv, Documents(model.vector_size)
    facts = trained.hashes, trained.word_counts, trained.doc_counts
    new = NewRows(trained.vectors, *facts, trained.is_wordless, trained.is_label)
    rows = documents.insert(tags, new, are_ids)
    documents.take_training(rows, trained)
    documents.serials[~documents.is_document] = REMOVED
    model.dv = documents
    return rows


def obstacle_to_retraining(model: JoSE, has_whole_text: Mask) -> str | None:
    store = model.dv.snapshot()
    if not model.document_vectors or store.is_label.any() or (store.doc_counts > 1).any():
        return "the model was not trained with one vector for each document. Train it in Python."
    if lacking := np.count_nonzero(store.is_document & ~has_whole_text):
        return f"the whole texts of {lacking:,} documents are not stored. {reading.HOW_TO_SUPPLY}"
    return None if store.is_document.any() else "the collection is empty. Add documents first."


def obstacle_to_teaching(model: JoSE) -> str | None:
    remedy = (
        "To retrain, give a teacher (teacher=, --teacher) or none (teacher=False, --no-teacher)."
    )
    if not isinstance(model.teacher, str):
        return None
    if model.teacher == teacher.UNSAVED:
        return f"its teacher was an object or an array, which is not saved. {remedy}"
    try:
        teacher.load(model.teacher)
    except (ValueError, ImportError) as error:
        return f"it learned from a teacher, and {str(error).rstrip('.')}. {remedy}"
    return None


def retrain(model: JoSE, corpus: EncodedCorpus, is_pretrained: bool) -> None:
    """`corpus` has the texts of all the documents, in their order. They keep their identities."""
    documents = model.dv
    model.dv, model.train_count = Documents(model.vector_size), 0
    model.epoch_losses, model.min_alpha_yet_reached = [], model.alpha
    model.embedding.pretrained = copy.copy(model.wv) if is_pretrained else None
    model.workers = min(model.workers, usable_cores())
    _train(model, corpus)
    documents.take_training(np.flatnonzero(documents.is_document), model.dv)
    documents.removed[:, Removal.IS_UNLEARNED] = 1
    model.dv = documents


def can_update(model: JoSE) -> bool:
    return bool(model.document_vectors and model.epoch_losses and len(model.wv))


def update(model: JoSE, corpus: LoadedCorpus, places: Indices, rows: Indices) -> None:
    """Learn the new words of the documents at `places`, and train their `rows`. No other moves."""
    texts, dv = corpus.texts_of(places), model.dv
    if not len(texts.tokens):
        return
    counts = np.bincount(texts.tokens, minlength=len(corpus.words)).tolist()
    tokens = np.split(np.array(corpus.words, object)[texts.tokens], texts.offsets[1:-1])
    documents = [
        TaggedDocument(each.tolist(), [tag]) for each, tag in zip(tokens, dv.tags_at(rows))
    ]
    settings = {name: getattr(model, name) for name in ("workers", "corpus_count")}
    model.build_vocab_from_freq({w: n for w, n in zip(corpus.words, counts) if n}, update=True)
    model.workers = 1 if len(texts.tokens) < _FEW_TOKENS else None
    locks, dv.vectors_lockf = dv.vectors_lockf, np.ones(1, np.float32)
    model.train(documents, total_examples=len(documents), epochs=model.epochs)
    dv.vectors_lockf = locks
    model.__dict__.update(settings)
