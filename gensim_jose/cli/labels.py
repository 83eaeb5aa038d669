"""A table of labels for a model's documents."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from gensim_jose.cli import inputs
from gensim_jose.collection import ids as document_ids
from gensim_jose.core import display
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.inputs import Inputs
from gensim_jose.corpus.tables.layout import Column
from gensim_jose.plugin.interface import JoSE, match
from gensim_jose.storage.locations import display_name
from gensim_jose.topics.examples import folded


def _unescaped(text: str) -> str:
    """Undo what keeps a spreadsheet from running a cell that this program wrote."""
    return re.sub(r"(^|[,;])'(?=\s*[=+@-])", r"\1", text)


def _row_of(model: JoSE, key: str | int) -> int:
    is_known = document_ids.find(model.dv, key) is not None
    return model.dv.row_of(document_ids.tag_of(model.dv, key if is_known else _unescaped(str(key))))


def _cells(table: Inputs, columns: list[Column]) -> tuple[list[Any], list[list[str]]]:
    """Return the ids, if there are any, and each row's cells."""
    runs = list(table.table_of(columns).records())
    cells = [[as_text(cell).strip() for cell in row] for run in runs for row in zip(*run.values)]
    return [key for run in runs for key in run.ids or ()], cells


def read(
    model: JoSE, location: str, options: Namespace, *others: Column
) -> tuple[Indices, list[list[str]]]:
    """Return the rows of ``dv`` that have a label, and for each that and the `others`' cells."""
    label = Column(options.label_column or "label", "label_column")
    ids, cells = _cells(replace(inputs.of(options), inputs=[location]), [label, *others])
    documents = np.flatnonzero(model.dv.is_text)
    if len(cells) == len(model.dv):  # with a line for each label too
        documents = np.arange(len(model.dv))
    if not ids and len(cells) != len(documents):
        raise ValueError(
            f"{display_name(location)} has {len(cells):,} labels without ids, "
            f"and the model {len(documents):,} documents; give one for each, or add an id column"
        )
    places = [place for place, row in enumerate(cells) if row[0]]
    rows = [_row_of(model, ids[place]) if ids else documents[place] for place in places]
    return np.array(rows, np.int64), [cells[place] for place in places]


def _check_texts(model: JoSE, table: Inputs, label: Column, ids: list[Any]) -> None:
    """Refuse a row whose id names one document while its text is that of another."""
    with display.no_warnings():
        wanted = [column for column in table.table().columns if column.option == "text"]
        optional = [column._replace(required=False, option="keep") for column in wanted]
        texts = ["\n".join(row[1:]) for row in _cells(table, [label, *optional])[1]]
    if not any(texts) or model.embedding.tokenizer is None:
        return
    store, found = model.dv.snapshot(), match(model, texts).rows
    for key, row in zip(ids, found.tolist()):
        is_known = row >= 0 and document_ids.find(model.dv, key) is not None
        if is_known and store.hashes[row] != store.hashes[_row_of(model, key)]:
            raise ValueError(
                f"the ids and the texts of {display_name(table.inputs[0])} disagree: the row with "
                f"the id {key!r} has the text of the document {store.index_to_key[row]!r}. Correct "
                "the ids, or pass --no-ids to go by the texts."
            )


def examples(model: JoSE, options: Namespace) -> dict[Any, str]:
    """Read every --examples. A table without ids names its documents by their texts."""
    named: dict[Any, str] = {}
    label = Column(options.label_column or "label", "label_column", fallback_name="label")
    for file in options.examples:
        its = replace(inputs.of(options), inputs=[file], id_column=None)
        its = its.with_usual_columns(model.dv.table_options)
        its = replace(its, usual_id_column=options.id_column or its.usual_id_column)
        ids, cells = _cells(its, [label])
        by_text: Any = (
            match(model, inputs.documents_for(model, its)).rows if cells and not ids else []
        )
        if ids and not its.no_header:
            _check_texts(model, its, label, ids)
        for place, (name,) in enumerate(cells):
            if not name:
                continue
            if (row := _row_of(model, ids[place]) if ids else by_text[place]) < 0:
                raise ValueError(
                    f"the model does not have the text of row {place + 1} of {display_name(file)}. "
                    "Add that document first, or give the table a column of ids."
                )
            tag, name = model.dv.index_to_key[row], _unescaped(name)
            if folded(named.setdefault(tag, name)) != folded(name):
                raise ValueError(f"{tag!r} is labelled both {named[tag]!r} and {name!r}; keep one")
    return named
