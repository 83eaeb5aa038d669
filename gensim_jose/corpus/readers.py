"""Readers, which turn Python iterables, text files and tables into batches of token ids."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from gensim_jose.core import arguments
from gensim_jose.core.batch import Batch, Batches
from gensim_jose.corpus.documents import TOKENS_REQUIRED_MESSAGE, DocumentPass, refuse_non_corpus
from gensim_jose.corpus.hashing import hash_documents
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.scanning import Chunk, Observer, scan_lines
from gensim_jose.corpus.tables.corpus import TableCorpus
from gensim_jose.corpus.tables.inputs import warn_if_table
from gensim_jose.corpus.tokenizers import (
    DEFAULT_TOKENIZER,
    Tokenizer,
    get_tokenizer,
    spaced_lines,
    split_words,
)
from gensim_jose.storage import files, text
from gensim_jose.storage.locations import Location, TransportParams, display_name

logger = logging.getLogger(__name__)

# ``DocumentReader`` ends a batch when its tokens and documents together reach this number.
_BATCH_ITEMS = 1 << 15
_TEXTS_PER_RUN = 256


class Reader(Protocol):
    """Anything that can read a corpus as batches."""

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        """Yield the corpus once, in order, with the ids that `lexicon` assigns.

        `observe`, if given, is called with the words as they are read.
        """


@dataclass(frozen=True)
class ReadOptions:
    """The options for reading a corpus."""

    encoding: str | None = None
    transport_params: TransportParams = field(default=None, repr=False)
    temp_dir: Location | None = None
    workers: int = 1
    tokenizer: str = "spaces"  # for files
    raw_tokenizer: str | None = None  # for strings and tables; if None, they are an error
    keeps_tags: bool = True  # whether the tags are counted and the documents are hashed

    @classmethod
    def checked(cls, tokenizer: str | None, **options: object) -> ReadOptions:
        """Validate the user's options, and choose the tokenizers.

        If `tokenizer` is None, files are split at white space, and strings and tables are split
        with the default tokenizer for raw text.
        """
        if tokenizer is not None:
            get_tokenizer(tokenizer)
        return cls(
            tokenizer=tokenizer or "spaces",
            raw_tokenizer=tokenizer or DEFAULT_TOKENIZER,
            **arguments.checked(**options),
        )


def _unhashable_error(error: TypeError) -> TypeError:
    return TypeError(f"each word and tag must be a string or an int, not a list of them ({error})")


@dataclass(frozen=True)
class DocumentReader:
    """A reader of a Python iterable of documents."""

    documents: Iterable[Any]
    read_options: ReadOptions = field(default_factory=ReadOptions)

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        tags: list[Hashable] = []
        offsets, tag_offsets = [0], [0]

        def take_batch() -> Batch:
            """Return the documents that were appended since the last batch."""
            tokens, hashes = lexicon.take_appended(self.read_options.keeps_tags)
            bounds = np.array([offsets, tag_offsets], np.int64)
            if hashes is not None:
                lexicon.metadata.hashes.append(hash_documents(hashes, None, bounds[0]))
            try:
                codes = lexicon.encode_tags(tags)
            except TypeError as error:
                raise _unhashable_error(error) from error
            return Batch(tokens, bounds[0], codes, bounds[1]).split_into_pieces()

        documents = DocumentPass(
            self.documents,
            self.read_options.raw_tokenizer,
            lexicon.metadata,
            self.read_options.temp_dir,
        )
        for words, document_tags in documents.tagged():
            if observe:
                observe(words)
            try:
                count = lexicon.append(words if type(words) is list else list(words))
            except TypeError as error:
                raise _unhashable_error(error) from error
            tags.extend(document_tags)
            offsets.append(count)
            tag_offsets.append(len(tags))
            if count + len(offsets) >= _BATCH_ITEMS:
                yield take_batch()
                tags, offsets, tag_offsets = [], [0], [0]
        if len(offsets) > 1:
            yield take_batch()


def _tokenize_chunks(
    chunks: Iterable[bytes], name: str, line: int, split: Tokenizer
) -> Iterator[Chunk]:
    """Tokenize UTF-8 chunks that start at `line`, and yield them as space-separated tokens.

    The chunks are cut anew, so that no token spans two of them.
    """
    # With "words+chars", a cut in a long text without spaces may repeat one character's token.
    for chunk in text.cut_between_words(chunks, None if split is str.split else split_words):
        if split is not str.split:
            with contextlib.suppress(UnicodeDecodeError):  # reported after scanning, with its line
                chunk = spaced_lines(chunk.decode().split("\n"), split)
        yield Chunk(name, line, chunk)
        line += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))


def _tee_chunks(chunks: Iterable[bytes], copy: Callable[[bytes], object]) -> Iterator[bytes]:
    """Yield the chunks, and pass each to `copy` too, followed by a final LF if that is missing."""
    chunk = b""
    for chunk in chunks:
        copy(chunk)
        yield chunk
    if not chunk.endswith(b"\n"):
        copy(b"\n")


@dataclass(frozen=True)
class FileReader:
    """A reader of text files. Each line is a document, tagged with its index across all files."""

    locations: Sequence[Location]
    read_options: ReadOptions = field(default_factory=ReadOptions)
    may_be_empty: bool = False
    # The bytes to read from each file; line numbers count from there.
    span: files.Span = files.WHOLE
    warns_of_tables: bool = True
    copy: Callable[[bytes], object] | None = None  # called with the text as UTF-8, chunk by chunk

    def _chunks(self) -> Iterator[Chunk]:
        read_options, split = self.read_options, get_tokenizer(self.read_options.tokenizer)
        for location in self.locations:
            name = display_name(location)
            chunks = text.utf8_chunks(
                location, read_options.encoding, read_options.transport_params, self.span
            )
            if first := next(chunks, b""):
                if self.warns_of_tables and not self.span.start:
                    first_line = first[:4096].split(b"\n")[0].decode(errors="ignore")
                    warn_if_table(location, first_line)
                chunks = itertools.chain([first], chunks)
                if self.copy:
                    chunks = _tee_chunks(chunks, self.copy)
                yield from _tokenize_chunks(chunks, name, 1, split)
            elif len(self.locations) > 1:
                logger.warning("%s is empty", name)

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        metadata, read_options, has_words = lexicon.metadata, self.read_options, self.may_be_empty
        files.check_present(self.locations)
        metadata.tokenizer, metadata.is_untagged = read_options.tokenizer, True
        chunks = self._chunks()
        with contextlib.closing(
            scan_lines(chunks, lexicon, read_options.workers, read_options.keeps_tags, observe)
        ) as batches:
            for batch in batches:
                has_words |= len(batch.tokens) > 0
                yield batch
        if not has_words:
            names = ", ".join(map(display_name, self.locations[:3]))
            raise ValueError(f"{names} is empty: it holds no words. Write one document a line.")


class TextRun(NamedTuple):
    """Consecutive texts, with their location for error messages."""

    file_name: str
    numbers: Sequence[int]  # each text's line or row number
    texts: Sequence[str]


def group_into_runs(texts: Iterable[str], name: str) -> Iterator[TextRun]:
    """Group texts into runs, and number them from 1. `name` stands for them in error messages."""
    remaining, count = iter(texts), 0
    while run := list(itertools.islice(remaining, _TEXTS_PER_RUN)):
        yield TextRun(name, range(count + 1, count + 1 + len(run)), run)
        count += len(run)


@dataclass(frozen=True)
class TextReader:
    """A reader of raw texts.

    It gives the same result as ``DocumentReader``, but is faster because it uses the scanner and
    creates no Python string for each token.
    """

    runs: Iterable[TextRun]
    read_options: ReadOptions

    def _chunks(self, split: Tokenizer) -> Iterator[Chunk]:
        """Yield the texts as lines of tokens. Short texts share a chunk, and long ones are cut."""
        pending, size = [], 0
        for name, numbers, texts in self.runs:
            # A character takes up to 4 bytes, so these texts may contain an over-long token.
            is_long = 4 * max(map(len, texts), default=0) > text.MAX_TOKEN_BYTES
            if not is_long:
                pending.append(spaced_lines([*texts, ""], split))
                size += len(pending[-1])
            if is_long or size >= text.CHUNK_BYTES:
                yield Chunk(name, 1, b"".join(pending))
                pending, size = [], 0
            for number, long_text in zip(numbers, texts if is_long else ()):
                starts = range(0, len(long_text), text.CHUNK_BYTES)
                pieces = (long_text[n : n + text.CHUNK_BYTES].replace("\n", " ") for n in starts)
                encoded = (piece.encode(errors="replace") for piece in pieces)
                yield from _tokenize_chunks(itertools.chain(encoded, [b"\n"]), name, number, split)
        yield Chunk("", 1, b"".join(pending))

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        read_options, metadata = self.read_options, lexicon.metadata
        if (tokenizer := read_options.raw_tokenizer) is None:
            raise TypeError(TOKENS_REQUIRED_MESSAGE)
        metadata.tokenizer, metadata.is_untagged = tokenizer, True
        chunks = self._chunks(get_tokenizer(tokenizer))
        yield from scan_lines(
            chunks, lexicon, read_options.workers, read_options.keeps_tags, observe
        )


@dataclass(frozen=True)
class TableReader:
    """A reader of a table's texts, ids and kept columns."""

    corpus: TableCorpus
    read_options: ReadOptions

    def _runs(self, lexicon: Lexicon) -> Iterator[TextRun]:
        for run in self.corpus.reader.records_with_metadata(
            lexicon.metadata, self.read_options.temp_dir
        ):
            if run.ids:
                lexicon.encode_tags(run.ids)
            yield TextRun(run.part.name, run.cells.numbers, run.texts)

    def read(self, lexicon: Lexicon, observe: Observer | None = None) -> Batches:
        metadata, reader = lexicon.metadata, TextReader(self._runs(lexicon), self.read_options)
        with contextlib.closing(reader.read(lexicon, observe)) as batches:
            for batch in batches:  # replace row positions with the ids' codes: -1, -2 and so on
                yield replace(batch, tags=-1 - batch.tags) if metadata.has_ids else batch
        metadata.is_untagged = not metadata.has_ids


def reader_for(documents: object, corpus_file: Any, read_options: ReadOptions) -> Reader:
    """Return a reader of `documents` or of `corpus_file`. Exactly one of them must be given."""
    if (documents is None) == (corpus_file is None):
        raise TypeError("give either the documents or a corpus_file, not both or neither")
    if corpus_file is not None:
        locations = list(corpus_file) if isinstance(corpus_file, (list, tuple)) else [corpus_file]
        if not locations:
            raise ValueError("corpus_file is an empty list; name at least one file")
        if not all(isinstance(location, (str, os.PathLike)) for location in locations):
            raise TypeError(
                f"corpus_file must be a path, a URL or a list of them, "
                f"not {type(corpus_file).__name__}"
            )
        return FileReader(locations, read_options)
    if isinstance(documents, TableCorpus):
        return TableReader(documents, read_options)
    refuse_non_corpus(documents)
    return DocumentReader(cast("Iterable[Any]", documents), read_options)
