"""Vectors for new documents. Only ``add_documents`` writes to the model, and only to ``dv``."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gensim_jose import arguments, sphere, vocabulary, weights
from gensim_jose.batch import Batch, Floats, offsets_of
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.readers import words_and_tags
from gensim_jose.jose_inner import Kernel
from gensim_jose.parallel import map_ahead

# Inference starts from the pooled words, already close, so it needs few passes.
EPOCHS = 2
PAPER_EPOCHS = 10
ALPHA = 0.04
MIN_ALPHA = 0.0001

_BATCH_ITEMS = 1 << 14


def _batches(model: Any, documents: Iterable[Any]) -> Iterator[Batch]:
    words: list[Any] = []
    offsets = [0]

    def encoded() -> Batch:
        try:
            tokens = look_up(model.wv.key_to_index, words, len(words))
        except TypeError as error:
            raise TypeError(
                f"a document must be a flat list of words ({error}); for many, use infer_vectors"
            ) from None
        is_known = tokens >= 0
        if (known := weights.known_words(model)) < len(model.wv):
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
        self, model: Any, alpha: float | None, min_alpha: float | None, epochs: int | None
    ) -> None:
        settings = arguments.checked_settings(model, arguments.INFERENCE_SETTINGS)
        given = arguments.checked(
            alpha=ALPHA if alpha is None else alpha,
            min_alpha=MIN_ALPHA if min_alpha is None else min_alpha,
            epochs=(EPOCHS if model.refine else PAPER_EPOCHS) if epochs is None else epochs,
        )
        self._model = model
        self._schedule = (*given.values(), settings["seed"])
        self._kernel = Kernel(weights.rule_of(model), weights.inference_weights(model))

    def _infer(self, batch: Batch) -> Floats:
        rates = weights.document_rates(self._model, batch.lengths)
        vectors = self._kernel.infer(batch, rates, *self._schedule)
        if not np.isfinite(vectors).all():
            raise ValueError("wv.vectors holds NaN or a huge number; replace that row")
        return vectors

    def one(self, words: Iterable[Any]) -> Floats:
        (batch,) = _batches(self._model, [words])
        return self._infer(batch)[0]  # type: ignore[no-any-return]

    def many(self, documents: Iterable[Any]) -> Floats:
        workers = arguments.checked(workers=self._model.workers)["workers"]
        batches = _batches(self._model, documents)
        results = map_ahead(self._infer, batches, workers, on_exit=self._kernel.stop)
        # Appending to one buffer holds the result once; concatenating would hold it twice.
        rows = bytearray()
        with contextlib.closing(results):
            for vectors in results:
                rows += vectors.data
        return np.frombuffer(rows, np.float32).reshape(-1, self._model.vector_size)


def add_documents(model: Any, documents: Iterable[Any], inferrer: Inferrer) -> None:
    dv = model.dv
    new_rows: dict[Any, int] = {}
    links: list[tuple[int, int, int]] = []  # a document, one of its new tags, its length

    def words_of_each() -> Iterator[Sequence[Any]]:
        for number, document in enumerate(documents):
            words, tags = words_and_tags(document, number)
            new = [tag.item() if isinstance(tag, np.generic) else tag for tag in tags]
            new = [tag for tag in new if dv.row_of(tag) < 0]
            if not new:
                raise ValueError(
                    f"document {number} has no new tag among {list(tags)!r}, and nothing was "
                    "added. To replace a vector, assign dv[tag] = model.infer_vector(words)."
                )
            links.extend((number, new_rows.setdefault(t, len(new_rows)), len(words)) for t in new)
            yield words

    inferred = inferrer.many(words_of_each())
    before = len(dv)
    if np.shape(dv.vectors) != (before, model.vector_size):
        raise ValueError(
            f"dv.vectors must have one row of {model.vector_size} for each of its keys"
        )
    if not links:
        return
    sources, rows, lengths = np.array(links).T
    word_counts, doc_counts = np.bincount(rows, lengths), np.bincount(rows)
    vectors = np.zeros((len(new_rows), model.vector_size), np.float32)
    shares = lengths / np.maximum(word_counts[rows], 1)
    np.add.at(vectors, rows, inferred[sources] * shares.astype(np.float32)[:, None])
    # As in training, a document with no known word is stored at a random start.
    empty = ~vectors.any(axis=1)
    if empty.any():
        starts = np.empty_like(vectors[empty])
        sphere.fill_random(starts, [model.seed, 2, before], 0)
        vectors[empty] = starts
    sphere.normalise(vectors)

    size = before + len(vectors)
    matrix = dv.extended("vectors", np.asarray(dv.vectors, np.float32), size)
    matrix[before:] = vectors
    attributes = {"word_count": word_counts, "doc_count": doc_counts, "is_wordless": empty}
    for name, values in attributes.items():
        dv.expandos.setdefault(name, np.zeros(0, bool if values is empty else np.int64))
        dv.expandos[name] = dv.extended(name, dv.expandos[name], size)
        dv.expandos[name][before:] = values
    vocabulary.grow_locks(dv, before, size)
    dv.append_tags(list(new_rows))
    dv.vectors, dv.norms = matrix, None
