"""``gensim-jose evaluate``"""

from __future__ import annotations

import itertools
import logging
from argparse import Namespace
from typing import Any, NamedTuple

import numpy as np

from gensim_jose import evaluation
from gensim_jose.cli import inputs, models, output
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.layout import Column
from gensim_jose.jose import JoSE
from gensim_jose.storage.locations import display_name

logger = logging.getLogger(__name__)


class _Labelled(NamedTuple):
    id: str | int
    cells: list[str]


def _labelled(model: JoSE, options: Namespace) -> tuple[Any, list[str], Any]:
    """Return the vectors of the documents that have a label, the labels, and the split."""
    columns = [Column(options.label_column or "label", "label_column")]
    if options.split_column:
        columns.append(Column(options.split_column, "split_column"))
    runs = list(inputs.Inputs([options.labels], columns, options).records())
    by_position, numbers = runs[0].ids is None, itertools.count()
    records = [
        _Labelled(key, [as_text(cell).strip() for cell in cells])
        for run in runs
        for *cells, key in zip(*run.values, run.ids or numbers)
    ]
    documents = np.flatnonzero(model.dv.is_text)
    if by_position and len(records) == len(model.dv):  # with a line for each label too
        documents = np.arange(len(model.dv))
    if by_position and len(records) != len(documents):
        raise ValueError(
            f"{display_name(options.labels)} has {len(records):,} labels without ids, "
            f"and the model {len(documents):,} documents; give one for each, or add an id column"
        )
    records = [record for record in records if record.cells[0]]
    rows = np.array(
        [
            documents[int(tag)] if by_position else model.dv.row_of(models.tag_named(model, tag))
            for tag, _ in records
        ],
        np.int64,
    )
    is_wordless = model.dv.is_wordless[rows]
    if is_wordless.any():
        logger.warning("left out %i documents that have no known word", is_wordless.sum())
    rows, records = rows[~is_wordless], list(itertools.compress(records, ~is_wordless))
    if len(rows) < 5:
        raise ValueError(f"only {len(rows)} documents have a label; at least 5 are needed")
    is_train = None
    if options.split_column:
        splits = [record.cells[1].lower() for record in records]
        if set(splits) != {"train", "test"}:
            raise ValueError(
                f"the split column must hold train and test, not {sorted(set(splits))[:5]}"
            )
        is_train = np.array(splits) == "train"
    return model.dv.vectors[rows], [record.cells[0] for record in records], is_train


def run(options: Namespace) -> None:
    if not options.labels and not options.word_pairs:
        raise ValueError("give --labels, --word-pairs or both")
    model = models.load(options)
    words = {
        display_name(file): evaluation.word_similarity(
            model.wv, evaluation.read_word_pairs(file, options.encoding)
        )
        for file in options.word_pairs
    }
    documents = {}
    if options.labels:
        vectors, classes, is_train = _labelled(model, options)
        documents["clustering"] = evaluation.clustering(vectors, classes)
        documents["classification"] = evaluation.classification(vectors, classes, is_train)
    lines = (
        f"{task}: " + ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
        for task, scores in (*documents.items(), *words.items())
    )
    output.show(options, {**documents, **({"word_similarity": words} if words else {})}, lines)
