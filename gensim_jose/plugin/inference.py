"""Inferring the vectors of new documents, without changing the model's vectors.

``Inferrer`` accepts documents in several forms, and processes all of them in the same steps:

1. Split the documents into batches, and convert each token to its row in ``wv``.
2. Drop unknown tokens. If the model uses subwords, list them separately for each document.
3. Let the kernel pool each document's word vectors and, if needed, run gradient descent.
"""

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
from gensim_jose.corpus.metadata import CorpusMetadata
from gensim_jose.corpus.numbering import Numbering
from gensim_jose.corpus.scanner import SeenWords, scan
from gensim_jose.corpus.tokenizers import Tokenizer, get_tokenizer, spaced_lines
from gensim_jose.plugin.kernel.jose_inner import Kernel
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.reading import read_options_of
from gensim_jose.plugin.model.settings import Settings

# Gradient descent starts from the pooled vector, which is already close, so few epochs are needed.
DEFAULT_EPOCHS = 2
DEFAULT_EPOCHS_UNREFINED = 10
DEFAULT_ALPHA = 0.04
DEFAULT_MIN_ALPHA = 0.0001

_BATCH_ITEMS = 1 << 14
_BATCH_CHARACTERS = 1 << 18
# Python cannot handle Ctrl-C while the main thread is in the kernel. A document that takes at least
# this many multiply-adds is therefore inferred in another thread.
_MIN_COST_FOR_THREAD = 1 << 27


class _Job(NamedTuple):
    """A batch of documents that is ready for the kernel."""

    batch: Batch
    # Each document's out-of-vocabulary words. None if there are none, or subwords are not in use.
    unseen: list[list[Any]] | None


def _is_list_of_texts(documents: Any) -> bool:
    return isinstance(documents, Collection) and all(isinstance(item, str) for item in documents)


class Inferrer:
    """Infers document vectors for one model and one learning-rate schedule.

    The constructor validates the arguments and sets up the kernel. Callers with many small requests
    can keep an instance for as long as ``is_current`` returns True.
    """

    def __init__(
        self,
        model: BaseModel,
        alpha: float | None = None,
        min_alpha: float | None = None,
        epochs: int | None = None,
    ) -> None:
        # Pending pooling must run first, because it also learns the pooling weights.
        if isinstance(model.dv, Documents):
            model.dv.pool_if_pending()
        embedding, settings = model.embedding, Settings.of(model)
        has_schedule = not (alpha is None and min_alpha is None and epochs is None)
        if epochs is None:
            epochs = DEFAULT_EPOCHS if settings.refine else DEFAULT_EPOCHS_UNREFINED
        schedule = arguments.checked(
            alpha=DEFAULT_ALPHA if alpha is None else alpha,
            min_alpha=DEFAULT_MIN_ALPHA if min_alpha is None else min_alpha,
            epochs=epochs,
        )
        if not embedding.infers_by_descent(settings) and not has_schedule:
            schedule["epochs"] = 0  # gradient descent would not improve the pooled vector
        self._model, self._embedding = model, embedding
        self._schedule = schedule["alpha"], schedule["min_alpha"], schedule["epochs"], settings.seed
        self._kernel = Kernel(settings.rule(), embedding.inference_weights(settings))
        pairs_per_token = (settings.rule().window + 1) * (settings.negative + 1)
        self._cost_per_token = (1 + schedule["epochs"] * pairs_per_token) * embedding.vector_size
        self._tables = embedding.current_lookup_tables(settings)
        self._subwords = embedding.subword_table()
        self._settings, self._inputs = settings, self._model_inputs()

    def is_current(self) -> bool:
        """Return whether this instance still reflects the model, and so can be reused."""
        model = self._model
        model.dv.pool_if_pending()
        return (
            all(map(operator.is_, self._inputs, self._model_inputs()))
            and self._settings.equal_to(vars(model))
            and not self._kernel.stopped
        )

    def _model_inputs(self) -> tuple[object, ...]:
        """Return the model's arrays and tables, which ``is_current`` compares by identity."""
        embedding = self._model.embedding
        arrays = embedding.wv.vectors, embedding.contexts, embedding.centre, embedding.table
        return embedding.lookup_tables, embedding.wv.expandos.get("pool_weight"), *arrays

    def _make_job(self, tokens: Tokens, offsets: Any, word_at: Callable[[Any], Any]) -> _Job:
        """Build a job from tokens that are rows of ``wv``, or -1 for unknown words.

        `offsets` gives the document boundaries, and ``word_at(i)`` returns the word of token i.
        """
        is_known = tokens >= 0
        unseen: list[list[Any]] | None = None
        if self._subwords and not is_known.all():
            unseen = [[] for _ in offsets[1:]]
            positions = np.flatnonzero(~is_known)
            for position, next_document in strict_zip(
                positions, np.searchsorted(offsets, positions, "right")
            ):
                unseen[next_document - 1].append(word_at(position))
        # Ignore words that the user appended to wv, because they have no pooling weights.
        if (vocabulary_size := self._embedding.vocabulary_size()) < len(self._embedding.wv):
            is_known &= tokens < vocabulary_size
        return _Job(Batch.untagged(tokens[is_known], offsets_of(is_known)[offsets]), unseen)

    def _jobs_from_tokens(self, documents: Iterable[Iterable[Any]]) -> Iterator[_Job]:
        """Yield jobs for documents that are sequences of tokens."""
        words: list[Any] = []
        offsets = [0]
        numbering = Numbering(self._embedding.wv.key_to_index)

        def make_job() -> _Job:
            try:
                tokens = numbering.number(words)
            except TypeError as error:
                raise TypeError(
                    f"a document must be a flat list of words ({error}); "
                    "to infer several documents, use infer_vectors"
                ) from None
            return self._make_job(tokens, offsets, words.__getitem__)

        for document in documents:
            words.extend(document)
            offsets.append(len(words))
            if len(words) + len(offsets) >= _BATCH_ITEMS:
                yield make_job()
                words, offsets = [], [0]
        if len(offsets) > 1:
            yield make_job()

    def _jobs_from_texts(self, texts: Iterable[str], split: Tokenizer) -> Iterator[_Job]:
        """Yield jobs for raw texts.

        The compiled scanner splits the texts, so that Python looks up each distinct word only once.
        """
        texts, key_to_index = list(texts), self._embedding.wv.key_to_index
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        cuts = np.union1d([0, len(texts)], cut_points(lengths, _BATCH_CHARACTERS)).tolist()
        seen, rows = SeenWords(), np.empty(0, np.int32)
        words: list[str] = []
        for start, stop in zip(cuts, cuts[1:]):
            distinct, _, tokens, line_ends = scan(spaced_lines([*texts[start:stop], ""], split))
            word_indices, new_words_utf8 = seen.add(distinct)
            new_words = new_words_utf8.decode().split("\n")[:-1]
            words.extend(new_words)
            rows = np.concatenate([rows, look_up(key_to_index, new_words)])
            yield self._make_job_from_indices(
                word_indices.take(tokens), np.append(0, line_ends), words, rows
            )

    def _make_job_from_indices(
        self, tokens: Tokens, offsets: Indices, words: Sequence[Any], rows: Tokens
    ) -> _Job:
        """Build a job from indices into `words`. `rows` has each word's row in ``wv``, or -1."""
        return self._make_job(rows.take(tokens), offsets, lambda position: words[tokens[position]])

    def _infer(self, job: _Job) -> Floats:
        """Run the kernel on one job, and return a vector for each of its documents."""
        rates = self._tables.document_rates(job.batch.lengths)
        unseen_word_sums = None
        if self._subwords and job.unseen:
            unseen_word_sums = self._subwords.pool(
                job.unseen, self._tables.pooling, self._embedding.centre
            )
        vectors = self._kernel.infer(job.batch, rates, *self._schedule, extras=unseen_word_sums)
        if not np.isfinite(vectors).all():
            raise ValueError(
                "wv.vectors contains NaN or an extremely large number; replace the affected rows"
            )
        return vectors

    def infer_one(self, document: Iterable[Any]) -> Floats:
        """Infer the vector of one document, given as its tokens or as a ``TaggedDocument``."""
        words = getattr(document, "words", document)
        if isinstance(words, (str, bytes)) or not hasattr(words, "__iter__"):
            raise TypeError(
                f"a document must be a list of strings, not a single {type(words).__name__}; "
                "split it into words as the training corpus was, such as with model.tokenize(text)"
            )
        (job,) = self._jobs_from_tokens([words])
        if len(job.batch.tokens) * self._cost_per_token < _MIN_COST_FOR_THREAD:
            vectors = self._infer(job)
        else:
            (vectors,) = map_ahead(self._infer, [job], 1, on_abort=self._kernel.stop)
        vector: Floats = vectors[0]
        return vector

    def infer_many(self, documents: Iterable[Any]) -> Floats:
        """Infer a vector for each document of any corpus that ``JoSE.infer_vectors`` accepts."""
        refuse_non_corpus(documents)
        read_options = read_options_of(self._model)
        if read_options.raw_tokenizer and _is_list_of_texts(documents):
            jobs = self._jobs_from_texts(documents, get_tokenizer(read_options.raw_tokenizer))
            return self._run_jobs(jobs, read_options.workers)
        corpus_pass = DocumentPass(
            documents, read_options.raw_tokenizer, CorpusMetadata(), read_options.temp_dir
        )
        return self.infer_tokens(corpus_pass.words(), read_options.workers)

    def infer_tokens(self, documents: Iterable[Iterable[Any]], workers: int | None) -> Floats:
        """Infer a vector for each sequence of tokens."""
        return self._run_jobs(self._jobs_from_tokens(documents), workers)

    def infer_batch(self, batch: Batch) -> Floats:
        """Infer a vector for each piece of a batch whose tokens are already rows of ``wv``."""
        return self._infer(self._make_job(batch.tokens, batch.offsets, lambda _: None))

    def infer_loaded(self, corpus: LoadedCorpus, documents: Indices) -> Floats:
        """Infer the vectors of a corpus's documents at the given ascending indices."""
        texts, words = corpus.texts_of(documents), corpus.words
        rows = look_up(self._embedding.wv.key_to_index, words)
        cuts = np.union1d([0, len(texts)], cut_points(texts.lengths, _BATCH_ITEMS))
        parts = map(texts.slice, cuts[:-1], cuts[1:])
        jobs = (
            self._make_job_from_indices(part.tokens, part.offsets, words, rows) for part in parts
        )
        return self._run_jobs(jobs, self._model.workers)

    def _run_jobs(self, jobs: Iterable[_Job], workers: int | None) -> Floats:
        """Run the jobs in parallel, and return all their vectors in order."""
        threads = arguments.checked(workers=workers)["workers"]
        results = map_ahead(self._infer, jobs, threads, on_abort=self._kernel.stop)
        # Append to one buffer, because np.concatenate would need memory for the result twice.
        buffer = bytearray()
        with contextlib.closing(results):
            for vectors in results:
                buffer += vectors.data
        return np.frombuffer(buffer, np.float32).reshape(-1, self._embedding.vector_size)
