"""A table of labels for a model's documents."""

from __future__ import annotations

import itertools
from argparse import Namespace

import numpy as np

from gensim_jose.cli import inputs, models
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.layout import Column
from gensim_jose.jose import JoSE
from gensim_jose.storage.locations import display_name


def read(
    model: JoSE, location: str, options: Namespace, *others: Column
) -> tuple[Indices, list[list[str]]]:
    """Return the rows of ``dv`` that have a label, and for each that and the `others`' cells."""
    columns = [Column(options.label_column or "label", "label_column"), *others]
    runs = list(inputs.Inputs([location], columns, options).records())
    by_position, numbers = not runs or runs[0].ids is None, itertools.count()
    records = [
        (key, [as_text(cell).strip() for cell in cells])
        for run in runs
        for *cells, key in zip(*run.values, run.ids or numbers)
    ]
    documents = np.flatnonzero(model.dv.is_text)
    if by_position and len(records) == len(model.dv):  # with a line for each label too
        documents = np.arange(len(model.dv))
    if by_position and len(records) != len(documents):
        raise ValueError(
            f"{display_name(location)} has {len(records):,} labels without ids, "
            f"and the model {len(documents):,} documents; give one for each, or add an id column"
        )
    records = [(key, cells) for key, cells in records if cells[0]]
    rows = [
        documents[int(key)] if by_position else model.dv.row_of(models.tag_named(model, key))
        for key, _ in records
    ]
    return np.array(rows, np.int64), [cells for _, cells in records]
