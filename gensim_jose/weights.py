"""From a model's settings, counts and arrays to the kernel's ``Rule`` and ``Weights``.

The tuned constants are here; docs/algorithm.md gives the measured effect of each.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose import sphere
from gensim_jose.batch import Floats
from gensim_jose.jose_inner import alias_table
from gensim_jose.rule import Rule, Weights

NEGATIVES_SHARED = 2  # shared negatives a window, for each unit of `negative`
POLE = 3.0  # rows start at a random direction plus this times the first axis
NEGATIVE_RATE = 0.85
DOCUMENT_WEIGHT = 0.75
POOLED_WEIGHT = 4.0
REPEAT_POWER = 0.5
# In pooling, a word weighs log(1 + 1 / its expected count in a document of the mean length),
# which is close to its inverse document frequency. The length is held within these bounds.
POOLING_SPANS = (50, 400)


class Scale(NamedTuple):
    """A row's rate is (neutral / its kept tokens an epoch) ^ power, within 1/8 and 8."""

    neutral: float
    power: float

    def rates(self, kept_tokens: NDArray[Any]) -> Floats:
        ratios = np.float32(self.neutral) / np.maximum(kept_tokens, 1e-3, dtype=np.float32)
        return np.clip(ratios ** np.float32(self.power), 1 / 8, 8)  # type: ignore[no-any-return]


WORD_SCALE = Scale(100, 0.4)
DOCUMENT_SCALE = Scale(200, 0.5)


class Tables(NamedTuple):
    """What follows from the word counts alone. Derived, so never stored."""

    keep: NDArray[np.uint32]
    alias: NDArray[np.uint32]
    rates: Floats
    pool_weights: Floats
    centre_weights: Floats
    kept_fraction: float
    settings: tuple[Any, ...]


def known_words(model: Any) -> int:
    """Count the words of the vocabulary, without any that were appended to ``wv`` by hand."""
    counts = np.asarray(model.wv.expandos.get("count", ()))[: len(model.wv)]
    return len(counts) if not len(counts) or counts[-1] else len(np.trim_zeros(counts, "b"))


def word_counts(model: Any) -> NDArray[np.float64]:
    counts = np.asarray(model.wv.expandos.get("count", ())[: known_words(model)], np.float64)
    if counts.ndim != 1 or not len(counts) or not np.isfinite(counts).all():
        raise ValueError("the counts of wv's words are missing or damaged; call build_vocab")
    return np.maximum(counts, 1)


def negative_weights(model: Any) -> NDArray[np.float64]:
    logs = model.ns_exponent * np.log(word_counts(model))
    return np.exp(logs - logs.max())  # type: ignore[no-any-return]


def _table_settings(model: Any) -> tuple[Any, ...]:
    return model.sample, model.ns_exponent, model.refine


def make_tables(model: Any) -> Tables:
    counts = word_counts(model)
    total = counts.sum()
    # gensim's rule: 0 keeps everything, and from 1 up `sample` is a count.
    threshold = model.sample * (total if model.sample < 1 else (3 + np.sqrt(5)) / 2) or total
    keep = np.minimum(np.sqrt(threshold / counts) + threshold / counts, 1)
    pool_weights = np.log1p(total / (np.clip(model._mean_length, *POOLING_SPANS) * counts))
    return Tables(
        (keep * (2**32 - 1)).astype(np.uint32),
        alias_table(negative_weights(model)),
        WORD_SCALE.rates(counts * keep) if model.refine else np.ones(len(counts), np.float32),
        pool_weights.astype(np.float32),
        (counts * pool_weights / (counts * pool_weights).sum()).astype(np.float32),
        float((counts * keep).sum() / total),
        _table_settings(model),
    )


def _current_tables(model: Any) -> Tables:
    """Inference must not write to the model, so it cannot keep tables that it had to remake."""
    tables: Tables | None = model._tables
    return tables if tables and tables.settings == _table_settings(model) else make_tables(model)


def centre_of(model: Any) -> Floats:
    """Return the mean word vector, weighted as pooling weighs the whole corpus."""
    # Not BLAS: its rounding depends on its number of threads.
    centre = np.einsum("i,ij->j", model._tables.centre_weights, model.wv.vectors)
    return centre.astype(np.float32)  # type: ignore[no-any-return]


def rule_of(model: Any) -> Rule:
    shared = NEGATIVES_SHARED if model.share_negatives else 1
    return Rule(
        window=model.window,
        shrink_windows=model.shrink_windows,
        share_negatives=model.share_negatives,
        negatives=model.negative * shared,
        fresh_negatives=model.negative,
        pair_weight=1 / shared,
        margin=model.margin,
        cosine_negatives=model.negative_step == "cosine",
        negative_rate=NEGATIVE_RATE if model.refine else 1,
        document_weight=DOCUMENT_WEIGHT if model.refine else 1,
        pooled_weight=POOLED_WEIGHT if model.refine else 0,
        repeat_power=REPEAT_POWER,
    )


def document_rates(model: Any, lengths: NDArray[Any]) -> Floats:
    if not model.refine:
        return np.ones(len(lengths), np.float32)
    kept = lengths.astype(np.float32) * _current_tables(model).kept_fraction
    kept[kept == 0] = DOCUMENT_SCALE.neutral  # a tag whose length was never counted
    return DOCUMENT_SCALE.rates(kept)


def _matrix(name: str, value: Any, shape: tuple[int, int], writeable: bool) -> Floats:
    """Return a model's matrix as the kernel needs it, copied only if it must be."""
    array = np.asanyarray(value)
    if array.shape != shape or array.dtype.kind not in "fiub":
        raise ValueError(
            f"{name} must be real numbers of shape {shape}, one row a key, but is "
            f"{array.dtype} of shape {array.shape}. Add words with build_vocab(..., update=True)."
        )
    with np.errstate(over="ignore"):
        return np.require(array, np.float32, ["C", "A", "W"] if writeable else ["C", "A"])


def _word_matrices(model: Any, contexts: int, writeable: bool) -> list[Floats]:
    if not len(model.wv):
        raise RuntimeError("the model has no vocabulary; call build_vocab first")
    size = model.vector_size
    return [
        _matrix("wv.vectors", model.wv.vectors, (len(model.wv), size), writeable),
        _matrix("syn1neg", getattr(model, "syn1neg", None), (contexts, size), writeable),
    ]


def _locks(name: str, vectors: Any) -> Floats:
    problem = f"{name}.vectors_lockf must be 1 or {len(vectors)} finite numbers, none negative"
    try:
        locks = np.asarray(getattr(vectors, "vectors_lockf", 1), np.float32).ravel()
    except (TypeError, ValueError):
        raise ValueError(problem) from None
    if len(locks) not in (1, len(vectors)) or not (np.isfinite(locks) & (locks >= 0)).all():
        raise ValueError(problem)
    return locks


def prepare_for_training(model: Any) -> None:
    """Check a model's arrays, then make them writeable float32 with rows of length 1."""
    names = ("wv.vectors", "syn1neg", "dv.vectors")
    matrices = _word_matrices(model, len(model.wv), writeable=True)
    matrices.append(_matrix(names[2], model.dv.vectors, (len(model.dv), model.vector_size), True))
    for name, matrix in zip(names, matrices, strict=True):
        if (row := sphere.first_bad_row(matrix)) is not None:
            raise ValueError(f"row {row} of {name} holds NaN or a huge number; replace it")
    _locks("wv", model.wv)
    _locks("dv", model.dv)
    model._tables = make_tables(model)
    model.wv.vectors, model.syn1neg, model.dv.vectors = matrices
    settle(model)


def settle(model: Any) -> None:
    """Restore what an epoch leaves behind: racing threads' rounding, norms and the centre."""
    for matrix in (model.wv.vectors, model.syn1neg, model.dv.vectors):
        sphere.normalise(matrix)
    model._centre = centre_of(model)
    model._clear_post_train()


def tag_lengths(model: Any) -> NDArray[Any]:
    """Return the number of tokens that carry each tag, as far as it is known."""
    lengths = np.asarray(model.dv.expandos.get("word_count", ()))[: len(model.dv)]
    missing = len(model.dv) - len(lengths)
    return np.pad(lengths, (0, missing)) if missing else lengths


def untrained_documents(model: Any) -> NDArray[np.bool_]:
    """Mark the rows that had no known word to learn from, and so hold only their random start."""
    marks = np.zeros(len(model.dv), bool)
    known = np.asarray(model.dv.expandos.get("is_wordless", ()), bool)[: len(marks)]
    marks[: len(known)] = known
    return marks


def training_weights(model: Any) -> Weights:
    """Return the arrays of a model that ``prepare_for_training`` has seen."""
    lengths = tag_lengths(model)
    return inference_weights(model)._replace(
        documents=model.dv.vectors,
        word_rates=model._tables.rates * _locks("wv", model.wv),
        document_rates=document_rates(model, lengths) * _locks("dv", model.dv),
        document_shares=np.reciprocal(np.maximum(lengths, 1), dtype=np.float32),
    )


def inference_weights(model: Any) -> Weights:
    words, contexts = _word_matrices(model, known_words(model), writeable=False)
    tables, none = _current_tables(model), np.empty(0, np.float32)
    return Weights(
        words=words[: len(contexts)],
        contexts=contexts,
        documents=np.empty((0, model.vector_size), np.float32),
        word_rates=tables.rates,
        context_rates=tables.rates,
        document_rates=none,
        document_shares=none,
        keep=tables.keep,
        alias=tables.alias,
        pool_weights=tables.pool_weights,
        centre=model._centre,
    )
