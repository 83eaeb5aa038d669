"""A model's words, contexts and pooling, checked and handed to the kernel as ``Weights``."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from gensim.models import KeyedVectors

from gensim_jose.core import sphere
from gensim_jose.core.batch import Floats, Mask, Numbers
from gensim_jose.core.parallel import Map, row_ranges
from gensim_jose.core.rule import Weights
from gensim_jose.jose_inner import normalise_rows
from gensim_jose.model import pooling
from gensim_jose.model.documents import Documents
from gensim_jose.model.keyed_vectors import Vectors
from gensim_jose.model.rare_words import RareWords
from gensim_jose.model.settings import Settings
from gensim_jose.model.space import Space
from gensim_jose.model.weights import Tables, make_tables

_STORED_AS_THEY_ARE = (
    "vector_size",
    "centre",
    "mean_length",
    "tokenizer",
    "unfinished_run",
    "settled_words",
    "is_updated",
    "is_centre_fixed",
)

ALL = slice(None)
_IS_NEW = "came_with_update"  # stands in for ``settled_words`` once the words have been sorted


class Embedding:
    """All that turns tokens into a vector."""

    _contexts: Floats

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
        # Words from this row on came with the last update, and may move when the others may not.
        self.settled_words = 0
        self.is_updated = False  # since it was first trained
        self.is_centre_fixed = False  # true while an update keeps the earlier words frozen
        self.tables: Tables | None = None
        self._space: Space | None = None
        self._checked_words: object = None  # the matrix that was last seen to lie in that space

    @property
    def contexts(self) -> Floats:
        """A row for each word, in the order that the words have now."""
        order = self.wv.__dict__.pop("earlier_rows", None)
        if order is not None:
            self.wv.expandos.setdefault(_IS_NEW, order >= self.settled_words)
            # Words that were appended by hand have no context, and no count, so they come last.
            self._contexts, self.tables = self._contexts[order[order < len(self._contexts)]], None
        return self._contexts

    @contexts.setter
    def contexts(self, contexts: Floats) -> None:
        self.wv.__dict__.pop("earlier_rows", None)
        self._contexts = contexts

    @contexts.deleter
    def contexts(self) -> None:
        del self._contexts

    def to_state(self) -> dict[str, Any]:
        contexts = getattr(self, "contexts", None)
        state = {name: getattr(self, name) for name in _STORED_AS_THEY_ARE}
        if self.tables and np.shape(self.wv.vectors) == (len(self.wv), self.vector_size):
            self.space_name()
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
            "space": self._space and self._space._asdict(),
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
            _space=state["space"] and Space(**state["space"]),
        )
        return embedding

    def space_name(self) -> str:
        """Return a name that changes when the words move far enough to make vectors stale."""
        words, space = self.wv.vectors, self._space
        is_checked = self._checked_words is words
        if space and (not len(words) or (is_checked and space.probably_matches(words))):
            return space.name
        if not (space and space.matches(words, self._pooling().shares)):
            self._space = space = Space.of(words[: self.known_words()], space.name if space else "")
        self._checked_words = words
        return space.name

    def keep_words(self, is_kept: Mask) -> None:
        """Drop the other words. The space keeps its name."""
        self.space_name()
        contexts, space = self.contexts, self._space
        self.wv.keep_rows(is_kept)
        self.contexts, self.tables = contexts[is_kept[: len(contexts)]], None
        self.settled_words = int(np.count_nonzero(is_kept[: self.settled_words]))
        if space:
            self._space = Space(space.name, space.projections[is_kept[: len(space.projections)]])

    def settle_words(self, count: int) -> None:
        self.contexts = self.contexts  # this takes up any sort first
        self.settled_words = count
        self.wv.expandos.pop(_IS_NEW, None)

    def new_words(self) -> Mask:
        """Mark the words that came with the last update."""
        by_row = np.arange(len(self.contexts)) >= self.settled_words
        return np.asarray(self.wv.expandos.get(_IS_NEW, by_row))

    def trained_words(self) -> int:
        """Count the words that a run has ended on. Those of later updates follow them."""
        return len(self._space.projections) if self._space else self.known_words()

    def take_new_words_into_space(self) -> None:
        """New words are trained, so from now on it matters if they move."""
        self.space_name()
        self._space = self._space and self._space.with_new_words(self.wv.vectors)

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
        dv.catch_up()
        blank = np.flatnonzero(rows[span, 0] == 0)
        dv.is_wordless[span][blank[sphere.zero_rows(rows[span][blank])]] = True
        self.normalise(dv, span, map_parts)
        self.note_new_vectors(settings, map_parts)

    def normalise(self, dv: Documents, span: slice = ALL, map_parts: Map = map) -> None:
        """Bring the rows back to length 1, as a training step does not."""
        matrices = (self.wv.vectors, False), (self.contexts, False), (dv.vectors[span], True)
        parts = [
            (matrix[rows], sphere.TOLERANCE, keeps_zeros)
            for matrix, keeps_zeros in matrices
            for rows in row_ranges(len(matrix))
        ]
        list(map_parts(lambda part: normalise_rows(*part), parts))
        dv.norms = self.wv.norms = self._checked_words = None

    def note_new_vectors(self, settings: Settings, map_parts: Map = map) -> None:
        if len(self.wv) and not self.is_centre_fixed:
            self.centre = self.current_tables(settings).pooling.centre(self.wv.vectors, map_parts)
        self.wv.norms = self._checked_words = None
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

    def training_weights(
        self, settings: Settings, dv: Documents, span: slice = ALL, rates: Floats | None = None
    ) -> Weights:
        """Return the arrays, once ``prepare_for_training`` has seen them. `rates` are words'."""
        tables = self.current_tables(settings)
        lengths, locks = dv.word_counts[span], _locks("dv", dv)
        word_rates = tables.rates if rates is None else tables.rates * rates
        return self.inference_weights(settings)._replace(
            documents=dv.vectors[span],
            word_rates=word_rates * _locks("wv", self.wv),
            context_rates=word_rates,
            document_rates=tables.document_rates(lengths)
            * (locks[span] if len(locks) > 1 else locks),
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
