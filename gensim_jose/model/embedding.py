"""A model's words, contexts and documents, checked and handed to the kernel as ``Weights``."""

from __future__ import annotations

import contextlib
import copy
import os
import threading
from collections.abc import Hashable, Iterator
from typing import Any, Optional

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Numbers
from gensim_jose.core.rule import Weights
from gensim_jose.jose_inner import normalise_rows
from gensim_jose.model import documents, pooling
from gensim_jose.model.keyed_vectors import CHANGING, Vectors
from gensim_jose.model.settings import Settings
from gensim_jose.model.views import Attribute, View
from gensim_jose.model.weights import Tables, make_tables


class Embedding(View):
    vector_size = Attribute[int]()
    wv = Attribute[Vectors]()
    dv = Attribute[Vectors]()
    contexts = Attribute[Floats]("syn1neg")
    centre = Attribute[Floats]("_centre")
    tables = Attribute[Optional[Tables]]("_tables")
    # Of the documents that the vocabulary was first built from.
    mean_length = Attribute[float]("_mean_length")
    # Kept until the first vocabulary has started from them.
    pretrained = Attribute[Optional[KeyedVectors]]("_pretrained")
    # The command line keeps each document's start.
    previews = Attribute[dict[Hashable, str]]("_previews")
    keeps_documents = Attribute[bool]("document_vectors")
    # The fields of a ``positions.Span``, for each untagged corpus.
    spans = Attribute[tuple[tuple[Any, ...], ...]]("_spans")
    # Int tags below this are not given out again, though their documents were removed.
    used_positions = Attribute[int]("_used_positions")

    # The process and the thread of each run that is under way.
    trainers = Attribute[tuple[tuple[int, int], ...]]("_trainers")

    @contextlib.contextmanager
    def in_training(self) -> Iterator[None]:
        this = os.getpid(), threading.get_ident()
        with CHANGING:
            self.trainers = (*self.trainers, this)
        try:
            yield
        finally:
            with CHANGING:
                self.trainers = tuple(each for each in self.trainers if each is not this)

    def refuse_growth_in_training(self) -> None:
        """The kernel would go on writing to the old matrix. Between epochs, a callback may add."""
        threads = {thread for process, thread in self.trainers if process == os.getpid()}
        if threads - {threading.get_ident()}:
            raise RuntimeError(
                "another thread is training this model, and nothing was added. Add the documents "
                "when train has returned, or from a callback."
            )

    def refuse_removal_in_training(self) -> None:
        """A run has turned its corpus's tags into rows, which would now be other documents'."""
        if any(process == os.getpid() for process, _ in self.trainers):
            raise RuntimeError("the model is being trained; remove documents once train returns")

    def known_words(self) -> int:
        """Count the words of the vocabulary, without any that were appended to ``wv`` by hand."""
        counts = np.asarray(self.wv.expandos.get("count", ()))[: len(self.wv)]
        if len(counts) and not counts[-1]:
            counts = np.trim_zeros(counts, "b")
        return len(counts)

    def word_counts(self) -> Numbers:
        counts = np.asarray(self.wv.expandos.get("count", ())[: self.known_words()], np.float64)
        if counts.ndim != 1 or not len(counts) or not np.isfinite(counts).all():
            raise ValueError("the counts of wv's words are missing or damaged; call build_vocab")
        return np.maximum(counts, 1)

    def remake_tables(self, settings: Settings) -> Tables:
        source = self.wv.expandos.get("pool_weight")
        tables = make_tables(self.word_counts(), self._pooling(), settings)
        self.tables = tables = tables._replace(learned_weights=source)
        return tables

    def learned(self, name: str) -> Floats:
        """Return an attribute of the words that training sets: 0 where it has yet to."""
        known = self.known_words()
        values = np.asarray(self.wv.expandos.get(name, ()), np.float32)[:known]
        if not np.isfinite(values).all():
            raise ValueError(f"a word's {name} is not finite; delete wv.expandos[{name!r}]")
        return np.pad(values, (0, known - len(values)))

    @property
    def has_learned_pooling(self) -> bool:
        return "pool_weight" in self.wv.expandos

    def _pooling(self) -> pooling.Pooling:
        return pooling.choose(self.learned("pool_weight"), self.word_counts(), self.mean_length)

    def adopt_pooling(self, concentrations: Numbers, weights: Numbers, settings: Settings) -> None:
        """The weights are stored too, so that a model keeps its space if their formula changes."""
        tables = self.current_tables(settings)
        self.wv.expandos["concentration"] = concentrations.astype(np.float32)
        self.wv.expandos["pool_weight"] = source = weights.astype(np.float32)
        self.tables = tables._replace(pooling=self._pooling(), learned_weights=source)
        self.note_new_vectors(settings)

    def forget_pooling(self, settings: Settings) -> None:
        if self.has_learned_pooling:
            del self.wv.expandos["pool_weight"]
            self.wv.expandos.pop("concentration", None)
            self.note_new_vectors(settings)

    def current_tables(self, settings: Settings) -> Tables:
        tables = self.tables
        is_current = tables and tables.learned_weights is self.wv.expandos.get("pool_weight")
        if tables and is_current and tables.suit(settings):
            return tables
        return self.remake_tables(settings)

    def prepare_for_training(self, settings: Settings) -> None:
        """Check the arrays, then make them writeable float32 with rows of length 1."""
        words, contexts = self._word_matrices(len(self.wv), writeable=True)
        shape = len(self.dv), self.vector_size
        rows = _matrix("dv.vectors", self.dv.vectors, shape, writeable=True)
        for name, matrix in (("wv.vectors", words), ("syn1neg", contexts), ("dv.vectors", rows)):
            if (row := sphere.first_bad_row(matrix)) is not None:
                raise ValueError(f"row {row} of {name} holds NaN or a huge number; replace it")
        _locks("wv", self.wv)
        _locks("dv", self.dv)
        self.remake_tables(settings)
        self.wv.vectors, self.contexts, self.dv.vectors = words, contexts, rows
        self.settle(settings)

    def settle(self, settings: Settings) -> None:
        """Restore what an epoch leaves behind: the rows' lengths, the norms and the centre."""
        for matrix in (self.wv.vectors, self.contexts, self.dv.vectors):
            normalise_rows(matrix, sphere.TOLERANCE)
        self.note_new_vectors(settings)

    def note_new_vectors(self, settings: Settings) -> None:
        if len(self.wv):
            self.centre = self.current_tables(settings).pooling.centre(self.wv.vectors)
        self.wv.norms = self.dv.norms = None
        self.wv.use_subwords(settings.subwords)

    def inference_weights(self, settings: Settings) -> Weights:
        words, contexts = self._word_matrices(self.known_words(), writeable=False)
        tables = self.current_tables(settings)
        none = np.empty(0, np.float32)
        return Weights(
            words=words[: len(contexts)],
            contexts=contexts,
            documents=np.empty((0, self.vector_size), np.float32),
            word_rates=tables.rates,
            context_rates=tables.rates,
            document_rates=none,
            document_shares=none,
            keep=tables.keep,
            alias=tables.alias,
            pool_weights=tables.pooling.weights,
            centre=self.centre,
        )

    def training_weights(self, settings: Settings) -> Weights:
        """Return the arrays, once ``prepare_for_training`` has seen them."""
        tables = self.current_tables(settings)
        lengths = documents.lengths(self.dv)
        return self.inference_weights(settings)._replace(
            documents=self.dv.vectors,
            word_rates=tables.rates * _locks("wv", self.wv),
            document_rates=tables.document_rates(lengths) * _locks("dv", self.dv),
            document_shares=np.reciprocal(np.maximum(lengths, 1), dtype=np.float32),
        )

    def _word_matrices(self, contexts: int, writeable: bool) -> tuple[Floats, Floats]:
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab first")
        size = self.vector_size
        return (
            _matrix("wv.vectors", self.wv.vectors, (len(self.wv), size), writeable),
            _matrix("syn1neg", self.contexts, (contexts, size), writeable),
        )

    @contextlib.contextmanager
    def all_or_nothing(self, update: bool, dry_run: bool = False) -> Iterator[None]:
        """Put every attribute back as it was if building a vocabulary fails, or is a trial."""
        keys_may_change = update or dry_run or not len(self.wv)
        saved = [(self._attributes, dict(self._attributes))]
        for vectors in (self.wv, self.dv):
            source = copy.copy(vectors) if keys_may_change else vectors
            saved.append((vectors.__dict__, dict(vars(source))))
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


def _matrix(name: str, value: Floats, shape: tuple[int, int], writeable: bool) -> Floats:
    """Return a matrix as the kernel needs it, copied only if it must be."""
    array = np.asanyarray(value)
    if array.shape != shape or array.dtype.kind not in "fiub":
        raise ValueError(
            f"{name} must be real numbers of shape {shape}, one row a key, but is "
            f"{array.dtype} of shape {array.shape}. Add words with build_vocab(..., update=True)."
        )
    with np.errstate(over="ignore"):
        return np.require(array, np.float32, ["C", "A", "W"] if writeable else ["C", "A"])


def _locks(name: str, vectors: Vectors) -> Floats:
    problem = f"{name}.vectors_lockf must be 1 or {len(vectors)} finite numbers, none negative"
    try:
        locks = np.asarray(getattr(vectors, "vectors_lockf", 1), np.float32).ravel()
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if len(locks) not in (1, len(vectors)) or not (np.isfinite(locks) & (locks >= 0)).all():
        raise ValueError(problem)
    return locks
