"""The word side of a model: word vectors, context vectors and the data that pooling needs.

``Embedding`` validates these arrays and passes them to the kernel as ``Weights``. It also
has two kinds of derived data:

- ``table`` is the pooling table: a frozen copy of the word vectors, from which documents are
  pooled. It keeps new documents comparable with old documents while an update changes ``wv``.
- ``lookup_tables`` caches the kernel's lookup tables, which are derived from the word counts.
"""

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
from gensim_jose.plugin.model.weights import LookupTables, make_lookup_tables

# The attributes that are saved without conversion.
_PLAIN_STATE_FIELDS = (
    "vector_size",
    "centre",
    "mean_length",
    "tokenizer",
    "unfinished_run",
    "is_updated",
)

ALL_ROWS = slice(None)
# The key of an array in ``wv.expandos``. For each word, it has the lowest serial number of any
# document that may have been pooled from the word's row, or 0 if the word is untrained. An update
# uses it to decide which rows of the pooling table may change. If the array is absent, every word
# of a trained model has the value 1.
FIRST_SERIAL = "first_serial"
_MAX_HASHED_ROWS = 1024


def compute_space_name(words: Floats, centre: Floats) -> str:
    """Hash a sample of the vectors, so that runs with identical results get the same name."""
    sample = words[:: 1 + len(words) // _MAX_HASHED_ROWS]
    data = b"".join(np.ascontiguousarray(array, "<f4").tobytes() for array in (sample, centre))
    return hashlib.blake2b(data, digest_size=12).hexdigest()


class Embedding:
    """Everything that is needed to convert tokens into a document vector."""

    _contexts: Floats
    _table: PoolingTable | None = None

    def __init__(self, vector_size: int, pretrained: KeyedVectors | None = None) -> None:
        self.vector_size = vector_size
        self.wv = Vectors(vector_size)
        self.contexts = np.empty((0, vector_size), np.float32)
        # The weighted mean word vector, which pooling subtracts from every word.
        self.centre: Floats = np.zeros(vector_size, np.float32)
        # The mean number of tokens in the documents that the vocabulary was first built from.
        self.mean_length = 0.0
        # The tokenizer's name. None if the model was given lists of tokens, or has no corpus yet.
        self.tokenizer: str | None = None
        # Initial word vectors, which are dropped once the first vocabulary is built.
        self.pretrained = pretrained
        # The fields of the ``Schedule`` of a run that has epochs left.
        self.unfinished_run: dict[str, Any] | None = None
        self.rare_words = RareWords()
        self.is_updated = False  # whether the vocabulary was updated after training
        self.lookup_tables: LookupTables | None = None
        self._table_subwords = subwords.Subwords()
        self._space: str | None = None

    def _apply_pending_sort(self) -> None:
        """Reorder the contexts and the pooling table if ``wv`` has been sorted since last use."""
        order = self.wv.__dict__.pop("earlier_rows", None)
        if order is not None:
            # Words that the user appended to wv have no context vector. They have no count either,
            # so they sort last.
            order = order[order < len(self._contexts)]
            self._contexts, self.lookup_tables = self._contexts[order], None
            self._table = self._table and self._table.take(order)

    @property
    def table(self) -> PoolingTable | None:
        """The frozen pooling table, or None if documents are pooled directly from ``wv``."""
        self._apply_pending_sort()
        return self._table

    @property
    def contexts(self) -> Floats:
        """The context vectors, in the current order of the words."""
        self._apply_pending_sort()
        return self._contexts

    @contexts.setter
    def contexts(self, contexts: Floats) -> None:
        if self._table:
            self._apply_pending_sort()
        self.wv.__dict__.pop("earlier_rows", None)
        self._contexts = contexts

    @contexts.deleter
    def contexts(self) -> None:
        del self._contexts

    def to_state(self) -> dict[str, Any]:
        """Return the data to save. ``from_state`` restores it."""
        contexts = getattr(self, "contexts", None)
        state = {name: getattr(self, name) for name in _PLAIN_STATE_FIELDS}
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
            {name: state[name] for name in _PLAIN_STATE_FIELDS},
            wv=Vectors.from_state(state["wv"]),
            _contexts=state["contexts"],
            rare_words=RareWords(**state["rare_words"]),
            _space=state["space"],
            _table=state["table"] and PoolingTable(**state["table"]),
        )
        return embedding

    # The pooling table

    def space_name(self) -> str:
        """Return the value of ``JoSE.space``, computing it on first use."""
        if self._space is None:
            self._space = compute_space_name(self.wv.vectors, self.centre)
        return self._space

    def pooled_words(self) -> Floats:
        """Return the word vectors that documents are pooled from."""
        return table.words if (table := self.table) else self.wv.vectors[: self.vocabulary_size()]

    def infers_by_descent(self, settings: Settings) -> bool:
        """Return whether inference uses gradient descent by default, and not only pooling."""
        return not (self.has_learned_pooling and settings.refine)

    def _table_from_wv(self, settings: Settings) -> PoolingTable:
        """Return a pooling table that shares its vectors with ``wv`` and the contexts."""
        weights = None
        if not self.has_learned_pooling:
            weights = pooling.by_frequency(self.word_counts(), self.mean_length).weights
        contexts = self.contexts if self.infers_by_descent(settings) else None
        return PoolingTable(self.wv.vectors[: self.vocabulary_size()], contexts, weights)

    def freeze_table(self, settings: Settings) -> None:
        """Freeze a copy of the pooling table, so that changes to ``wv`` do not change the space."""
        if self.table is None:
            self.space_name()  # cache the name before wv changes
            self._table = self._table_from_wv(settings).map(
                lambda array: np.array(array, np.float32)
            )

    def unfreeze_table(self) -> None:
        """Discard any frozen table and pool directly from ``wv``. This starts a new space."""
        if self._table and self._table.weights is not None:
            self.lookup_tables = None
        self._table = self._space = None

    def set_table(self, words: Floats, weights: Floats) -> None:
        """Pool from the given word vectors with the given weights. This starts a new space."""
        self.wv.expandos["pool_weight"] = weights.astype(np.float32)
        self._table, self._table_subwords = PoolingTable(words, None, None), subwords.Subwords()
        self._space = compute_space_name(words, self.centre)

    def extend_table(self, settings: Settings) -> None:
        """Append rows for new words to the frozen table, if there is one."""
        if table := self.table:
            self._table, self.lookup_tables = table.extended(self._table_from_wv(settings)), None

    def copy_to_table(self, rows: Mask, settings: Settings) -> None:
        """Copy the selected rows from ``wv`` into the frozen table, if there is one."""
        if (table := self.table) and rows.any():
            table.copy_rows(self._table_from_wv(settings), rows)
            self._table_subwords = subwords.Subwords()
            if table.weights is not None:
                self.lookup_tables = None

    def first_serials(self, is_trained: bool = True) -> Indices:
        """Return each word's ``FIRST_SERIAL``.

        If the attribute is absent, every word gets 1 if `is_trained`, and otherwise 0.
        """
        size = self.vocabulary_size()
        if (serials := self.wv.expandos.get(FIRST_SERIAL)) is None:
            return np.full(size, int(is_trained), np.int64)
        return np.pad(serials[:size], (0, size - len(serials[:size])))

    def subword_table(self) -> subwords.Table | None:
        """Return the n-gram table that inference uses for unseen words, or None if disabled."""
        if not (table := self.table) or not self.wv.guesses_words:
            return self.wv.subword_table()
        words = types.SimpleNamespace(vectors=table.words, index_to_key=self.wv.index_to_key)
        return self._table_subwords.of(words)

    def keep_words(self, is_kept: Mask) -> None:
        """Drop the words that `is_kept` does not select, without changing the space's name."""
        self.space_name()  # cache the name before the vectors change
        contexts, table = self.contexts, self.table
        self.wv.keep_rows(is_kept)
        self.contexts, self.lookup_tables = contexts[is_kept[: len(contexts)]], None
        self._table = table and table.take(is_kept[: len(table.words)])

    # The words

    def vocabulary_size(self) -> int:
        """Return the vocabulary's size, excluding any words that the user appended to ``wv``."""
        counts = np.asarray(self.wv.expandos.get("count", ()))[: len(self.wv)]
        if len(counts) and not counts[-1]:
            counts = np.trim_zeros(counts, "b")
        return len(counts)

    def word_counts(self) -> Numbers:
        """Return the count of each word in the vocabulary, as floats of at least 1."""
        counts = np.asarray(self.wv.expandos.get("count", ())[: self.vocabulary_size()], np.float64)
        if counts.ndim != 1 or not len(counts) or not np.isfinite(counts).all():
            raise ValueError("the counts of wv's words are missing or damaged; call build_vocab")
        return np.maximum(counts, 1)

    def rebuild_lookup_tables(self, settings: Settings) -> LookupTables:
        """Rebuild, cache and return the kernel's lookup tables."""
        learned_weights = self.wv.expandos.get("pool_weight")
        tables = make_lookup_tables(self.word_counts(), self._compute_pooling(), settings)
        self.lookup_tables = tables = tables._replace(learned_weights=learned_weights)
        return tables

    def learned(self, name: str) -> Floats:
        """Return a word attribute that training sets, with 0 for words that do not have it yet."""
        size = self.vocabulary_size()
        values = np.asarray(self.wv.expandos.get(name, ()), np.float32)[:size]
        if not np.isfinite(values).all():
            raise ValueError(f"a word's {name} is not finite; delete wv.expandos[{name!r}]")
        return np.pad(values, (0, size - len(values)))

    @property
    def has_learned_pooling(self) -> bool:
        return "pool_weight" in self.wv.expandos

    def _compute_pooling(self) -> pooling.Pooling:
        """Return the pooling weights: from the frozen table, learned, or else by frequency."""
        weights, table = self.learned("pool_weight"), self.table
        if table and table.weights is not None:
            weights[: len(table.weights)] = table.weights
        return pooling.choose(weights, self.word_counts(), self.mean_length)

    def set_pooling_weights(
        self, concentrations: Numbers, weights: Numbers, settings: Settings, map_parts: Map = map
    ) -> None:
        """Store learned concentrations and pooling weights as attributes of the words.

        The weights could be recomputed from the concentrations. They are stored so that a saved
        model keeps its space even if a later release changes the formula.
        """
        tables = self.current_lookup_tables(settings)
        self.wv.expandos["concentration"] = concentrations.astype(np.float32)
        self.wv.expandos["pool_weight"] = learned_weights = weights.astype(np.float32)
        self.lookup_tables = tables._replace(
            pooling=self._compute_pooling(), learned_weights=learned_weights
        )
        self.refresh_derived_data(settings, map_parts)

    def forget_pooling(self, settings: Settings) -> None:
        """Discard the learned weights, so that words are weighted by frequency."""
        if self.has_learned_pooling:
            del self.wv.expandos["pool_weight"]
            self.wv.expandos.pop("concentration", None)
            self.refresh_derived_data(settings)

    def current_lookup_tables(self, settings: Settings) -> LookupTables:
        """Return the cached lookup tables, first rebuilding them if they are out of date."""
        tables = self.lookup_tables
        is_current = tables and tables.learned_weights is self.wv.expandos.get("pool_weight")
        if tables and is_current and tables.matches(settings):
            return tables
        return self.rebuild_lookup_tables(settings)

    def prepare_for_training(
        self, settings: Settings, dv: Documents, span: slice = ALL_ROWS, map_parts: Map = map
    ) -> None:
        """Validate the arrays, and make them writeable float32 matrices with rows of length 1.

        `span` covers all the rows of `dv` that the run may write to. Only those rows of `dv` are
        checked and normalised.
        """
        words, contexts = self._word_matrices(len(self.wv), writeable=True)
        documents = _checked_matrix(
            "dv.vectors", dv.vectors, (len(dv), self.vector_size), writeable=True
        )
        matrices = {"wv.vectors": words, "syn1neg": contexts, "dv.vectors": documents[span]}
        bad_rows = list(map_parts(sphere.first_bad_row, matrices.values()))
        for name, row in zip(matrices, bad_rows):
            if row is not None:
                if name == "dv.vectors":
                    row += span.start or 0
                raise ValueError(
                    f"row {row} of {name} contains NaN or an extremely large number; replace it"
                )
        _checked_locks("wv", self.wv)
        _checked_locks("dv", dv)
        self.rebuild_lookup_tables(settings)
        self.wv.vectors, self.contexts, dv.vectors = words, contexts, documents
        self._table = self._table and self._table.map(lambda array: np.require(array, None, ["W"]))
        dv.sync_metadata()
        # Flag vectors of zeros as wordless. Testing the first column rules out most rows cheaply.
        candidates = np.flatnonzero(documents[span, 0] == 0)
        dv.is_wordless[span][candidates[sphere.zero_rows(documents[span][candidates])]] = True
        self.normalise(dv, span, map_parts)

    def normalise(self, dv: Documents, span: slice = ALL_ROWS, map_parts: Map = map) -> None:
        """Rescale the vectors to length 1, which training steps do not maintain exactly."""
        matrices = (self.wv.vectors, False), (self.contexts, False), (dv.vectors[span], True)
        parts = [
            (matrix[rows], sphere.TOLERANCE, keeps_zeros)
            for matrix, keeps_zeros in matrices
            for rows in row_ranges(len(matrix))
        ]
        list(map_parts(lambda part: normalise_rows(*part), parts))
        dv.norms = self.wv.norms = None

    def refresh_derived_data(self, settings: Settings, map_parts: Map = map) -> None:
        """Refresh the mean vector, the norms and the subwords after the word vectors changed."""
        if len(self.wv) and not self.table:
            self.centre = self.current_lookup_tables(settings).pooling.centre(
                self.wv.vectors, map_parts
            )
        self.wv.norms = None
        self.wv.use_subwords(settings.subwords)

    def from_table(self, weights: Weights) -> Weights:
        """Return `weights` with the frozen table's words and contexts, where it has them."""
        if not (table := self.table):
            return weights
        words = _checked_matrix(
            "the pooling table", table.words, weights.words.shape, writeable=False
        )
        contexts = weights.contexts if table.contexts is None else table.contexts
        return weights._replace(words=words, contexts=contexts)

    def inference_weights(self, settings: Settings) -> Weights:
        """Return the kernel's arrays for inference, which uses the pooling table."""
        return self.from_table(self.word_weights(settings))

    def word_weights(self, settings: Settings) -> Weights:
        """Return the kernel's arrays with the current word vectors and no documents."""
        words, contexts = self._word_matrices(self.vocabulary_size(), writeable=False)
        tables = self.current_lookup_tables(settings)
        no_rates = np.empty(0, np.float32)
        return Weights(
            words=words[: len(contexts)],
            contexts=contexts,
            documents=np.empty((0, self.vector_size), np.float32),
            word_rates=tables.rates,
            context_rates=tables.rates,
            document_rates=no_rates,
            document_lengths=np.empty(0, np.int64),
            keep=tables.keep,
            alias=tables.alias,
            pool_weights=tables.pooling.weights,
            centre=self.centre,
        )

    def training_weights(
        self, settings: Settings, dv: Documents, span: slice = ALL_ROWS, rates: Floats | None = None
    ) -> Weights:
        """Return the kernel's arrays for training. Call ``prepare_for_training`` first.

        `span` selects the rows of `dv`, and `rates` multiplies each word's learning rate.
        """
        tables = self.current_lookup_tables(settings)
        lengths, locks = dv.word_counts[span], _checked_locks("dv", dv)
        word_rates = tables.rates if rates is None else tables.rates * rates
        return self.word_weights(settings)._replace(
            documents=dv.vectors[span],
            word_rates=word_rates * _checked_locks("wv", self.wv),
            context_rates=word_rates,
            document_rates=tables.document_rates(lengths)
            * (locks[span] if len(locks) > 1 else locks),
            document_lengths=np.ascontiguousarray(lengths, np.int64),
        )

    def _word_matrices(self, context_rows: int, writeable: bool) -> tuple[Floats, Floats]:
        """Return the validated word and context matrices."""
        if not len(self.wv):
            raise RuntimeError("the model has no vocabulary; call build_vocab first")
        size = self.vector_size
        return (
            _checked_matrix("wv.vectors", self.wv.vectors, (len(self.wv), size), writeable),
            _checked_matrix("syn1neg", self.contexts, (context_rows, size), writeable),
        )


def _checked_matrix(name: str, value: Floats, shape: tuple[int, ...], writeable: bool) -> Floats:
    """Validate a matrix, and return it as aligned C-ordered float32, copying only if needed."""
    array = np.asanyarray(value)
    if array.shape != shape or array.dtype.kind not in "fiub":
        raise ValueError(
            f"{name} must be real numbers of shape {shape}, with a row for each key, but is "
            f"{array.dtype} of shape {array.shape}. Add words with build_vocab(..., update=True)."
        )
    with np.errstate(over="ignore"):
        return np.require(array, np.float32, ["C", "A", "W"] if writeable else ["C", "A"])


def _checked_locks(name: str, vectors: Vectors) -> Floats:
    """Return the validated ``vectors_lockf`` as a flat array. `name` is for the error message."""
    message = f"{name}.vectors_lockf must be 1 or {len(vectors)} finite numbers, none negative"
    try:
        locks = np.asarray(getattr(vectors, "vectors_lockf", 1), np.float32).ravel()
    except (TypeError, ValueError):
        raise ValueError(message) from None
    if len(locks) not in (1, len(vectors)) or not (np.isfinite(locks) & (locks >= 0)).all():
        raise ValueError(message)
    return locks
