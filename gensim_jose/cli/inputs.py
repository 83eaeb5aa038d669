"""Reading a command's input files, as its flags describe them."""

from __future__ import annotations

import dataclasses
import itertools
from argparse import Namespace
from collections.abc import Iterator

from gensim_jose.core import display
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.inputs import Inputs
from gensim_jose.corpus.tables.layout import RowBatch
from gensim_jose.plugin.interface import (
    NEEDS_TOKENIZER,
    TOKENIZER_CHECK_TEXTS,
    JoSE,
    refuse_raw_text,
)


def from_options(options: Namespace) -> Inputs:
    """Collect the input files and the flags that say how to read them."""
    names = (field.name for field in dataclasses.fields(Inputs))
    return Inputs(**{name: getattr(options, name) for name in names if name in options})


def make_corpus(model: JoSE, inputs: Inputs) -> TableCorpus:
    """Return the inputs as a corpus that the model can read.

    A model that was trained on lists of tokens has no tokenizer. It is given the tokenizer
    "spaces", unless the first texts look raw, which is an error.
    """
    if model.embedding.tokenizer is None:
        if "-" in inputs.inputs:  # Checking the texts would consume standard input.
            raise ValueError(NEEDS_TOKENIZER)
        with display.suppress_warnings():
            first_texts = itertools.islice(read_texts(inputs), TOKENIZER_CHECK_TEXTS)
            refuse_raw_text(model, (text for _, text in first_texts))
        model.tokenizer = "spaces"
    return TableCorpus.from_reader(inputs.table())


def read_all_columns(inputs: Inputs) -> Iterator[RowBatch]:
    """Yield batches of the rows that are documents, with the cells of every column."""
    table = inputs.table()
    table.layout = dataclasses.replace(table.layout, reads_all_columns=True)
    return (records.cells for records in table.records())


def read_texts(inputs: Inputs) -> Iterator[tuple[str | int, str]]:
    """Yield each document's id, or else its number from 0, and its text."""
    numbers = itertools.count()
    for records in inputs.table().records():
        yield from ((tag, text) for text, tag in zip(records.texts, records.ids or numbers))
