"""Vectors for new documents. Only ``Inferrer.add`` writes to the model, and only to ``dv``."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gensim_jose.core import arguments, sphere
from gensim_jose.core.batch import Batch, Floats, Indices, offsets_of
from gensim_jose.core.parallel import map_ahead
from gensim_jose.corpus.census import find_labels
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.readers import words_and_tags
from gensim_jose.jose_inner import Kernel
from gensim_jose.model.documents import Facts, append
from gensim_jose.model.embedding import Embedding
from gensim_jose.model.keyed_vectors import CHANGING, Vectors
from gensim_jose.model.settings import Settings

# Passes start from the pooled words, already close, so few are needed.
EPOCHS = 2
PAPER_EPOCHS = 10
ALPHA = 0.04
MIN_ALPHA = 0.0001

_BATCH_ITEMS = 1 << 14
# A call of more multiply-adds than this gets a thread, so that the caller's can hear Ctrl-C.
_LONG_WORK = 1 << 27


def _batches(embedding: Embedding, documents: Iterable[Any]) -> Iterator[Batch]:
    words: list[Any] = []
    offsets = [0]

    def encoded() -> Batch:
        try:
            tokens = look_up(embedding.wv.key_to_index, words)
        except TypeError as error:
            raise TypeError(
                f"a document must be a flat list of words ({error}); for many, use infer_vectors"
            ) from None
        is_known = tokens >= 0
        if (known := embedding.known_words()) < len(embedding.wv):
            is_known &= tokens < known
        return Batch.untagged(tokens[is_known], offsets_of(is_known)[offsets])

    for document in documents:
        its_words = getattr(document, "words", document)
        if isinstance(its_words, str | bytes) or not hasattr(its_words, "__iter__"):
            raise TypeError(
                f"a document must be a list of strings, not a single {type(its_words).__name__}; "
                "split it into words as the training corpus was"
            )
        words.extend(its_words)
        offsets.append(len(words))
        if len(words) + len(offsets) >= _BATCH_ITEMS:
            yield encoded()
            words, offsets = [], [0]
    if len(offsets) > 1:
        yield encoded()


class Inferrer:
    """One model's inference, with its arguments checked."""

    def __init__(
        self,
        embedding: Embedding,
        settings: Settings,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> None:
        has_schedule = not (alpha is None and min_alpha is None and epochs is None)
        if epochs is None:
            epochs = EPOCHS if settings.refine else PAPER_EPOCHS
        given = arguments.checked(
            alpha=ALPHA if alpha is None else alpha,
            min_alpha=MIN_ALPHA if min_alpha is None else min_alpha,
            epochs=epochs,
        )
        if embedding.has_learned_pooling and settings.refine and not has_schedule:
            given["epochs"] = 0  # the pooled vector alone is as good
        self._embedding, self._seed = embedding, settings.seed
        self._schedule = (*given.values(), settings.seed)
        self._kernel = Kernel(settings.rule(), embedding.inference_weights(settings))
        pairs = (settings.window + 1) * (settings.negative + 1)
        self._work_a_token = (1 + given["epochs"] * pairs) * embedding.vector_size
        self._tables = embedding.current_tables(settings)

    def _infer(self, batch: Batch) -> Floats:
        rates = self._tables.document_rates(batch.lengths)
        vectors = self._kernel.infer(batch, rates, *self._schedule)
        if not np.isfinite(vectors).all():
            raise ValueError("wv.vectors holds NaN or a huge number; replace that row")
        return vectors

    def one(self, words: Iterable[Any]) -> Floats:
        (batch,) = _batches(self._embedding, [words])
        if len(batch.tokens) * self._work_a_token < _LONG_WORK:
            vectors = self._infer(batch)
        else:
            (vectors,) = map_ahead(self._infer, [batch], 1, on_exit=self._kernel.stop)
        vector: Floats = vectors[0]
        return vector

    def many(self, documents: Iterable[Any], workers: int | None) -> Floats:
        threads = arguments.checked(workers=workers)["workers"]
        batches = _batches(self._embedding, documents)
        results = map_ahead(self._infer, batches, threads, on_exit=self._kernel.stop)
        # Appending to one buffer holds the result once; concatenating would hold it twice.
        rows = bytearray()
        with contextlib.closing(results):
            for vectors in results:
                rows += vectors.data
        return np.frombuffer(rows, np.float32).reshape(-1, self._embedding.vector_size)

    def add(self, documents: Iterable[Any], workers: int | None) -> None:
        """Infer tagged documents, and append their new tags to ``dv``."""
        dv = self._embedding.dv
        tag_lists: list[Sequence[Hashable]] = []
        lengths: list[int] = []

        def words_of_each() -> Iterator[Sequence[Any]]:
            for number, document in enumerate(documents):
                words, tags = words_and_tags(document, number)
                tag_lists.append(_new_tags(dv, tags, number))
                lengths.append(len(words))
                yield words

        inferred = self.many(words_of_each(), workers)
        with CHANGING:
            self._embedding.refuse_growth_in_training()
            # Another thread may have taken a tag meanwhile.
            tag_lists = [_new_tags(dv, tags, number) for number, tags in enumerate(tag_lists)]
            self._append(inferred, tag_lists, np.array(lengths, np.int64))

    def _append(
        self, inferred: Floats, tag_lists: list[Sequence[Hashable]], lengths: Indices
    ) -> None:
        dv, size = self._embedding.dv, self._embedding.vector_size
        if np.shape(dv.vectors) != (len(dv), size):
            raise ValueError(f"dv.vectors must have one row of {size} for each of its keys")
        if not tag_lists:
            return
        new_rows: dict[Hashable, int] = {}
        rows = [new_rows.setdefault(tag, len(new_rows)) for tags in tag_lists for tag in tags]
        tag_counts = np.array([len(tags) for tags in tag_lists], np.int64)
        vectors, facts = _mean_by_tag(inferred, lengths, np.array(rows, np.int64), tag_counts)
        # As in training, a document with no known word is stored at a random start.
        if facts.is_wordless.any():
            starts = np.empty_like(vectors[facts.is_wordless])
            sphere.fill_random(starts, [self._seed, 2, len(dv)], 0)
            vectors[facts.is_wordless] = starts
        sphere.normalise(vectors)
        append(dv, list(new_rows), facts, vectors)


def _new_tags(dv: Vectors, tags: Sequence[Hashable], number: int) -> list[Hashable]:
    plain = [tag.item() if isinstance(tag, np.generic) else tag for tag in tags]
    new = [tag for tag in plain if dv.row_of(tag) < 0]
    if not new:
        raise ValueError(
            f"document {number} has no new tag among {list(tags)!r}, and nothing was "
            "added. To replace a vector, assign dv[tag] = model.infer_vector(words)."
        )
    return new


def _mean_by_tag(
    inferred: Floats, lengths: Indices, rows: Indices, tag_counts: Indices
) -> tuple[Floats, Facts]:
    """Give each row the mean of its documents, by length. `rows` holds each document's in turn."""
    sources = np.repeat(np.arange(len(inferred)), tag_counts)
    lengths = lengths[sources]
    word_counts = np.bincount(rows, lengths).astype(np.int64)
    shares = (lengths / np.maximum(word_counts[rows], 1)).astype(np.float32)
    vectors = np.zeros((len(word_counts), inferred.shape[1]), np.float32)
    np.add.at(vectors, rows, inferred[sources] * shares[:, None])
    is_wordless = np.logical_not(vectors.any(axis=1))
    doc_counts = np.bincount(rows)
    is_label = find_labels(rows, tag_counts, doc_counts)
    return vectors, Facts(word_counts, doc_counts, is_wordless, is_label)
