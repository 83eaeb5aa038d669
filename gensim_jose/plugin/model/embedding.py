"""A model's words, contexts and pooling, checked and handed to the kernel as ``Weights``."""

from __future__ import annotations

import hashlib
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Indices, Mask, Numbers
from gensim_jose.core.parallel import Map, row_ranges
from gensim_jose.core.rule import Weights
from gensim_jose.plugin.kernel.jose_inner import normalise_rows
from gensim_jose.plugin.model import pooling, subwords
from gensim_jose.plugin.model.documents import Documents
from gensim_jose.plugin.model.keyed_vectors import Vectors
from gensim_jose.plugin.model.pooling_table import PoolingTable
from gensim_jose.plugin.model.rare_words import RareWords
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.weights import Tables, make_tables

_STORED_AS_THEY_ARE = (
    "vector_size",
    "centre",
    "mean_length",
    "tokenizer",
    "unfinished_run",
    "is_updated",
)

ALL = slice(None)
# An attribute of the words: the lowest serial number of a document that may have been pooled from
# the word's row, or 0 for a word that has yet to be trained. Without it, that is 1 for every word.
FIRST_SERIAL = "first_serial"
_ROWS_IN_A_NAME = 1024


def name_of_space(words: Floats, centre: Floats) -> str:
    """The name follows from the vectors, so a seeded run repeats it."""
    sample = words[:: 1 + len(words) // _ROWS_IN_A_NAME]
    data = b"".join(np.ascontiguousarray(each, "<f4").tobytes() for each in (sample, centre))
    return hashlib.blake2b(data, digest_size=12).hexdigest()


class Embedding:
    """All that turns tokens into a vector."""

    _contexts: Floats
    _table: PoolingTable | None = None

    def __init__(self, vector_size: int, pretrained: KeyedVectors | None = None) -> None:
        self.vector_size = vector_size
        self.wv = Vectors(vector_size)
        self.contexts = np.empty((0, vector_size), np.float32)
        self.centre: Floats = np.zeros(vector_size, np.float32)
        # The mean number of tokens in the documents that the vocabulary was first built from.
        self.mean_length = 0.0
        # What made the words out of text. None if they came as tokens, or have yet to come.
        self.tokenizer: str | None = None
        # Word vectors to start from. They are dropped once the first vocabulary is built.
        self.pretrained = pretrained
        # The fields of the ``Schedule`` of a run that has epochs left.
        self.unfinished_run: dict[str, Any] | None = None
        self.rare_words = RareWords()
        self.is_updated = False  # since it was first trained
        self.tables: Tables | None = None
        self._table_subwords = subwords.Subwords()
        self._space: str | None = None

    def _follow_sort(self) -> None:
        order = self.wv.__dict__.pop("earlier_rows", None)
        if order is not None:
            # Words that were appended by hand have no context, and no count, so they come last.
            order = order[order < len(self._contexts)]
            self._contexts, self.tables = self._contexts[order], None
            self._table = self._table and self._table.take(order)

    @property
    def table(self) -> PoolingTable | None:
        """None while documents are pooled from ``wv`` itself."""
        self._follow_sort()
        return self._table

    @property
    def contexts(self) -> Floats:
        """A row for each word, in the order that the words have now."""
        self._follow_sort()
        return self._contexts

    @contexts.setter
    def contexts(self, contexts: Floats) -> None:
        if self._table:
            self._follow_sort()
        self.wv.__dict__.pop("earlier_rows", None)
        self._contexts = contexts

    @contexts.deleter
    def contexts(self) -> None:
        del self._contexts

    def to_state(self) -> dict[str, Any]:
        contexts = getattr(self, "contexts", None)
        state = {name: getattr(self, name) for name in _STORED_AS_THEY_ARE}
        pretrained = self.pretrained
        if pretrained is not None:
            pretrained = Vectors(self.vector_size)
            for name in ("index_to_key", "key_to_index", "vectors"):
                setattr(pretrained, name, getattr(self.pretrained, name))
        return state | {
            "wv": self.wv.to_state(),
            "contexts": contexts,
            "pretrained": None if pretrained is None else pretrained.to_state(),
            "rare_words": self.rare_words._asdict(),
            "space": self.space_name() if len(self.wv) else None,
            "table": self.table and self.table._asdict(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Embedding:
        pretrained = state["pretrained"] and Vectors.from_state(state["pretrained"])
        embedding = cls(state["vector_size"], pretrained)
        vars(embedding).update(
            {name: state[name] for name in _STORED_AS_THEY_ARE},
            wv=Vectors.from_state(state["wv"]),
            _contexts=state["contexts"],
            rare_words=RareWords(**state["rare_words"]),
            _space=state["space"],
            _table=state["table"] and PoolingTable(**state["table"]),
        )
        return embedding

    # The pooling table

    def space_name(self) -> str:
        if self._space is None:
            self._space = name_of_space(self.wv.vectors, self.centre)
        return self._space

    def pooled_words(self) -> Floats:
        """Return the vectors that documents are pooled from."""
        return table.words if (table := self.table) else self.wv.vectors[: self.known_words()]

    def infers_by_steps(self, settings: Settings) -> bool:
        return not (self.has_learned_pooling and settings.refine)

    def _live_table(self, settings: Settings) -> PoolingTable:
        weights = None
        if not self.has_learned_pooling:
            weights = pooling.by_frequency(self.word_counts(), self.mean_length).weights
        contexts = self.contexts if self.infers_by_steps(settings) else None
        return PoolingTable(self.wv.vectors[: self.known_words()], contexts, weights)

    def fix_table(self, settings: Settings) -> None:
        """Keep the present space, however ``wv`` moves from now on."""
        if self.table is None:
            self.space_name()
            self._table = self._live_table(settings).map(lambda each: np.array(each, np.float32))

    def remake_table(self) -> None:
        """Pool from ``wv`` as it is now, which makes another space."""
        if self._table and self._table.weights is not None:
            self.tables = None
        self._table = self._space = None

    def set_table(self, words: Floats, weights: Floats) -> None:
        """Pool from these rows with these weights, which makes another space."""
        self.wv.expandos["pool_weight"] = weights.astype(np.float32)
        self._table, self._table_subwords = PoolingTable(words, None, None), subwords.Subwords()
        self._space = name_of_space(words, self.centre)

    def extend_table(self, settings: Settings) -> None:
        if table := self.table:
            self._table, self.tables = table.extended(self._live_table(settings)), None

    def copy_to_table(self, rows: Mask, settings: Settings) -> None:
        if (table := self.table) and rows.any():
            table.copy_rows(self._live_table(settings), rows)
            self._table_subwords = subwords.Subwords()
            if table.weights is not None:
                self.tables = None

    def first_serials(self, is_trained: bool = True) -> Indices:
        """Return ``FIRST_SERIAL`` for each word. `is_trained` says whether the model is."""
        known = self.known_words()
        if (serials := self.wv.expandos.get(FIRST_SERIAL)) is None:
            return np.full(known, int(is_trained), np.int64)
        return np.pad(serials[:known], (0, known - len(serials[:known])))

    def subword_table(self) -> subwords.Table | None:
        """Return the n-grams from which inference guesses unseen words, if it does."""
        if not (table := self.table) or not self.wv.guesses_words:
            return self.wv.subword_table()
        words = types.SimpleNamespace(vectors=table.words, index_to_key=self.wv.index_to_key)
        return self._table_subwords.of(words)

    def keep_words(self, is_kept: Mask) -> None:
        """Drop the other words. The space keeps its name."""
        self.space_name()
        contexts, table = self.contexts, self.table
        self.wv.keep_rows(is_kept)
        self.contexts, self.tables = contexts[is_kept[: len(contexts)]], None
        self._table = table and table.take(is_kept[: len(table.words)])

    # The words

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
        weights, table = self.learned("pool_weight"), self.table
        if table and table.weights is not None:
            weights[: len(table.weights)] = table.weights
        return pooling.choose(weights, self.word_counts(), self.mean_length)

    def adopt_pooling(
        self, concentrations: Numbers, weights: Numbers, settings: Settings, map_parts: Map = map
    ) -> None:
        """The weights are stored too, so that a model keeps its space if their formula changes."""
        tables = self.current_tables(settings)
        self.wv.expandos["concentration"] = concentrations.astype(np.float32)
        self.wv.expandos["pool_weight"] = source = weights.astype(np.float32)
        self.tables = tables._replace(pooling=self._pooling(), learned_weights=source)
        self.note_new_vectors(settings, map_parts)

    def forget_pooling(self, settings: Settings) -> None:
        if self.has_learned_pooling:
            del self.wv.expandos["pool_weight"]
            self.wv.expandos.pop("concentration", None)
            self.note_new_vectors(settings)

    def current_tables(self, settings: Settings) -> Tables:
        tables = self.tables
        is_current = tables and tables.learned_weights is self.wv.expandos.get("pool_weight")
        if tables and is_current and tables.matches(settings):
            return tables
        return self.remake_tables(settings)

    def prepare_for_training(
        self, settings: Settings, dv: Documents, span: slice = ALL, map_parts: Map = map
    ) -> None:
        """Check the arrays, then make them writeable float32 with rows of length 1.

        Here and below, `span` holds all the rows of `dv` that a run may write to.
        """
        words, contexts = self._word_matrices(len(self.wv), writeable=True)
        rows = _matrix("dv.vectors", dv.vectors, (len(dv), self.vector_size), writeable=True)
        matrices = {"wv.vectors": words, "syn1neg": contexts, "dv.vectors": rows[span]}
        for name, row in zip(matrices, list(map_parts(sphere.first_bad_row, matrices.values()))):
            if row is not None:
                row += (span.start or 0) * (name == "dv.vectors")
                raise ValueError(f"row {row} of {name} holds NaN or a huge number; replace it")
        _locks("wv", self.wv)
        _locks("dv", dv)
        self.remake_tables(settings)
        self.wv.vectors, self.contexts, dv.vectors = words, contexts, rows
        self._table = self._table and self._table.map(lambda each: np.require(each, None, ["W"]))
        dv.catch_up()
        blank = np.flatnonzero(rows[span, 0] == 0)
        dv.is_wordless[span][blank[sphere.zero_rows(rows[span][blank])]] = True
        self.normalise(dv, span, map_parts)

    def normalise(self, dv: Documents, span: slice = ALL, map_parts: Map = map) -> None:
        """Bring the rows back to length 1, as a training step does not."""
        matrices = (self.wv.vectors, False), (self.contexts, False), (dv.vectors[span], True)
        parts = [
            (matrix[rows], sphere.TOLERANCE, keeps_zeros)
            for matrix, keeps_zeros in matrices
            for rows in row_ranges(len(matrix))
        ]
        list(map_parts(lambda part: normalise_rows(*part), parts))
        dv.norms = self.wv.norms = None

    def note_new_vectors(self, settings: Settings, map_parts: Map = map) -> None:
        if len(self.wv) and not self.table:
            self.centre = self.current_tables(settings).pooling.centre(self.wv.vectors, map_parts)
        self.wv.norms = None
        self.wv.use_subwords(settings.subwords)

    def from_table(self, weights: Weights) -> Weights:
        """Put the pooling table in the place of the words, and of the contexts if it has them."""
        if not (table := self.table):
            return weights
        words = _matrix("the pooling table", table.words, weights.words.shape, writeable=False)
        contexts = weights.contexts if table.contexts is None else table.contexts
        return weights._replace(words=words, contexts=contexts)

    def inference_weights(self, settings: Settings) -> Weights:
        return self.from_table(self.word_weights(settings))

    def word_weights(self, settings: Settings) -> Weights:
        """Return the arrays of the words as they are now, and of no documents."""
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
            document_lengths=np.empty(0, np.int64),
            keep=tables.keep,
            alias=tables.alias,
            pool_weights=tables.pooling.weights,
            centre=self.centre,
        )

    def training_weights(
        self, settings: Settings, dv: Documents, span: slice = ALL, rates: Floats | None = None
    ) -> Weights:
        """Return the arrays, once ``prepare_for_training`` has seen them. `rates` are words'."""
        tables = self.current_tables(settings)
        lengths, locks = dv.word_counts[span], _locks("dv", dv)
        word_rates = tables.rates if rates is None else tables.rates * rates
        return self.word_weights(settings)._replace(
            documents=dv.vectors[span],
            word_rates=word_rates * _locks("wv", self.wv),
            context_rates=word_rates,
            document_rates=tables.document_rates(lengths)
            * (locks[span] if len(locks) > 1 else locks),
            document_lengths=np.ascontiguousarray(lengths, np.int64),
        )

    def _word_matrices(self, contexts: int, writeable: bool) -> tuple[Floats, Floats]:
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab first")
        size = self.vector_size
        return (
            _matrix("wv.vectors", self.wv.vectors, (len(self.wv), size), writeable),
            _matrix("syn1neg", self.contexts, (contexts, size), writeable),
        )


def _matrix(name: str, value: Floats, shape: tuple[int, ...], writeable: bool) -> Floats:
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
