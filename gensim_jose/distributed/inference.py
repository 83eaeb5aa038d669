"""Inference over a Ray Data dataset."""

from __future__ import annotations

import copy
import functools
from typing import Any

import ray

from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.model.documents import Documents


@functools.lru_cache(maxsize=1)
def _fetched(reference: Any) -> JoSE:
    """Unpickle once for each process. The matrices stay in the node's shared memory."""
    return ray.get(reference)  # type: ignore[no-any-return]


def _tokens(model: JoSE, cell: Any) -> Any:
    if cell is None:
        return []
    return model.tokenize(cell) if isinstance(cell, str) else cell


def _embed(table: Any, shared: list[Any], column: str, output_column: str, schedule: Any) -> Any:
    import pyarrow

    if column not in table.column_names:
        raise ValueError(f"the dataset has no column {column!r}; choose from {table.column_names}")
    if output_column in table.column_names:
        raise ValueError(
            f"the dataset has a column {output_column!r}; choose another output_column"
        )
    model = _fetched(shared[0])
    cells = table[column].to_pylist()
    documents = (_tokens(model, cell) for cell in cells)
    numbers = pyarrow.array(model.infer_vectors(documents, *schedule).ravel())
    return table.append_column(
        output_column, pyarrow.FixedSizeListArray.from_arrays(numbers, model.vector_size)
    )


def infer(
    model: JoSE,
    dataset: Any,
    *,
    column: str = "text",
    output_column: str = "vector",
    alpha: float | None = None,
    min_alpha: float | None = None,
    epochs: int | None = None,
) -> Any:
    """Add a column of inferred vectors to a Ray Data dataset.

    Parameters
    ----------
    model : JoSE
        Its words are put in Ray's object store, so each node holds them once.
    dataset : ray.data.Dataset
    column : str
        Holds lists of tokens, or strings, which are split by ``model.tokenize``.
    output_column : str
        The column to add. Each row equals what ``model.infer_vectors`` gives.
    alpha, min_alpha, epochs : optional
        As for ``infer_vectors``.

    Returns
    -------
    ray.data.Dataset
        Lazy, as Ray Data's transformations are.
    """
    Inferrer(model, alpha, min_alpha, epochs)  # so that a bad argument is refused here
    light = copy.copy(model)
    light.dv = Documents(model.vector_size)
    light.workers = 1
    # In a list, or Ray would fetch and unpickle the model for every task.
    given = ([ray.put(light)], column, output_column, (alpha, min_alpha, epochs))
    return dataset.map_batches(_embed, batch_format="pyarrow", batch_size=None, fn_args=given)
