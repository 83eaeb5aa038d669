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
def _fetch_model(reference: Any) -> JoSE:
    """Fetch and unpickle the model once per process. Its matrices stay in shared memory."""
    return ray.get(reference)  # type: ignore[no-any-return]


def _tokenize_cell(model: JoSE, cell: Any) -> Any:
    """Return the tokens of a table cell, which is a string, a list of tokens or None."""
    if cell is None:
        return []
    return model.tokenize(cell) if isinstance(cell, str) else cell


def _append_vectors(
    table: Any, model_references: list[Any], column: str, output_column: str, schedule: Any
) -> Any:
    """Return an Arrow table with a column of inferred vectors appended.

    `model_references` has one item, the model's Ray reference. `schedule` is (alpha, min_alpha,
    epochs).
    """
    import pyarrow

    if column not in table.column_names:
        raise ValueError(f"the dataset has no column {column!r}; choose from {table.column_names}")
    if output_column in table.column_names:
        raise ValueError(
            f"the dataset already has a column {output_column!r}; choose another output_column"
        )
    model = _fetch_model(model_references[0])
    cells = table[column].to_pylist()
    documents = (_tokenize_cell(model, cell) for cell in cells)
    values = pyarrow.array(model.infer_vectors(documents, *schedule).ravel())
    return table.append_column(
        output_column, pyarrow.FixedSizeListArray.from_arrays(values, model.vector_size)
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
        A trained model. It is put in Ray's object store without its documents, so each node
        keeps one copy of the word vectors.
    dataset : ray.data.Dataset
        The documents, one in each row.
    column : str
        The input column. It has lists of tokens, or strings to be split by ``model.tokenize``.
    output_column : str
        The column to add. Its vectors equal those of ``model.infer_vectors``.
    alpha, min_alpha, epochs : optional
        As for ``infer_vectors``.

    Returns
    -------
    ray.data.Dataset
        The dataset with the new column. Like other Ray Data transformations, it is lazy.
    """
    Inferrer(model, alpha, min_alpha, epochs)  # reject bad arguments here, and not later in a task
    words_only = copy.copy(model)
    words_only.dv = Documents(model.vector_size)
    words_only.workers = 1
    # The reference is wrapped in a list, or Ray would fetch and unpickle the model for every task.
    task_arguments = ([ray.put(words_only)], column, output_column, (alpha, min_alpha, epochs))
    return dataset.map_batches(
        _append_vectors, batch_format="pyarrow", batch_size=None, fn_args=task_arguments
    )
