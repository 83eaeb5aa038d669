"""Vectors for new documents. Only ``Inferrer.add`` writes to the model, and only to ``dv``."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core import arguments, sphere
from gensim_jose.core.batch import Batch, Floats, Indices, offsets_of
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.parallel import map_ahead
from gensim_jose.corpus.census import find_labels
from gensim_jose.corpus.documents import DocumentPass, refuse_non_corpus
from gensim_jose.corpus.notes import Notes
from gensim_jose.corpus.numbering import Numbering
from gensim_jose.corpus.readers import Reading
from gensim_jose.jose_inner import Kernel
from gensim_jose.model import columns, positions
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


class _Work(NamedTuple):
    batch: Batch
    # Where there are subwords: each document's words that the model has not seen.
    unseen: list[list[Any]] | None


def _batches(
    embedding: Embedding, documents: Iterable[Iterable[Any]], keeps_unseen: bool
) -> Iterator[_Work]:
    words: list[Any] = []
    offsets = [0]
    numbering = Numbering(embedding.wv.key_to_index)

    def encoded() -> _Work:
        try:
            tokens = numbering.number(words)
        except TypeError as error:
            raise TypeError(
                f"a document must be a flat list of words ({error}); for many, use infer_vectors"
            ) from None
        is_known = tokens >= 0
        unseen: list[list[Any]] | None = None
        if keeps_unseen and not is_known.all():
            unseen = [[] for _ in offsets[1:]]
            places = np.flatnonzero(~is_known)
            for place, owner in strict_zip(places, np.searchsorted(offsets, places, "right")):
                unseen[owner - 1].append(words[place])
        if (known := embedding.known_words()) < len(embedding.wv):
            is_known &= tokens < known
        return _Work(Batch.untagged(tokens[is_known], offsets_of(is_known)[offsets]), unseen)

    for its_words in documents:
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
        self._schedule = given["alpha"], given["min_alpha"], given["epochs"], settings.seed
        self._kernel = Kernel(settings.rule(), embedding.inference_weights(settings))
        pairs = (settings.window + 1) * (settings.negative + 1)
        self._work_a_token = (1 + given["epochs"] * pairs) * embedding.vector_size
        self._tables = embedding.current_tables(settings)
        self._subwords = embedding.wv.subword_table()

    def _infer(self, work: _Work) -> Floats:
        rates = self._tables.document_rates(work.batch.lengths)
        guesses = None
        if self._subwords and work.unseen:
            guesses = self._subwords.pool(work.unseen, self._tables.pooling, self._embedding.centre)
        vectors = self._kernel.infer(work.batch, rates, *self._schedule, extras=guesses)
        if not np.isfinite(vectors).all():
            raise ValueError("wv.vectors holds NaN or a huge number; replace that row")
        return vectors

    def one(self, document: Iterable[Any]) -> Floats:
        words = getattr(document, "words", document)
        if isinstance(words, (str, bytes)) or not hasattr(words, "__iter__"):
            raise TypeError(
                f"a document must be a list of strings, not a single {type(words).__name__}; "
                "split it into words as the training corpus was, such as with model.tokenize(text)"
            )
        (work,) = _batches(self._embedding, [words], bool(self._subwords))
        if len(work.batch.tokens) * self._work_a_token < _LONG_WORK:
            vectors = self._infer(work)
        else:
            (vectors,) = map_ahead(self._infer, [work], 1, on_exit=self._kernel.stop)
        vector: Floats = vectors[0]
        return vector

    def many(self, documents: Iterable[Any], reading: Reading) -> Floats:
        refuse_non_corpus(documents)
        read = DocumentPass(documents, reading.raw_tokenizer, Notes(), reading.temp_dir)
        return self.of_tokens(read.words(), reading.workers)

    def of_tokens(self, documents: Iterable[Iterable[Any]], workers: int | None) -> Floats:
        threads = arguments.checked(workers=workers)["workers"]
        batches = _batches(self._embedding, documents, bool(self._subwords))
        results = map_ahead(self._infer, batches, threads, on_exit=self._kernel.stop)
        # Appending to one buffer holds the result once; concatenating would hold it twice.
        rows = bytearray()
        with contextlib.closing(results):
            for vectors in results:
                rows += vectors.data
        return np.frombuffer(rows, np.float32).reshape(-1, self._embedding.vector_size)

    def add(self, documents: Iterable[Any], reading: Reading) -> list[Hashable]:
        """Infer documents, and append their new tags to ``dv``. Returns those."""
        refuse_non_corpus(documents)
        embedding, dv, notes = self._embedding, self._embedding.dv, Notes()
        read = DocumentPass(documents, reading.raw_tokenizer, notes, reading.temp_dir)
        tag_lists: list[Sequence[Hashable]] = []
        lengths: list[int] = []

        def words_of_each() -> Iterator[Sequence[Any]]:
            for number, (words, tags) in enumerate(read.tagged()):
                tag_lists.append(tags if notes.opening else _new_tags(dv, tags, number))
                lengths.append(len(words))
                yield words

        inferred = self.of_tokens(words_of_each(), reading.workers)
        if notes.has_ids:
            _refuse_other_type_of_id(dv, tag_lists)
        with CHANGING:
            embedding.refuse_growth_in_training()
            if np.shape(dv.vectors) != (len(dv), embedding.vector_size):
                raise ValueError(
                    f"dv.vectors must have one row of {embedding.vector_size} for each of its keys"
                )
            if notes.opening:
                start = positions.claim(embedding, notes.opening, np.array(lengths))
                tag_lists = [[start + number] for number in range(len(tag_lists))]
            # Another thread may have taken a tag meanwhile.
            tag_lists = [_new_tags(dv, tags, number) for number, tags in enumerate(tag_lists)]
            before = len(dv)
            if tag_lists:
                self._append(inferred, tag_lists, np.array(lengths, np.int64))
            added: list[Hashable] = dv.index_to_key[before:]
            columns.store(dv, np.arange(before, len(dv)), notes.columns)
            if notes.previews:
                embedding.previews = embedding.previews | dict(strict_zip(added, notes.previews))
        return added

    def _append(
        self, inferred: Floats, tag_lists: list[Sequence[Hashable]], lengths: Indices
    ) -> None:
        dv = self._embedding.dv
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
            "added. Leave it out or, to replace the earlier one, remove that first."
        )
    return new


def _refuse_other_type_of_id(dv: Vectors, tag_lists: list[Sequence[Hashable]]) -> None:
    """A frame may have the int 7 where its CSV file has the text "7"."""
    for (tag,) in tag_lists:
        is_digits = isinstance(tag, str) and tag.isdecimal() and len(tag) < 20
        twin = int(str(tag)) if is_digits else str(tag)
        if twin != tag and str(twin) == str(tag) and twin in dv.key_to_index:
            raise ValueError(
                f"the id {tag!r} is in the model as {twin!r}, and nothing was added. Leave that "
                "row out, and give the ids one type."
            )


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
