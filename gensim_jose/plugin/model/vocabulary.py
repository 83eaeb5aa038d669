"""Helpers for building or updating a vocabulary, and for creating the initial vectors.

The vocabulary methods of ``BaseModel`` call these functions.
"""

from __future__ import annotations

import contextlib
import copy
import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from gensim.models import KeyedVectors
from gensim.models.doc2vec import Doc2Vec

from gensim_jose.core import arguments, sphere
from gensim_jose.core.batch import Floats
from gensim_jose.core.limits import memory_bytes as _memory_bytes
from gensim_jose.core.parallel import release_free_memory
from gensim_jose.corpus.counts import Tags
from gensim_jose.plugin.model import tagging
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.embedding import FIRST_SERIAL, Embedding
from gensim_jose.plugin.model.keyed_vectors import Vectors
from gensim_jose.plugin.model.rare_words import RareWords
from gensim_jose.plugin.model.settings import Settings

logger = logging.getLogger(__name__)

# Each matrix is initialised from its own random stream. Words use 0, and contexts use 1.
_DOCUMENT_STREAM = 2


@contextlib.contextmanager
def rollback_on_failure(model: Doc2Vec, update: bool, dry_run: bool = False) -> Iterator[None]:
    """Restore the model's attributes if the block raises an exception, or always in a dry run."""
    # Existing keys need copying only if they may be changed in place. Rebuilding a non-empty
    # vocabulary replaces them with new objects instead.
    keys_may_change = update or dry_run or not len(model.wv)
    saved = [(vars(owner), dict(vars(owner))) for owner in (model, model.embedding)]
    for vectors in (model.wv, model.dv):
        backup = dict(vars(vectors))
        if keys_may_change:
            backup |= vars(copy.copy(vectors))
        saved.append((vars(vectors), backup | {"_buffers": {}}))
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        if dry_run or not succeeded:
            for attributes, backup in saved:
                attributes.update(backup)
                for name in attributes.keys() - backup.keys():
                    del attributes[name]


def _reset_model(model: Doc2Vec) -> None:
    """Discard the model's words, documents and training history."""
    model.embedding.unfreeze_table()
    model.wv.clear()
    model.dv.clear()
    model.syn1neg = np.empty((0, model.vector_size), np.float32)
    embedding = model.embedding
    embedding.lookup_tables, embedding.rare_words, embedding.is_updated = None, RareWords(), False
    model.kept_corpus = None
    model.epoch_losses, model.train_count, model.min_alpha_yet_reached = [], 0, model.alpha


def _mean_length(model: Doc2Vec, scanned_tags: dict[str, Any] | None) -> float:
    """Return the mean number of tokens in a document of the scanned corpus."""
    if scanned_tags and len(scanned_tags["doc_counts"]):
        tokens, count = scanned_tags["word_counts"].sum(), scanned_tags["doc_counts"].sum()
    else:
        tokens, count = sum(model.raw_vocab.values()), model.corpus_count
    return float(tokens / max(count, 1))


def total_count(wv: Vectors) -> int:
    """Return the sum of the words' counts."""
    return int(np.sum(wv.expandos.get("count", 0)))


def automatic_sample(tokens: int) -> float:
    """Return the value of ``sample="auto"`` for a corpus with this many tokens.

    The threshold corresponds to a count of about 500, so that a small corpus keeps most of its
    tokens.
    """
    return min(max(500 / tokens, 1e-4), 1e-2) if tokens else 1e-4


def default_settings(raw_tokens: float = math.inf) -> dict[str, int]:
    """Return the default min_count and epochs for a corpus of raw text with this many tokens.

    A small corpus gets a lower min_count because few of its words are frequent, and more epochs
    because they are cheap.
    """
    if raw_tokens >= 100_000:
        return {"min_count": 5, "epochs": 10}
    return {"min_count": 3 if raw_tokens >= 5000 else 2, "epochs": 20}


def _begin_update(model: Doc2Vec) -> None:
    """Freeze the pooling table, so that new words and counts do not change the documents' space."""
    embedding, dv = model.embedding, model.dv
    if (dv.is_document & ~dv.is_wordless).any():
        embedding.freeze_table(Settings.of(model))
    model.wv.expandos[FIRST_SERIAL] = embedding.first_serials()
    embedding.is_updated, model.kept_corpus = True, None


def add_rare_word_counts(model: Doc2Vec, scanned_tags: dict[str, Any] | None) -> dict[Any, int]:
    """Return ``raw_vocab`` plus the counts of its words that earlier corpora found too rare."""
    raw_vocab, unrepeated_share = model.raw_vocab, 1.0
    if scanned_tags and len(model.dv):
        # If the corpus repeats stored documents, raw_vocab already includes their rare words.
        # Scale the earlier counts down, so that those words are not counted twice.
        tags = Tags(**scanned_tags)
        is_repeated = (tagging.stored_rows(model.dv, tags) >= 0) & ~tags.is_label
        repeated_tokens = tags.word_counts[is_repeated].sum()
        unrepeated_share = max(
            1 - repeated_tokens / max(model.dv.word_counts[model.dv.is_document].sum(), 1), 0
        )
    unknown = [word for word in raw_vocab if word not in model.wv.key_to_index]
    earlier_counts = np.floor(
        unrepeated_share * model.embedding.rare_words.counts_of(unknown)
    ).astype(np.int64)
    totals = defaultdict(int, raw_vocab)
    for index in np.flatnonzero(earlier_counts).tolist():
        totals[unknown[index]] += int(earlier_counts[index])
    return totals


def prepare_for_words(model: Doc2Vec, scanned_tags: dict[str, Any] | None, update: bool) -> None:
    """Prepare the model for words that extend its vocabulary if `update`, or else replace it."""
    wv = model.wv
    if update:
        if not len(wv):
            raise RuntimeError(
                "update=True needs a vocabulary to update; first call build_vocab without it"
            )
        if model.epoch_losses:
            _begin_update(model)
        # Words that the user appended to wv have no count, so give them a count of 1.
        wv.allocate_vecattrs(["count"], [int])
        np.maximum(wv.expandos["count"], 1, out=wv.expandos["count"])
    else:
        if len(wv) and model.train_count:
            logger.warning("building a new vocabulary discards all training; update=True keeps it")
        if len(wv):
            _reset_model(model)
        model.embedding.unfreeze_table()  # Removing every document leaves an empty, frozen table.
        model.embedding.mean_length = _mean_length(model, scanned_tags)
    wv.detect_int_words(model.raw_vocab)
    model.embedding.unfinished_run = None


def copy_keys(model: Doc2Vec, other: Doc2Vec) -> None:
    """Replace the model's words and tags with untrained copies of those of `other`."""
    # A Word2Vec has no dv.
    other_dv = getattr(other, "dv", KeyedVectors(other.vector_size))
    words, documents = Vectors.adopt(copy.copy(other.wv)), Documents.adopt(copy.copy(other_dv))
    # Copy again, because only the adopted class's __copy__ also copies the keys.
    words, documents = copy.copy(words), copy.copy(documents)
    _reset_model(model)
    for name in ("index_to_key", "key_to_index", "expandos"):
        setattr(model.wv, name, getattr(words, name))
    for learned in ("concentration", "pool_weight", "is_blended", FIRST_SERIAL):
        model.wv.expandos.pop(learned, None)
    model.wv.detect_int_words(words.index_to_key)
    model.dv.restart_as(documents, initial_document_vectors(model, len(documents)))
    model.embedding.mean_length = (model.corpus_total_words or 0) / max(model.corpus_count or 0, 1)
    model.embedding.unfinished_run = None


def require_words(model: Doc2Vec) -> None:
    """Raise RuntimeError, with the likely cause, if the vocabulary is empty."""
    if len(model.wv):
        return
    if not model.corpus_total_words:
        raise RuntimeError(
            "you must first build vocabulary before training the model, from a corpus with words"
        )
    raise RuntimeError(
        f"the vocabulary is empty: min_count={model.effective_min_count} keeps none of the "
        f"corpus's {model.corpus_total_words:,} tokens. Lower min_count, or give more text."
    )


def check_memory(embedding: Embedding, tag_count: int, remedy: str) -> None:
    """Raise MemoryError, ending in `remedy`, if the vectors would not fit in memory."""
    word_count, size = len(embedding.wv), embedding.vector_size
    needed, available = 4 * size * (2 * word_count + tag_count), _memory_bytes()
    if needed > available:
        raise MemoryError(
            f"{word_count:,} words and {tag_count:,} tags at vector_size={size} need "
            f"{needed / 1e9:,.1f} GB, and this process may use {available / 1e9:,.1f} GB. {remedy}"
        )


def _copy_pretrained(pretrained: KeyedVectors, embedding: Embedding, first: int) -> None:
    """Initialise the words from row `first` on with their pretrained vectors, where available."""
    wv = embedding.wv
    words = [word for word in wv.index_to_key[first:] if word in pretrained.key_to_index]
    rows = np.array([wv.key_to_index[word] for word in words], np.int64)
    vectors = np.array([pretrained[word] for word in words], np.float32)
    vectors = vectors.reshape(len(words), embedding.vector_size)
    if (bad_row := sphere.first_bad_row(vectors)) is not None:
        raise ValueError(f"the pretrained vector of {words[bad_row]!r} is not finite; remove it")
    usable = vectors.any(axis=1)
    sphere.normalise(vectors)
    wv.vectors[rows[usable]] = embedding.contexts[rows[usable]] = vectors[usable]
    level = logging.INFO if usable.any() or first else logging.WARNING
    logger.log(level, "pretrained has %i of %i new words", usable.sum(), len(wv) - first)


def _fill_with_initial_vectors(model: Doc2Vec, rows: Floats, stream: int, rows_before: int) -> None:
    """Fill `rows` with random unit vectors. `stream` and `rows_before` are part of the seed."""
    settings, workers = Settings.of(model), arguments.checked(workers=model.workers)["workers"]
    # The bias is only for an untrained model. Trained vectors have moved away from the common
    # starting point, and new vectors that started there would stay similar to each other.
    bias = 0 if model.epoch_losses else settings.start_bias
    sphere.fill_random(rows, [settings.seed, stream, rows_before], bias, workers)


def add_word_vectors(model: Doc2Vec, expected_tags: int) -> None:
    """Create initial word and context vectors for every word that has none.

    `expected_tags` is the number of tags in the scanned corpus, which the memory check includes.
    """
    embedding, wv, settings = model.embedding, model.wv, Settings.of(model)
    remedy = "Lower vector_size, or raise min_count."
    check_memory(embedding, max(len(model.dv), expected_tags), remedy)
    release_free_memory()
    old_word_count, matrices = len(wv.vectors), [wv.vectors, getattr(embedding, "contexts", None)]

    def grow_matrix(stream: int) -> Floats:
        old: Floats | None = matrices[stream]
        old_size = 0 if old is None else len(old)
        if old is not None and old_size == len(wv):
            return old
        matrix = np.empty((len(wv), embedding.vector_size), np.float32)
        if old is not None:
            matrix[:old_size] = old
        _fill_with_initial_vectors(model, matrix[old_size:], stream, old_size)
        return matrix

    locks = np.asarray(getattr(wv, "vectors_lockf", 1))
    if locks.shape == (old_word_count,) and old_word_count > 1:  # new words are not locked
        wv.vectors_lockf = np.pad(locks, (0, len(wv) - old_word_count), constant_values=1)
    wv.allocate_vecattrs()
    wv.vectors, embedding.contexts = grow_matrix(0), grow_matrix(1)
    if embedding.pretrained is not None and len(wv):
        _copy_pretrained(embedding.pretrained, embedding, old_word_count)
        embedding.pretrained = None
    if embedding.table:
        embedding.extend_table(settings)
    else:
        embedding.unfreeze_table()
    embedding.refresh_derived_data(settings)


def initial_document_vectors(model: Doc2Vec, count: int) -> Floats:
    """Return `count` initial vectors for documents that are about to be added."""
    release_free_memory()
    vectors = np.empty((count, model.vector_size), np.float32)
    _fill_with_initial_vectors(model, vectors, _DOCUMENT_STREAM, len(model.dv))
    return vectors


def add_documents(model: Doc2Vec, tags: Tags) -> None:
    """Add a corpus's new documents to ``dv``, with random initial vectors."""
    tagging.register(model.dv, tags, lambda count: initial_document_vectors(model, count))
    release_free_memory()
