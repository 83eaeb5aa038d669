"""Reading tables of labels for a model's documents, for ``evaluate`` and ``topics --examples``."""

from __future__ import annotations

import re
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from gensim_jose.cli import inputs
from gensim_jose.collection.ids import find_tag, require_tag
from gensim_jose.core import display
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.corpus.tables.inputs import Inputs
from gensim_jose.corpus.tables.layout import Column
from gensim_jose.plugin.interface import JoSE, match
from gensim_jose.storage.locations import display_name
from gensim_jose.topics.examples import folded


def _unescape_formula(text: str) -> str:
    """Remove the apostrophes that this program writes before text that looks like a formula."""
    return re.sub(r"(^|[,;])'(?=\s*[=+@-])", r"\1", text)


def _row_of_id(model: JoSE, document_id: str | int) -> int:
    """Return the model's row for an id, which may have been escaped. An unknown id is an error."""
    if find_tag(model.dv, document_id) is None:
        document_id = _unescape_formula(str(document_id))
    return model.dv.row_of(require_tag(model.dv, document_id))


def _read_columns(table: Inputs, columns: list[Column]) -> tuple[list[Any], list[list[str]]]:
    """Return the table's ids, if it has any, and each row's cells in these columns, as text."""
    batches = list(table.table_of(columns).records())
    ids = [document_id for batch in batches for document_id in batch.ids or ()]
    rows = (row for batch in batches for row in zip(*batch.values))
    return ids, [[as_text(cell).strip() for cell in row] for row in rows]


def read_labels(
    model: JoSE, location: str, options: Namespace, *other_columns: Column
) -> tuple[Indices, list[list[str]]]:
    """Read a table of labels, and skip the rows whose label is empty.

    Returns the labelled rows of ``model.dv`` and, for each, a list of its label followed by its
    cells in `other_columns`. A table without ids must be in the order of the model's documents.
    """
    label_column = Column(options.label_column or "label", "label_column")
    table = replace(inputs.from_options(options), inputs=[location])
    ids, cells = _read_columns(table, [label_column, *other_columns])
    document_rows = np.flatnonzero(model.dv.is_document)
    if len(cells) == len(model.dv):  # The table also covers the rows that are not documents.
        document_rows = np.arange(len(model.dv))
    if not ids and len(cells) != len(document_rows):
        raise ValueError(
            f"{display_name(location)} has {len(cells):,} labels without ids, but the model has "
            f"{len(document_rows):,} documents; give one label for each, or add an id column"
        )
    labelled = [position for position, row in enumerate(cells) if row[0]]
    rows = [_row_of_id(model, ids[i]) if ids else document_rows[i] for i in labelled]
    return np.array(rows, np.int64), [cells[i] for i in labelled]


def _check_ids_match_texts(
    model: JoSE, table: Inputs, label_column: Column, ids: list[Any]
) -> None:
    """Raise an error if a row has the id of one document and the text of another."""
    with display.suppress_warnings():
        # The table need not have texts, so read the text columns as optional ones.
        text_columns = [
            column._replace(required=False, option="keep")
            for column in table.table().columns
            if column.option == "text"
        ]
        _, cells = _read_columns(table, [label_column, *text_columns])
    texts = ["\n".join(row[1:]) for row in cells]
    if not any(texts) or model.embedding.tokenizer is None:
        return
    store, rows_by_text = model.dv.snapshot(), match(model, texts).rows
    for document_id, row in zip(ids, rows_by_text.tolist()):
        are_both_known = row >= 0 and find_tag(model.dv, document_id) is not None
        if are_both_known and store.hashes[row] != store.hashes[_row_of_id(model, document_id)]:
            raise ValueError(
                f"the ids and the texts of {display_name(table.inputs[0])} disagree: the row with "
                f"the id {document_id!r} has the text of the document {store.index_to_key[row]!r}. "
                "Correct the ids, or pass --no-ids to identify the rows by their texts."
            )


def read_examples(model: JoSE, options: Namespace) -> dict[Any, str]:
    """Read every table in --examples, and return each example document's label, by tag.

    The rows of a table without ids are identified by their texts.
    """
    labels: dict[Any, str] = {}
    label_column = Column(options.label_column or "label", "label_column", fallback_name="label")
    for file in options.examples:
        # --id-column is optional here, because a file from --to-label always names that column id.
        table = replace(inputs.from_options(options), inputs=[file], id_column=None)
        table = table.with_default_columns(model.dv.table_options)
        table = replace(table, default_id_column=options.id_column or table.default_id_column)
        ids, cells = _read_columns(table, [label_column])
        rows_by_text: Any = []
        if cells and not ids:
            rows_by_text = match(model, inputs.make_corpus(model, table)).rows
        if ids and not table.no_header:
            _check_ids_match_texts(model, table, label_column, ids)
        for position, (label,) in enumerate(cells):
            if not label:
                continue
            row = _row_of_id(model, ids[position]) if ids else rows_by_text[position]
            if row < 0:
                raise ValueError(
                    f"the model does not have the text of row {position + 1} of "
                    f"{display_name(file)}. Add that document first, or give the table a column "
                    "of ids."
                )
            tag, label = model.dv.index_to_key[row], _unescape_formula(label)
            if folded(labels.setdefault(tag, label)) != folded(label):
                raise ValueError(
                    f"{tag!r} is labelled both {labels[tag]!r} and {label!r}; keep only one label"
                )
    return labels
