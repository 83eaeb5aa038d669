"""Validation of arguments, and of the model attributes that users can assign directly.

A check takes the argument's name, for the error message, and its value. It returns the value,
converted to a plain Python type where possible, or raises TypeError or ValueError.
"""

from __future__ import annotations

import difflib
import math
import numbers
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from gensim_jose.core.limits import usable_cores
from gensim_jose.core.secrets import redact

# The upper limit of `vector_size` and `negative`.
MAX_SIZE = 1 << 20


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Check for a whole number from `low` to `high`. A float such as 5.0 is accepted."""
    if type(value) is not int:
        if not isinstance(value, numbers.Real) or isinstance(value, bool):
            raise TypeError(f"{name} must be an integer, not {value!r}")
        if not float(value).is_integer():
            raise ValueError(f"{name} must be an integer, not {value!r}")
    number = int(value)
    if not low <= number <= high:
        bound = f"at least {low}" if number < low else f"at most {high:,}"
        raise ValueError(f"{name} must be {bound}, not {value!r}")
    return number


def real(name: str, value: Any, low: float = 0, high: float = 1e9, above: bool = False) -> float:
    """Check for a number from `low` to `high`. With `above`, `low` itself is rejected."""
    if type(value) is not float and (
        not isinstance(value, numbers.Real) or isinstance(value, bool)
    ):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not low <= number <= high or (above and number == low):
        lower = f"above {low:g}" if above else f"at least {low:g}"
        raise ValueError(f"{name} must be {lower} and at most {high:g}, not {value!r}")
    return number


def flag(name: str, value: Any) -> bool:
    """Check for a boolean. The integers 0 and 1 are accepted too, as in gensim."""
    if not isinstance(value, (int, np.integer, np.bool_)) or value not in (0, 1):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}")
    return value


def _check_workers(name: str, value: Any) -> int:
    """Check a number of threads. None and -1 mean every usable core."""
    if value is None or (isinstance(value, numbers.Integral) and value == -1):
        return usable_cores()
    try:
        return integer(name, value, 1, 4096)
    except ValueError as error:
        raise ValueError(f"{error}; -1 means every usable core") from None


def _check_folder(name: str, value: Any) -> Any:
    if not isinstance(value, (str, os.PathLike)) or not os.path.isdir(value):
        raise ValueError(f"{name} must be a local folder that exists, not {redact(repr(value))}")
    return value


def _check_encoding(name: str, value: Any) -> Any:
    try:
        "a".encode(value)
    except (LookupError, TypeError):
        raise ValueError(
            f"{name} must be a text encoding that Python knows, not {value!r}"
        ) from None
    return value


def _check_instance(name: str, value: Any, expected_type: Any, description: str) -> Any:
    """Check the type of a value. `description` names the expected type in the error message."""
    if not isinstance(value, expected_type):
        raise TypeError(f"{name} must be {description}, not {type(value).__name__}")
    return value


def _check_count(name: str, value: Any) -> float:
    """Check a threshold on word counts. It may be a fraction, such as ``0.01 * documents``."""
    number = real(name, value, high=1e18)
    return int(number) if number.is_integer() else number


def _optional(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    """Wrap a check so that it also accepts None."""
    return lambda name, value: None if value is None else check(name, value)


def _check_callbacks(name: str, value: Any) -> tuple[Any, ...]:
    hooks = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")
    if not isinstance(value, Collection) or not all(
        hasattr(callback, hook) for callback in value for hook in hooks
    ):
        raise TypeError(f"{name} must be a list of gensim CallbackAny2Vec objects, not {value!r}")
    return tuple(value)


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "vector_size": partial(integer, low=1, high=MAX_SIZE),
    "window": partial(integer, low=0),
    "negative": partial(integer, low=1, high=MAX_SIZE),
    "epochs": partial(integer, low=1, high=2**31 - 1),
    "seed": partial(integer, low=0, high=2**32 - 1),
    "batch_words": partial(integer, low=1, high=2**31 - 1),
    "queue_factor": partial(integer, low=1),
    "total_examples": _optional(partial(integer, low=0)),
    "total_words": _optional(partial(integer, low=0)),
    "max_vocab_size": _optional(partial(integer, low=0)),
    "max_final_vocab": _optional(partial(integer, low=1)),
    "teacher_documents": _optional(partial(integer, low=100)),
    "min_count": _check_count,
    "workers": _check_workers,
    "alpha": partial(real, high=1000, above=True),
    "start_alpha": _optional(partial(real, high=1000, above=True)),
    "min_alpha": partial(real, high=1000),
    "end_alpha": _optional(partial(real, high=1000)),
    "margin": partial(real, high=1000),
    "sample": lambda name, value: real(name, value or 0),
    "ns_exponent": partial(real, low=-100, high=100),
    "report_delay": partial(real, high=math.inf),
    "shrink_windows": flag,
    "share_negatives": flag,
    "refine": flag,
    "shuffle": flag,
    "repeatable": flag,
    "subwords": flag,
    "document_vectors": flag,
    "progress": _optional(flag),
    "negative_step": partial(choice, options=("plain", "cosine")),
    "pooling": partial(choice, options=("concentration", "frequency")),
    "encoding": _optional(_check_encoding),
    "temp_dir": _optional(_check_folder),
    "transport_params": _optional(
        partial(_check_instance, expected_type=Mapping, description="a dict")
    ),
    "trim_rule": _optional(
        partial(_check_instance, expected_type=Callable, description="a function")
    ),
    "callbacks": lambda name, value: _check_callbacks(name, () if value is None else value),
}


def checked(**arguments: Any) -> dict[str, Any]:
    """Validate each argument with the check for its name, and return the converted values."""
    return {name: _CHECKS[name](name, value) for name, value in arguments.items()}


def as_item_list(value: Any) -> list[Any]:
    """Return an iterable as a list. A string, or any other single value, becomes a list of one."""
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)


def check_vectors(name: str, vectors: Any, vector_size: int) -> None:
    """Raise an error unless `vectors` is None, or KeyedVectors with `vector_size` dimensions."""
    if vectors is None:
        return
    from gensim.models import KeyedVectors

    _check_instance(name, vectors, KeyedVectors, "KeyedVectors, such as a model's wv")
    if vectors.vector_size != vector_size:
        raise ValueError(
            f"{name} has {vectors.vector_size} dimensions and vector_size is {vector_size}; "
            f"pass vector_size={vectors.vector_size}"
        )


def reject_word2vec_order(dm_mean: Any) -> None:
    """Detect positional arguments in Word2Vec's order, where the fourth argument is `alpha`."""
    if isinstance(dm_mean, float) and not dm_mean.is_integer():
        raise TypeError(
            f"the fourth argument is dm_mean, as in Doc2Vec, and cannot be {dm_mean}. For "
            "Word2Vec's order, name the arguments after vector_size: alpha=, window= and so on."
        )


def reject_unknown_keywords(
    function: str, keywords: Collection[str], known: Collection[str]
) -> None:
    """Raise TypeError for the first keyword that is not `known`, and suggest a similar name."""
    aliases = {"size": "vector_size", "iter": "epochs", "sentences": "corpus_iterable"}
    for name in keywords:
        if name in known:
            continue
        if aliases.get(name) in known:
            matches = [aliases[name]]
        else:
            matches = difflib.get_close_matches(name, known, 1)
        hint = f"; did you mean {matches[0]!r}?" if matches else ""
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{hint}")


def is_int(key: object) -> bool:
    return isinstance(key, (int, np.integer))


def unknown_column_error(name: str, kept_names: Iterable[str]) -> ValueError:
    """Return the error for the name of a column that is not among the kept ones."""
    kept = ", ".join(map(repr, kept_names)) or "none"
    return ValueError(
        f"no column {name!r} is kept; there are {kept}. Name the columns to keep with keep= when "
        "the table is read."
    )
