"""Vectors for new documents. Nothing here writes to the model."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gensim_jose.core import arguments
from gensim_jose.core.batch import Batch, Floats, Indices, Tokens, cut_points, offsets_of
from gensim_jose.core.compat import strict_zip
from gensim_jose.core.parallel import map_ahead
from gensim_jose.corpus.documents import DocumentPass, refuse_non_corpus
from gensim_jose.corpus.lexicon import look_up
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.metadata import Notes
from gensim_jose.corpus.numbering import Numbering
from gensim_jose.corpus.scanner import SeenWords, scan
from gensim_jose.corpus.tokenizers import Tokenizer, spaced_lines, tokenizer_named
from gensim_jose.plugin.kernel.jose_inner import Kernel
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.reading import reading_of
from gensim_jose.plugin.model.settings import Settings

# Passes start from the pooled words, already close, so few are needed.
EPOCHS = 2
PAPER_EPOCHS = 10
ALPHA = 0.04
MIN_ALPHA = 0.0001

_BATCH_ITEMS = 1 << 14
_BATCH_CHARACTERS = 1 << 18
# A call of more multiply-adds than this gets a thread, so that the caller's can hear Ctrl-C.
_LONG_WORK = 1 << 27


class _Work(NamedTuple):
    batch: Batch
    # Where there are subwords: each document's words that the model has not seen.
    unseen: list[list[Any]] | None


def _is_list_of_texts(documents: Any) -> bool:
    return isinstance(documents, Collection) and all(isinstance(each, str) for each in documents)


class Inferrer:
    """One model's inference, with its arguments checked."""

    def __init__(
        self,
        model: BaseModel,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> None:
        if isinstance(model.dv, Documents):  # that also learns the pooling weights
            model.dv.finish_if_pending()
        embedding, settings = model.embedding, Settings.of(model)
        has_schedule = not (alpha is None and min_alpha is None and epochs is None)
        if epochs is None:
            epochs = EPOCHS if settings.refine else PAPER_EPOCHS
        given = arguments.checked(
            alpha=ALPHA if alpha is None else alpha,
            min_alpha=MIN_ALPHA if min_alpha is None else min_alpha,
            epochs=epochs,
        )
        if not embedding.infers_by_steps(settings) and not has_schedule:
            given["epochs"] = 0  # the pooled vector alone is as good
        self._model, self._embedding = model, embedding
        self._schedule = given["alpha"], given["min_alpha"], given["epochs"], settings.seed
        self._kernel = Kernel(settings.rule(), embedding.inference_weights(settings))
        pairs = (settings.rule().window + 1) * (settings.negative + 1)
        self._work_a_token = (1 + given["epochs"] * pairs) * embedding.vector_size
        self._tables = embedding.current_tables(settings)
        self._subwords = embedding.subword_table()
        self._settings, self._sources = settings, self._present_sources()

    def is_current(self) -> bool:
        """Whether a new one would give the same, so that this can serve another call."""
        model = self._model
        model.dv.finish_if_pending()
        return (
            all(map(operator.is_, self._sources, self._present_sources()))
            and self._settings.equal_to(vars(model))
            and not self._kernel.stopped
        )

    def _present_sources(self) -> tuple[object, ...]:
        embedding = self._model.embedding
        arrays = embedding.wv.vectors, embedding.contexts, embedding.centre, embedding.table
        return embedding.tables, embedding.wv.expandos.get("pool_weight"), *arrays

    def _work(self, tokens: Tokens, offsets: Any, word_at: Callable[[Any], Any]) -> _Work:
        """`tokens` are the model's rows, or -1 for a word that `word_at` its place gives."""
        is_known = tokens >= 0
        unseen: list[list[Any]] | None = None
        if self._subwords and not is_known.all():
            unseen = [[] for _ in offsets[1:]]
            places = np.flatnonzero(~is_known)
            for place, owner in strict_zip(places, np.searchsorted(offsets, places, "right")):
                unseen[owner - 1].append(word_at(place))
        if (known := self._embedding.known_words()) < len(self._embedding.wv):
            is_known &= tokens < known
        return _Work(Batch.untagged(tokens[is_known], offsets_of(is_known)[offsets]), unseen)

    def _batches(self, documents: Iterable[Iterable[Any]]) -> Iterator[_Work]:
        words: list[Any] = []
        offsets = [0]
        numbering = Numbering(self._embedding.wv.key_to_index)

        def encoded() -> _Work:
            try:
                tokens = numbering.number(words)
            except TypeError as error:
                raise TypeError(
                    f"a document must be a flat list of words ({error}); "
                    "for many, use infer_vectors"
                ) from None
            return self._work(tokens, offsets, words.__getitem__)

        for its_words in documents:
            words.extend(its_words)
            offsets.append(len(words))
            if len(words) + len(offsets) >= _BATCH_ITEMS:
                yield encoded()
                words, offsets = [], [0]
        if len(offsets) > 1:
            yield encoded()

    def _batches_of_texts(self, texts: Iterable[str], split: Tokenizer) -> Iterator[_Work]:
        """Use the compiled scanner, so that Python handles each distinct word only once."""
        texts, index = list(texts), self._embedding.wv.key_to_index
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        cuts = np.union1d([0, len(texts)], cut_points(lengths, _BATCH_CHARACTERS)).tolist()
        seen, rows = SeenWords(), np.empty(0, np.int32)
        words: list[str] = []
        for start, stop in zip(cuts, cuts[1:]):
            distinct, _, tokens, line_ends = scan(spaced_lines([*texts[start:stop], ""], split))
            numbers, encoded = seen.add(distinct)
            new_words = encoded.decode().split("\n")[:-1]
            words.extend(new_words)
            rows = np.concatenate([rows, look_up(index, new_words)])
            yield self._work_of_numbered(numbers.take(tokens), np.append(0, line_ends), words, rows)

    def _work_of_numbered(
        self, tokens: Tokens, offsets: Indices, words: Sequence[Any], rows: Tokens
    ) -> _Work:
        """`tokens` are indices of `words`, and `rows` has each of those words' row in the model."""
        return self._work(rows.take(tokens), offsets, lambda place: words[tokens[place]])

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
        (work,) = self._batches([words])
        if len(work.batch.tokens) * self._work_a_token < _LONG_WORK:
            vectors = self._infer(work)
        else:
            (vectors,) = map_ahead(self._infer, [work], 1, on_abort=self._kernel.stop)
        vector: Floats = vectors[0]
        return vector

    def many(self, documents: Iterable[Any]) -> Floats:
        refuse_non_corpus(documents)
        reading = reading_of(self._model)
        if reading.raw_tokenizer and _is_list_of_texts(documents):
            batches = self._batches_of_texts(documents, tokenizer_named(reading.raw_tokenizer))
            return self._all(batches, reading.workers)
        read = DocumentPass(documents, reading.raw_tokenizer, Notes(), reading.temp_dir)
        return self.of_tokens(read.words(), reading.workers)

    def of_tokens(self, documents: Iterable[Iterable[Any]], workers: int | None) -> Floats:
        return self._all(self._batches(documents), workers)

    def of_batch(self, batch: Batch) -> Floats:
        """Infer each piece of a batch whose tokens are the model's rows."""
        return self._infer(self._work(batch.tokens, batch.offsets, lambda _: None))

    def of_loaded(self, corpus: LoadedCorpus, documents: Indices) -> Floats:
        """Infer some of a corpus's documents, given in ascending order."""
        texts, words = corpus.texts_of(documents), corpus.words
        rows = look_up(self._embedding.wv.key_to_index, words)
        cuts = np.union1d([0, len(texts)], cut_points(texts.lengths, _BATCH_ITEMS))
        parts = map(texts.slice, cuts[:-1], cuts[1:])
        work = (self._work_of_numbered(part.tokens, part.offsets, words, rows) for part in parts)
        return self._all(work, self._model.workers)

    def _all(self, batches: Iterable[_Work], workers: int | None) -> Floats:
        threads = arguments.checked(workers=workers)["workers"]
        results = map_ahead(self._infer, batches, threads, on_abort=self._kernel.stop)
        # Appending to one buffer holds the result once; concatenating would hold it twice.
        rows = bytearray()
        with contextlib.closing(results):
            for vectors in results:
                rows += vectors.data
        return np.frombuffer(rows, np.float32).reshape(-1, self._embedding.vector_size)
