"""Starting a vocabulary, or growing one, and giving its keys their first vectors."""

from __future__ import annotations

import logging

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.limits import memory_bytes as _memory_bytes
from gensim_jose.core.parallel import map_ahead, release_free_memory
from gensim_jose.model import documents
from gensim_jose.model.embedding import Embedding
from gensim_jose.model.history import History
from gensim_jose.model.keyed_vectors import Vectors
from gensim_jose.model.settings import Settings

logger = logging.getLogger(__name__)


def _start_over(embedding: Embedding, history: History) -> None:
    for vectors in (embedding.wv, embedding.dv):
        vectors.clear()
    embedding.contexts = np.empty((0, embedding.vector_size), np.float32)
    embedding.tables = None
    embedding.previews, embedding.spans, embedding.used_positions = {}, (), 0
    history.forget_training()


def _mean_length(history: History) -> float:
    if (scanned := history.scanned_tags) and len(scanned["doc_counts"]):
        tokens, count = scanned["word_counts"].sum(), scanned["doc_counts"].sum()
    else:
        tokens, count = sum(history.raw_vocab.values()), history.corpus_count
    return float(tokens / max(count, 1))


def total_count(embedding: Embedding) -> int:
    return int(np.sum(embedding.wv.expandos.get("count", 0)))


def automatic_sample(tokens: int) -> float:
    """Thin out only words with over about 500 tokens, so that a small corpus keeps most."""
    return min(max(500 / tokens, 1e-4), 1e-2) if tokens else 1e-4


def make_room(embedding: Embedding, history: History, update: bool) -> None:
    """Prepare for new words: added to the model's own, or in their place."""
    wv = embedding.wv
    if update:
        if not len(wv):
            raise RuntimeError("update=True needs a vocabulary to update; first call it without")
        # Words that were appended to wv by hand have no count.
        wv.allocate_vecattrs(["count"], [int])
        np.maximum(wv.expandos["count"], 1, out=wv.expandos["count"])
    else:
        if len(wv) and history.train_count:
            logger.warning("building a new vocabulary discards all training; update=True keeps it")
        if len(wv):
            _start_over(embedding, history)
        embedding.mean_length = _mean_length(history)
    wv.note_int_words(history.raw_vocab)
    history.unfinished = None


def copy_keys(embedding: Embedding, history: History, wv: KeyedVectors, dv: KeyedVectors) -> None:
    """Replace the words and tags with copies of others, without their vectors.

    `history` has their corpus's size already.
    """
    copies = Vectors.__copy__(wv), Vectors.__copy__(dv)
    _start_over(embedding, history)
    for ours, theirs in strict_zip((embedding.wv, embedding.dv), copies):
        for name in ("index_to_key", "key_to_index", "expandos", "has_moved_ints", "kept_columns"):
            setattr(ours, name, getattr(theirs, name))
    for learned in ("concentration", "pool_weight", "is_blended"):
        embedding.wv.expandos.pop(learned, None)
    embedding.wv.note_int_words(wv.index_to_key)
    embedding.dv.expandos["is_wordless"] = np.ones(len(dv), bool)
    int_rows = len(dv) - len(dv.key_to_index)
    if not isinstance(dv, Vectors) and int_rows > history.corpus_count:
        logger.warning("the Doc2Vec has rows for int tags that never existed; build_vocab has none")
    embedding.mean_length = (history.corpus_total_words or 0) / max(history.corpus_count or 0, 1)
    history.unfinished = history.scanned_tags = None


def require_words(embedding: Embedding, history: History) -> None:
    if len(embedding.wv):
        return
    if not history.corpus_total_words:
        raise RuntimeError(
            "you must first build vocabulary before training the model, from a corpus with words"
        )
    raise RuntimeError(
        f"the vocabulary is empty: min_count={history.effective_min_count} keeps none of the "
        f"corpus's {history.corpus_total_words:,} tokens. Lower min_count, or give more text."
    )


def refuse_what_cannot_fit(embedding: Embedding, tags: int, remedy: str) -> None:
    words, size = len(embedding.wv), embedding.vector_size
    needed, available = 4 * size * (2 * words + tags), _memory_bytes()
    if needed > available:
        raise MemoryError(
            f"{words:,} words and {tags:,} tags at vector_size={size} need "
            f"{needed / 1e9:,.1f} GB, and this process may use {available / 1e9:,.1f} GB. {remedy}"
        )


def _start_from(pretrained: KeyedVectors, embedding: Embedding, first: int) -> None:
    """Start the words from row `first` on at their pretrained vectors."""
    wv = embedding.wv
    words = [word for word in wv.index_to_key[first:] if word in pretrained.key_to_index]
    rows = np.array([wv.key_to_index[word] for word in words], np.int64)
    start = np.array([pretrained[word] for word in words], np.float32)
    start = start.reshape(len(words), embedding.vector_size)
    if (bad := sphere.first_bad_row(start)) is not None:
        raise ValueError(f"the pretrained vector of {words[bad]!r} is not finite; remove it")
    usable = start.any(axis=1)
    sphere.normalise(start)
    wv.vectors[rows[usable]] = embedding.contexts[rows[usable]] = start[usable]
    level = logging.INFO if usable.any() or first else logging.WARNING
    logger.log(level, "pretrained has %i of %i new words", usable.sum(), len(wv) - first)


def add_missing_rows(embedding: Embedding, settings: Settings) -> None:
    """Give every key that has no vector yet a starting one."""
    wv, dv = embedding.wv, embedding.dv
    refuse_what_cannot_fit(embedding, len(dv), "Lower vector_size, or raise min_count.")
    release_free_memory()
    old_words = len(wv.vectors)
    matrices = [wv.vectors, embedding.contexts, dv.vectors]
    sizes = [len(wv), len(wv), len(dv)]

    def grown(stream: int) -> Floats:
        old: Floats = matrices[stream]
        before = 0 if old is None else len(old)
        if old is not None and before == sizes[stream]:
            return old
        matrix = np.empty((sizes[stream], embedding.vector_size), np.float32)
        if before:
            matrix[:before] = old
        sphere.fill_random(matrix[before:], [settings.seed, stream, before], settings.pole)
        return matrix

    for vectors in (wv, dv):
        documents.grow_locks(vectors, len(vectors.vectors), len(vectors))
        vectors.allocate_vecattrs()
    wv.vectors, embedding.contexts, dv.vectors = map_ahead(grown, range(3), 3)
    if embedding.pretrained is not None:
        _start_from(embedding.pretrained, embedding, old_words)
    embedding.note_new_vectors(settings)
