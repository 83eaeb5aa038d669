"""A table's kept columns. Each is an attribute of ``dv``, so it grows and shrinks with the rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Indices
from gensim_jose.model.keyed_vectors import CHANGING, Vectors

# The model has its own use for these attributes.
_TAKEN = ("word_count", "doc_count", "is_wordless", "is_label", "count")


def _attribute(name: str) -> str:
    return f"kept {name}" if name in _TAKEN else name


def store(dv: Vectors, rows: Indices, columns: Mapping[str, Any]) -> None:
    """Set the values of some rows. Other rows have None in a new column."""
    for name, values in columns.items():
        column = dv.expandos.get(_attribute(name))
        if column is None or column.dtype != object or len(column) != len(dv):
            column = np.full(len(dv), None, object)
            if (earlier := dv.expandos.get(_attribute(name))) is not None:
                column[: len(earlier)] = earlier
        column[rows] = np.array(values, object)
        dv.expandos = {**dv.expandos, _attribute(name): column}
        if name not in dv.kept_columns:
            dv.kept_columns = (*dv.kept_columns, name)


def column(dv: Vectors, name: str) -> NDArray[Any]:
    """Return one value for each row."""
    if name not in dv.kept_columns:
        kept = ", ".join(map(repr, dv.kept_columns)) or "none"
        raise ValueError(
            f"the model keeps no column {name!r}; it has {kept}. Name columns to keep as the "
            "table is read."
        )
    values: NDArray[Any] = dv.expandos[_attribute(name)]
    missing = len(dv) - len(values)  # of rows that were appended by hand
    return np.concatenate([values, np.full(missing, None)]) if missing > 0 else values[: len(dv)]


def of_row(dv: Vectors, row: int) -> dict[str, Any]:
    return {name: column(dv, name)[row] for name in dv.kept_columns}


def records(dv: Vectors, results: Sequence[Any]) -> list[dict[str, Any]]:
    found = []
    with CHANGING:
        for result in results:
            is_scored = isinstance(result, tuple) and len(result) == 2 and dv.row_of(result) < 0
            own = dict(zip(("tag", "score"), result if is_scored else [result]))
            if (row := dv.row_of(own["tag"])) < 0:
                raise KeyError(f"no document has the tag {own['tag']!r}")
            kept = of_row(dv, row)
            found.append({key + "_" * (key in kept): value for key, value in own.items()} | kept)
    return found
