"""A table, read once: its texts, their tokens, its ids and its kept values."""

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
from gensim_jose.corpus.metadata import Notes
from gensim_jose.corpus.readers import FileReader, Reader, Reading, TextReader, TextRun, runs_of
from gensim_jose.corpus.scanning import Observer
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.frames import is_frame
from gensim_jose.corpus.tables.inputs import Inputs, TextList
from gensim_jose.corpus.tables.table import Table
from gensim_jose.plugin.interface import DocumentRows
from gensim_jose.plugin.texts.counting import WordCounter
from gensim_jose.plugin.texts.word_counts import WordCounts
from gensim_jose.storage.locations import TransportParams

_TOKENS_AT_ONCE = 1 << 20


def table_of(
    source: Any,
    params: TransportParams,
    store: DocumentRows | None = None,
    encoding: str | None = None,
) -> Table:
    """Return a reader for what a user gave. It looks for the columns that `store` was made from."""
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
            "a table is a TableCorpus, a data frame, a path, a URL or a list of texts, not a "
            f"{type(source).__name__}"
        )
    elif (items := list(source)) and all(isinstance(each, os.PathLike) for each in items):
        inputs = Inputs(items, encoding=encoding, transport_params=params)
    elif items and all(isinstance(each, str) and os.path.isfile(each) for each in items):
        raise ValueError(
            f"a list of strings holds texts, but {items[0]!r} is the name of a file. To read "
            "files, give them as pathlib.Path objects, or as a TableCorpus."
        )
    else:
        return TextList.of(items)
    return (
        inputs if store is None else inputs.continuing(store.table_options, store.kept_columns)
    ).table()


@dataclass
class Rows:
    name: str
    column_names: list[str]  # of the first file, for error messages
    corpus: EncodedCorpus  # tagged by position
    tags: Tags  # one for each row, in their order
    spool: Spool

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def ids(self) -> list[Any]:
        return self.tags.names

    def texts(self, places: Indices) -> Iterator[str]:
        """Yield the texts at these places, which are in ascending order."""
        is_wanted = np.zeros(places.max(initial=-1) + 1, bool)
        is_wanted[places] = True
        return itertools.compress(self.spool, is_wanted.tolist())

    def columns(self, places: Indices) -> dict[str, list[Any]]:
        chosen = places.tolist()
        return {name: [each[n] for n in chosen] for name, each in self.tags.columns.items()}

    def loaded(self) -> LoadedCorpus:
        by_position = replace(self.tags, numbers=np.arange(len(self)))
        return replace(LoadedCorpus.of(self.corpus, by_position), tags=self.tags)

    def encoded(
        self, places: Indices, reading: Reading
    ) -> contextlib.AbstractContextManager[EncodedCorpus]:
        """Return some of the rows as an untagged corpus."""
        if len(places) == len(self):
            return contextlib.nullcontext(self.corpus)
        return TemporaryCorpus(_SomeRows(self.corpus, places), reading.temp_dir)

    def as_split_by(self, reading: Reading) -> Rows:
        """Return the same rows with the hashes that another tokenizer gives."""
        with TemporaryCorpus(
            TextReader(runs_of(self.spool, self.name), reading), reading.temp_dir
        ) as corpus:
            return replace(self, tags=replace(self.tags, hashes=corpus.contents.tags().hashes))

    def word_counts(self, places: Indices) -> Iterator[tuple[slice, WordCounts]]:
        """Yield slices of `places`, which are in ascending order, with those rows' word counts."""
        contents, texts = self.corpus.contents, self.texts(places)
        counter = WordCounter(contents.words, contents.notes.tokenizer)
        for part, batch in _documents_at(self.corpus, places):
            yield part, counter.count(batch, itertools.islice(texts, len(batch)))


def _documents_at(corpus: EncodedCorpus, places: Indices) -> Iterator[tuple[slice, Batch]]:
    """Yield slices of `places`, with those documents whole."""
    held: list[Batch] = []
    store, first = corpus.contents.store, 0
    for number, block in enumerate(store, 1):
        held.append(block)
        is_full = sum(len(each.tokens) for each in held) >= _TOKENS_AT_ONCE
        if (is_full and block.is_last[-1]) or number == len(store.blocks):
            batch, held = Batch.join(held).in_whole_documents(), []
            part = slice(*np.searchsorted(places, [first, first + len(batch)]))
            if len(its := places[part] - first):
                yield part, batch if len(its) == len(batch) else batch.take(its)
            first += len(batch)


@dataclass(frozen=True)
class _SomeRows:
    """A reader of some of an encoded corpus's documents, which it numbers anew."""

    corpus: EncodedCorpus
    places: Indices

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        words = self.corpus.contents.words
        lexicon.notes.tokenizer = self.corpus.contents.notes.tokenizer
        lexicon.notes.is_untagged = True
        for part, batch in _documents_at(self.corpus, self.places):
            used, tokens, counts = np.unique(batch.tokens, return_inverse=True, return_counts=True)
            numbers = lexicon.encode_words([words[n] for n in used.tolist()], counts)
            tags = np.arange(part.start, part.stop)
            yield Batch(numbers[tokens], batch.offsets, tags, np.arange(len(tags) + 1)).in_pieces()


@contextlib.contextmanager
def read(table: Table, reading: Reading) -> Iterator[Rows]:
    notes, layout, names, ids = Notes(), table.layout, list[str](), list[Any]()
    reading = replace(
        reading, keeps_tags=True, encoding=layout.encoding, transport_params=layout.transport_params
    )

    def runs(spool: Spool) -> Iterator[TextRun]:
        for run in table.records_with_notes(notes, reading.temp_dir):
            names[:] = names or run.cells.names
            ids.extend(run.ids or ())
            spool.write_run(run.texts)
            yield TextRun(run.part.name, run.cells.numbers, run.texts)

    with contextlib.closing(Spool(reading.temp_dir)) as spool:
        reader: Reader = TextReader(runs(spool), reading)
        if lines := table.files_of_lines():
            reader = FileReader(
                lines, reading, warns_of_tables=not layout.format, copy=spool.write_lines
            )
        with TemporaryCorpus(reader, reading.temp_dir) as corpus:
            tags = replace(
                corpus.contents.tags(), columns=notes.columns, table_options=table.options()
            )
            if ids:
                tags = replace(
                    tags, numbers=tags.numbers[:0], names=ids, has_ids=True, is_untagged=False
                )
            yield Rows(table.name, names, corpus, tags, spool)
