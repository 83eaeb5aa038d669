"""Readers turn documents, or files of one document a line, into batches."""

from __future__ import annotations

import contextlib
import logging
import os
import re
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

import numpy as np

from gensim_jose.core import arguments
from gensim_jose.core.batch import Batch, offsets_of
from gensim_jose.core.parallel import map_ahead
from gensim_jose.corpus.documents import DocumentPass, refuse_non_corpus
from gensim_jose.corpus.hashing import hash_documents
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.scanning import Scanned, Translator
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.records import Records
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT, spaced_lines, split_words, tokenizer_named
from gensim_jose.storage import text
from gensim_jose.storage.formats import looks_like_table, table_format
from gensim_jose.storage.locations import Location, TransportParams, display_name, local_path

logger = logging.getLogger(__name__)

# Called with each document's words, in order.
Observer = Callable[[Sequence[Any]], None]
Batches = Generator[Batch, None, None]

_BATCH_ITEMS = 1 << 15
_RUN_CHARACTERS = 1 << 20
# Merging the chunks' words is serial, and keeps up with about this many scanners.
_MAX_SCANNERS = 4


class Reader(Protocol):
    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        """Yield the corpus once, in order, numbered by `lexicon`."""


@dataclass(frozen=True)
class Reading:
    """How to read text, and where to keep what is read."""

    encoding: str | None = None
    transport_params: TransportParams = field(default=None, repr=False)
    temp_dir: Location | None = None
    workers: int = 1
    tokenizer: str = "spaces"  # for files
    raw_tokenizer: str | None = None  # for strings and tables; None refuses them
    keeps_tags: bool = True

    @classmethod
    def checked(cls, tokenizer: str | None, **options: object) -> Reading:
        """With no tokenizer chosen, files are split at spaces, and raw text into words."""
        if tokenizer is not None:
            tokenizer_named(tokenizer)
        return cls(
            tokenizer=tokenizer or "spaces",
            raw_tokenizer=tokenizer or FOR_RAW_TEXT,
            **arguments.checked(**options),
        )


@dataclass(frozen=True)
class DocumentReader:
    """Reads a Python iterable."""

    documents: Iterable[Any]
    reading: Reading = field(default_factory=Reading)

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        words: list[Any] = []
        tags: list[Hashable] = []
        offsets, tag_offsets = [0], [0]

        def encoded() -> Batch:
            try:
                tokens, codes = lexicon.encode_words(words), lexicon.encode_tags(tags)
            except TypeError as error:
                raise TypeError(
                    f"each word and tag must be a string or an int, not a list of them ({error})"
                ) from error
            bounds = np.array([offsets, tag_offsets], np.int64)
            if self.reading.keeps_tags:
                hashes = hash_documents(lexicon.hash_words(words, tokens), bounds[0])
                lexicon.notes.hashes.append(hashes)
            return Batch(tokens, bounds[0], codes, bounds[1]).in_pieces()

        documents = DocumentPass(
            self.documents, self.reading.raw_tokenizer, lexicon.notes, self.reading.temp_dir
        )
        for its_words, its_tags in documents.tagged():
            if observe:
                observe(its_words)
            words.extend(its_words)
            tags.extend(its_tags)
            offsets.append(len(words))
            tag_offsets.append(len(tags))
            if len(words) + len(offsets) >= _BATCH_ITEMS:
                yield encoded()
                words, tags, offsets, tag_offsets = [], [], [0], [0]
        if len(offsets) > 1:
            yield encoded()


@dataclass(frozen=True)
class TableReader:
    """Reads a table as ``DocumentReader`` would, but makes no string for each of its tokens."""

    table: TableCorpus
    reading: Reading

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        tokenizer, notes = self.reading.raw_tokenizer, lexicon.notes
        if observe or tokenizer is None or tokenizer_named(tokenizer) is str.split:
            yield from DocumentReader(self.table, self.reading).read(lexicon, observe)
            return
        notes.tokenizer, split = tokenizer, tokenizer_named(tokenizer)
        translator, done = Translator(lexicon, self.reading.keeps_tags), 0
        for texts, keys in _gathered(self.table.reader.texts(split, notes, self.reading.temp_dir)):
            scanned = Scanned.of(spaced_lines([*texts, ""], split), self.table.reader.name)
            numbers = np.arange(len(texts) + 1, dtype=np.int64)
            notes.is_untagged = not notes.has_ids
            tags = lexicon.encode_tags(keys) if notes.has_ids else done + numbers[:-1]
            offsets = np.append(0, scanned.line_ends)
            yield Batch(translator.tokens(scanned, done + 1), offsets, tags, numbers).in_pieces()
            done += len(texts)


def _gathered(runs: Iterable[Records]) -> Iterator[tuple[list[str], list[Hashable]]]:
    """Yield about a megabyte of texts at a time, with their ids."""
    texts: list[str] = []
    keys: list[Hashable] = []
    size = 0
    for run in runs:
        texts += run.texts
        keys += run.keys or ()
        size += sum(map(len, run.texts)) + 16 * len(run.texts)
        if size >= _RUN_CHARACTERS:
            yield texts, keys
            texts, keys, size = [], [], 0
    if texts:
        yield texts, keys


def warn_if_table(location: Location, first_line: str = "") -> None:
    if kind := table_format(location) or looks_like_table(first_line):
        logger.warning(
            "%s looks like a table (%s), but each whole line is read as a document. To use one "
            "column, pass it as a TableCorpus, or use the command gensim-jose train.",
            display_name(location),
            kind,
        )


class FileReader:
    """Reads text files. Each line is a document, tagged with its number across all files."""

    def __init__(
        self, corpus_file: Any, reading: Reading | None = None, may_be_empty: bool = False
    ) -> None:
        is_many = isinstance(corpus_file, (list, tuple))
        self.locations = list(corpus_file) if is_many else [corpus_file]
        if not self.locations:
            raise ValueError("corpus_file is an empty list; name at least one file")
        for location in self.locations:
            if not isinstance(location, (str, os.PathLike)):
                raise TypeError(
                    "corpus_file must be a path, a URL or a list of them, "
                    f"not {type(location).__name__}"
                )
            if path := local_path(location):
                path.stat()  # a missing last shard should not cost the reading of the others
        reading = reading or Reading()
        self._options = (reading.encoding, reading.transport_params, reading.temp_dir)
        self._scanners = min(reading.workers, _MAX_SCANNERS)
        self._tokenizer, self._split = reading.tokenizer, tokenizer_named(reading.tokenizer)
        self._may_be_empty, self._notes_hashes = may_be_empty, reading.keeps_tags

    def _chunks(self) -> Iterator[tuple[int, bytes]]:
        for number, location in enumerate(self.locations):
            # No cut keeps both the pairs and the single characters, so one of those repeats.
            split = None if self._split is str.split else split_words
            chunks = text.line_chunks(location, *self._options, split)
            if first := next(chunks, b""):
                warn_if_table(location, first[:4096].partition(b"\n")[0].decode(errors="ignore"))
                yield number, first
                yield from ((number, chunk) for chunk in chunks)
            elif len(self.locations) > 1:
                logger.warning("%s is empty", display_name(location))

    def _scan(self, item: tuple[int, bytes]) -> tuple[int, Scanned]:
        number, chunk = item
        if self._split is not str.split:
            with contextlib.suppress(UnicodeDecodeError):  # reported later, with its line
                chunk = spaced_lines(chunk.decode().split("\n"), self._split)
        return number, Scanned.of(chunk, display_name(self.locations[number]))

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        unfinished = np.empty(0, np.int32)  # the tail of a line that goes on in the next chunk
        line = total = 0
        lexicon.notes.tokenizer, lexicon.notes.is_untagged = self._tokenizer, True
        translator = Translator(lexicon, self._notes_hashes)
        first_lines: dict[int, int] = {}
        with contextlib.closing(map_ahead(self._scan, self._chunks(), self._scanners)) as scans:
            for number, scanned in scans:
                first_line = first_lines.setdefault(number, line)
                tokens = translator.tokens(scanned, line - first_line + 1)
                if observe:
                    for match in re.finditer(rb"[^\n]+", scanned.chunk):
                        observe(match[0].decode().split())
                ends = scanned.line_ends + len(unfinished)
                if len(unfinished):
                    tokens = np.concatenate([unfinished, tokens])
                numbers = np.arange(len(ends) + 2, dtype=np.int64)
                lengths = np.diff(ends, prepend=0, append=len(tokens))
                batch = Batch(tokens, offsets_of(lengths), line + numbers[:-1], numbers).in_pieces()
                yield batch.slice(0, len(batch) - 1)
                unfinished = batch.tokens[batch.offsets[-2] :]
                line += len(ends)
                total += len(scanned.tokens)
        if not total and not self._may_be_empty:
            names = ", ".join(map(display_name, self.locations[:3]))
            raise ValueError(f"{names} is empty: it holds no words. Write one document a line.")


def reader_for(documents: object, corpus_file: object, reading: Reading) -> Reader:
    """Return the reader for whichever of the two was given."""
    if (documents is None) == (corpus_file is None):
        raise TypeError("give either the documents or a corpus_file, not both or neither")
    if corpus_file is not None:
        return FileReader(corpus_file, reading)
    if isinstance(documents, TableCorpus):
        return TableReader(documents, reading)
    refuse_non_corpus(documents)
    return DocumentReader(cast("Iterable[Any]", documents), reading)
