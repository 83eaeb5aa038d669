"""Starting a vocabulary, or growing one, and giving its keys their first vectors."""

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

# Each matrix starts from its own stream of random numbers.
_DOCUMENT_STREAM = 2


@contextlib.contextmanager
def all_or_nothing(model: Doc2Vec, update: bool, dry_run: bool = False) -> Iterator[None]:
    """Put every attribute back as it was if building a vocabulary fails, or is a trial."""
    keys_may_change = update or dry_run or not len(model.wv)
    saved = [(vars(each), dict(vars(each))) for each in (model, model.embedding)]
    for vectors in (model.wv, model.dv):
        earlier = dict(vars(vectors))
        if keys_may_change:
            earlier |= vars(copy.copy(vectors))
        saved.append((vars(vectors), earlier | {"_buffers": {}}))
    succeeded = False
    try:
        yield
        succeeded = True
    finally:
        if dry_run or not succeeded:
            for attributes, earlier in saved:
                attributes.update(earlier)
                for name in attributes.keys() - earlier.keys():
                    del attributes[name]


def _start_over(model: Doc2Vec) -> None:
    model.embedding.remake_table()
    model.wv.clear()
    model.dv.clear()
    model.syn1neg = np.empty((0, model.vector_size), np.float32)
    embedding = model.embedding
    embedding.tables, embedding.rare_words, embedding.is_updated = None, RareWords(), False
    model.kept_corpus = None
    model.epoch_losses, model.train_count, model.min_alpha_yet_reached = [], 0, model.alpha


def _mean_length(model: Doc2Vec, scanned: dict[str, Any] | None) -> float:
    if scanned and len(scanned["doc_counts"]):
        tokens, count = scanned["word_counts"].sum(), scanned["doc_counts"].sum()
    else:
        tokens, count = sum(model.raw_vocab.values()), model.corpus_count
    return float(tokens / max(count, 1))


def total_count(wv: Vectors) -> int:
    return int(np.sum(wv.expandos.get("count", 0)))


def automatic_sample(tokens: int) -> float:
    """Thin out only words with over about 500 tokens, so that a small corpus keeps most."""
    return min(max(500 / tokens, 1e-4), 1e-2) if tokens else 1e-4


def defaults_for(raw_tokens: float = math.inf) -> dict[str, int]:
    """A small table has few words that are common, and is quick to go over again."""
    if raw_tokens >= 100_000:
        return {"min_count": 5, "epochs": 10}
    return {"min_count": 3 if raw_tokens >= 5000 else 2, "epochs": 20}


def _begin_update(model: Doc2Vec) -> None:
    """New counts and new words must not change the space that the stored documents lie in."""
    embedding, dv = model.embedding, model.dv
    if (dv.is_text & ~dv.is_wordless).any():
        embedding.fix_table(Settings.of(model))
    model.wv.expandos[FIRST_SERIAL] = embedding.first_serials()
    embedding.is_updated, model.kept_corpus = True, None


def with_earlier_counts(model: Doc2Vec, scanned_tags: dict[str, Any] | None) -> dict[Any, int]:
    """Return ``raw_vocab``, with each unknown word's count from the updates that dropped it."""
    raw, share = model.raw_vocab, 1.0
    if scanned_tags and len(model.dv):  # documents that come again have been counted again
        tags = Tags(**scanned_tags)
        again = tags.word_counts[(tagging.held_rows(model.dv, tags) >= 0) & ~tags.is_label].sum()
        share = max(1 - again / max(model.dv.word_counts[model.dv.is_text].sum(), 1), 0)
    unknown = [word for word in raw if word not in model.wv.key_to_index]
    earlier = np.floor(share * model.embedding.rare_words.counts_of(unknown)).astype(np.int64)
    totals = defaultdict(int, raw)
    for place in np.flatnonzero(earlier).tolist():
        totals[unknown[place]] += int(earlier[place])
    return totals


def prepare_for_words(model: Doc2Vec, scanned_tags: dict[str, Any] | None, update: bool) -> None:
    """Prepare for new words: added to the model's own, or in their place."""
    wv = model.wv
    if update:
        if not len(wv):
            raise RuntimeError("update=True needs a vocabulary to update; first call it without")
        if model.epoch_losses:
            _begin_update(model)
        # Words that were appended to wv by hand have no count.
        wv.allocate_vecattrs(["count"], [int])
        np.maximum(wv.expandos["count"], 1, out=wv.expandos["count"])
    else:
        if len(wv) and model.train_count:
            logger.warning("building a new vocabulary discards all training; update=True keeps it")
        if len(wv):
            _start_over(model)
        model.embedding.mean_length = _mean_length(model, scanned_tags)
    wv.note_int_words(model.raw_vocab)
    model.embedding.unfinished_run = None


def copy_keys(model: Doc2Vec, other: Doc2Vec) -> None:
    """Replace the words and documents with copies of another model's, without their training."""
    its_documents = getattr(other, "dv", KeyedVectors(other.vector_size))  # a Word2Vec has none
    words, documents = Vectors.adopt(copy.copy(other.wv)), Documents.adopt(copy.copy(its_documents))
    words, documents = copy.copy(words), copy.copy(documents)  # these have their own keys
    _start_over(model)
    for name in ("index_to_key", "key_to_index", "expandos"):
        setattr(model.wv, name, getattr(words, name))
    for learned in ("concentration", "pool_weight", "is_blended", FIRST_SERIAL):
        model.wv.expandos.pop(learned, None)
    model.wv.note_int_words(words.index_to_key)
    model.dv.restart_as(documents, document_starts(model, len(documents)))
    model.embedding.mean_length = (model.corpus_total_words or 0) / max(model.corpus_count or 0, 1)
    model.embedding.unfinished_run = None


def require_words(model: Doc2Vec) -> None:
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


def check_memory(embedding: Embedding, tags: int, remedy: str) -> None:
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


def _fill_with_starts(model: Doc2Vec, rows: Floats, stream: int, rows_before: int) -> None:
    settings, workers = Settings.of(model), arguments.checked(workers=model.workers)["workers"]
    # Trained rows have left the common start. New ones that began there would all stay alike.
    bias = 0 if model.epoch_losses else settings.start_bias
    sphere.fill_random(rows, [settings.seed, stream, rows_before], bias, workers)


def add_word_vectors(model: Doc2Vec, coming_tags: int) -> None:
    """Give every word that has no vector yet a starting one."""
    embedding, wv, settings = model.embedding, model.wv, Settings.of(model)
    remedy = "Lower vector_size, or raise min_count."
    check_memory(embedding, max(len(model.dv), coming_tags), remedy)
    release_free_memory()
    old_words, matrices = len(wv.vectors), [wv.vectors, getattr(embedding, "contexts", None)]

    def grown(stream: int) -> Floats:
        old: Floats | None = matrices[stream]
        before = 0 if old is None else len(old)
        if old is not None and before == len(wv):
            return old
        matrix = np.empty((len(wv), embedding.vector_size), np.float32)
        if old is not None:
            matrix[:before] = old
        _fill_with_starts(model, matrix[before:], stream, before)
        return matrix

    locks = np.asarray(getattr(wv, "vectors_lockf", 1))
    if locks.shape == (old_words,) and old_words > 1:  # new words are not locked
        wv.vectors_lockf = np.pad(locks, (0, len(wv) - old_words), constant_values=1)
    wv.allocate_vecattrs()
    wv.vectors, embedding.contexts = grown(0), grown(1)
    if embedding.pretrained is not None and len(wv):
        _start_from(embedding.pretrained, embedding, old_words)
        embedding.pretrained = None
    if embedding.table:
        embedding.extend_table(settings)
    else:
        embedding.remake_table()
    embedding.note_new_vectors(settings)


def document_starts(model: Doc2Vec, count: int) -> Floats:
    release_free_memory()
    starts = np.empty((count, model.vector_size), np.float32)
    _fill_with_starts(model, starts, _DOCUMENT_STREAM, len(model.dv))
    return starts


def add_documents(model: Doc2Vec, tags: Tags) -> None:
    """Give a corpus's new documents their rows, with starting vectors."""
    tagging.register(model.dv, tags, lambda count: document_starts(model, count))
    release_free_memory()
