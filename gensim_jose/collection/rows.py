"""Reading a table once, and keeping its texts, tokens, ids and kept values for repeated use."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gensim_jose.collection.spool import Spool
from gensim_jose.core.batch import Batch, Batches, Indices
from gensim_jose.corpus.counts import Tags
from gensim_jose.corpus.encoded import EncodedCorpus, TemporaryCorpus
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.corpus.metadata import CorpusMetadata
from gensim_jose.corpus.readers import (
    FileReader,
    Reader,
    ReadOptions,
    TextReader,
    TextRun,
    group_into_runs,
)
from gensim_jose.corpus.scanning import Observer
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.frames import is_frame
from gensim_jose.corpus.tables.inputs import Inputs, TextList
from gensim_jose.corpus.tables.table import Table
from gensim_jose.plugin.interface import DocumentRows
from gensim_jose.plugin.texts.counting import WordCounter
from gensim_jose.plugin.texts.word_counts import WordCounts
from gensim_jose.storage.locations import TransportParams

_TOKENS_PER_BATCH = 1 << 20


def make_reader(
    source: Any,
    params: TransportParams,
    store: DocumentRows | None = None,
    encoding: str | None = None,
) -> Table:
    """Return a reader for any of the kinds of table that ``Collection`` accepts.

    If `store` is given, a file or a data frame is read with the same columns and options as the
    store's first table. A ``TableCorpus`` keeps its own options.
    """
    if isinstance(source, TableCorpus):
        return source.reader
    if isinstance(source, Inputs):
        inputs = source
    elif is_frame(source):
        inputs = Inputs(frame=source)
    elif isinstance(source, (str, os.PathLike)):
        inputs = Inputs([source], encoding=encoding, transport_params=params)
    elif isinstance(source, (bytes, dict)) or not hasattr(source, "__iter__"):
        raise TypeError(
            "a table must be a TableCorpus, a data frame, a path, a URL or a list of texts, not a "
            f"{type(source).__name__}"
        )
    elif (items := list(source)) and all(isinstance(item, os.PathLike) for item in items):
        inputs = Inputs(items, encoding=encoding, transport_params=params)
    elif items and all(isinstance(item, str) and os.path.isfile(item) for item in items):
        raise ValueError(
            f"a list of strings is read as texts, but {items[0]!r} is the name of a file. To read "
            "files, give them as pathlib.Path objects, or as a TableCorpus."
        )
    else:
        return TextList.of(items)
    if store is not None:
        inputs = inputs.continuing(store.table_options, store.kept_columns)
    return inputs.table()


@dataclass
class LoadedTable:
    """A table that has been read and tokenized. It is valid only inside ``load_table``."""

    name: str  # for messages
    column_names: list[str]  # those of the first file, for messages
    corpus: EncodedCorpus  # the tokens; each document's tag is its position
    tags: Tags  # each row's id, kept values, token hash and length, in the table's order
    spool: Spool  # the raw texts

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def ids(self) -> list[Any]:
        """The rows' ids, or an empty list if the table has none."""
        return self.tags.names

    def texts(self, positions: Indices) -> Iterator[str]:
        """Yield the texts at these positions, which must be in ascending order."""
        is_wanted = np.zeros(positions.max(initial=-1) + 1, bool)
        is_wanted[positions] = True
        return itertools.compress(self.spool, is_wanted.tolist())

    def kept_columns(self, positions: Indices) -> dict[str, list[Any]]:
        """Return the values at these positions, for each kept column."""
        selected = positions.tolist()
        return {name: [values[i] for i in selected] for name, values in self.tags.columns.items()}

    def load_corpus(self) -> LoadedCorpus:
        """Load all the tokens into memory, as a corpus that has the table's ids and kept values."""
        by_position = replace(self.tags, numbers=np.arange(len(self)))
        return replace(LoadedCorpus.of(self.corpus, by_position), tags=self.tags)

    def encoded_subset(
        self, positions: Indices, read_options: ReadOptions
    ) -> contextlib.AbstractContextManager[EncodedCorpus]:
        """Return a context manager for an untagged corpus of the rows at these positions."""
        if len(positions) == len(self):
            return contextlib.nullcontext(self.corpus)
        return TemporaryCorpus(_SubsetReader(self.corpus, positions), read_options.temp_dir)

    def rehashed(self, read_options: ReadOptions) -> LoadedTable:
        """Return a copy whose token hashes come from the tokenizer of `read_options`."""
        reader = TextReader(group_into_runs(self.spool, self.name), read_options)
        with TemporaryCorpus(reader, read_options.temp_dir) as corpus:
            return replace(self, tags=replace(self.tags, hashes=corpus.contents.tags().hashes))

    def word_counts(self, positions: Indices) -> Iterator[tuple[slice, WordCounts]]:
        """Count search words in batches. Yields a slice of `positions`, and those rows' counts.

        `positions` must be in ascending order.
        """
        contents, texts = self.corpus.contents, self.texts(positions)
        counter = WordCounter(contents.words, contents.metadata.tokenizer)
        for part, batch in _read_batches(self.corpus, positions):
            yield part, counter.count(batch, itertools.islice(texts, len(batch)))


def _read_batches(corpus: EncodedCorpus, positions: Indices) -> Iterator[tuple[slice, Batch]]:
    """Read the documents at `positions` in batches. Yields a slice of `positions`, and its batch.

    A long document may span several blocks of the corpus, but is never split between batches.
    """
    pending: list[Batch] = []
    blocks, first_position = corpus.contents.store, 0
    for block_number, block in enumerate(blocks, 1):
        pending.append(block)
        is_full = sum(len(part.tokens) for part in pending) >= _TOKENS_PER_BATCH
        if (is_full and block.is_last[-1]) or block_number == len(blocks.blocks):
            batch, pending = Batch.join(pending).join_pieces(), []
            part = slice(*np.searchsorted(positions, [first_position, first_position + len(batch)]))
            if len(wanted := positions[part] - first_position):
                yield part, batch if len(wanted) == len(batch) else batch.take(wanted)
            first_position += len(batch)


@dataclass(frozen=True)
class _SubsetReader:
    """A ``Reader`` of some of an encoded corpus's documents, which it renumbers from 0."""

    corpus: EncodedCorpus
    positions: Indices

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        words = self.corpus.contents.words
        lexicon.metadata.tokenizer = self.corpus.contents.metadata.tokenizer
        lexicon.metadata.is_untagged = True
        for part, batch in _read_batches(self.corpus, self.positions):
            used, tokens, counts = np.unique(batch.tokens, return_inverse=True, return_counts=True)
            numbers = lexicon.encode_words([words[n] for n in used.tolist()], counts)
            tags = np.arange(part.start, part.stop, dtype=np.int64)
            yield Batch(
                numbers[tokens], batch.offsets, tags, np.arange(len(tags) + 1, dtype=np.int64)
            ).split_into_pieces()


@contextlib.contextmanager
def load_table(reader: Table, read_options: ReadOptions) -> Iterator[LoadedTable]:
    """Read and tokenize a table in one pass. Its temporary files last until the block ends."""
    metadata, layout = CorpusMetadata(), reader.layout
    column_names: list[str] = []
    ids: list[Any] = []
    read_options = replace(
        read_options,
        keeps_tags=True,
        encoding=layout.encoding,
        transport_params=layout.transport_params,
    )

    def read_texts(spool: Spool) -> Iterator[TextRun]:
        """Yield the texts to tokenize, while collecting the ids, and kept values in `metadata`."""
        for records in reader.records_with_metadata(metadata, read_options.temp_dir):
            column_names[:] = column_names or records.cells.names
            ids.extend(records.ids or ())
            spool.write_texts(records.texts)
            yield TextRun(records.part.name, records.cells.numbers, records.texts)

    with contextlib.closing(Spool(read_options.temp_dir)) as spool:
        token_reader: Reader
        if line_files := reader.files_of_lines():  # Plain lines have a faster reader.
            token_reader = FileReader(
                line_files, read_options, warns_of_tables=not layout.format, copy=spool.write_lines
            )
        else:
            token_reader = TextReader(read_texts(spool), read_options)
        with TemporaryCorpus(token_reader, read_options.temp_dir) as corpus:
            tags = replace(
                corpus.contents.tags(), columns=metadata.columns, table_options=reader.options()
            )
            if ids:
                tags = replace(
                    tags, numbers=tags.numbers[:0], names=ids, has_ids=True, is_untagged=False
                )
            yield LoadedTable(reader.name, column_names, corpus, tags, spool)
