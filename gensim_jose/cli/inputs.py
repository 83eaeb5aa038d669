"""From the command's flags to its inputs."""

from __future__ import annotations

import dataclasses
import itertools
from argparse import Namespace
from collections.abc import Iterator

from gensim_jose.core import display
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.inputs import Inputs
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.plugin.interface import NEEDS_TOKENIZER, TEXTS_TO_JUDGE, JoSE, refuse_raw_text


def of(options: Namespace) -> Inputs:
    names = (field.name for field in dataclasses.fields(Inputs))
    return Inputs(**{name: getattr(options, name) for name in names if name in options})


def documents_for(model: JoSE, inputs: Inputs) -> TableCorpus:
    """For a model of tokens, this checks that the text can be split at spaces."""
    if model.embedding.tokenizer is None:
        if "-" in inputs.inputs:
            raise ValueError(NEEDS_TOKENIZER)
        with display.no_warnings():
            refuse_raw_text(
                model, (text for _, text in itertools.islice(texts(inputs), TEXTS_TO_JUDGE))
            )
        model.tokenizer = "spaces"
    return TableCorpus.of_reader(inputs.table())


def whole_rows(inputs: Inputs) -> Iterator[RowBatch]:
    """Yield every cell of the rows that are documents."""
    table = inputs.table()
    table.layout = dataclasses.replace(table.layout, reads_all_columns=True)
    return (records.cells for records in table.records())


def texts(inputs: Inputs) -> Iterator[tuple[str | int, str]]:
    """Yield each document's id, or its number from 0, and its text."""
    numbers = itertools.count()
    for run in inputs.table().records():
        yield from ((tag, text) for text, tag in zip(run.texts, run.ids or numbers))
