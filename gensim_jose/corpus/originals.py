"""Reads documents in their original form: raw text if available, and otherwise tokens."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Union

from gensim_jose.corpus.readers import DocumentReader, FileReader, Reader, TableReader
from gensim_jose.corpus.tables.cells import is_missing
from gensim_jose.storage import text
from gensim_jose.storage.locations import display_name, local_path, regular_path

Original = Union[str, Sequence[Any]]

READ_TWICE_MESSAGE = (
    "a teacher needs a corpus that can be read twice, such as a list or a regular file"
)


class ReadOnceError(ValueError):
    """The corpus is a pipe or a device, and cannot be read a second time."""


class SplitText(list[str]):
    """A list of tokens that also has the text that they were split from."""

    def __init__(self, tokens: Iterable[str], text: str) -> None:
        super().__init__(tokens)
        self.text = text


def read_original_documents(reader: Reader) -> Iterator[Original]:
    """Read a corpus again, and yield its documents without tokenizing them."""
    if isinstance(reader, DocumentReader):
        for document in reader.documents:
            content = getattr(document, "words", document)
            yield "" if is_missing(content) else content
        return
    table_locations = reader.corpus.reader.locations if isinstance(reader, TableReader) else []
    for location in reader.locations if isinstance(reader, FileReader) else table_locations:
        if (path := local_path(location)) and not (path.is_dir() or regular_path(location)):
            raise ReadOnceError(f"{READ_TWICE_MESSAGE}, and {display_name(location)} is not one")
    if isinstance(reader, TableReader):
        for run in reader.corpus.reader.records():
            yield from run.texts
    elif isinstance(reader, FileReader):
        for location in reader.locations:
            read_options = reader.read_options
            for line in text.text_lines(
                location, read_options.encoding, read_options.transport_params
            ):
                yield line.rstrip("\r\n")


def text_of(original: Original) -> str:
    """Return a document's raw text or, if there is none, its tokens joined by spaces."""
    if isinstance(original, str):
        return original
    return original.text if isinstance(original, SplitText) else " ".join(map(str, original))
