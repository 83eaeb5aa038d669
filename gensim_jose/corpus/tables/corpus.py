"""The public class for reading a table as a corpus."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, Union

from gensim.models.doc2vec import TaggedDocument

from gensim_jose.core import arguments
from gensim_jose.corpus.tables import frames
from gensim_jose.corpus.tables.layout import Column, Layout
from gensim_jose.corpus.tables.table import Table
from gensim_jose.corpus.tokenizers import DEFAULT_TOKENIZER, get_tokenizer, spaced_lines
from gensim_jose.storage.formats import TABLE_FORMATS
from gensim_jose.storage.locations import TransportParams

Names = Union[str, int, Sequence[Union[str, int]]]
# This bypasses the named tuple's constructor, which is Python code and slows iteration down.
_as_document = functools.partial(tuple.__new__, TaggedDocument)


def _column_names(argument: str, value: object) -> list[str]:
    """Return the distinct column names or numbers in an argument's `value`, as strings."""
    names = [] if value is None else arguments.as_item_list(value)
    if not all(isinstance(name, str) or hasattr(name, "__index__") for name in names):
        raise TypeError(f"{argument} must be a column's name or number, or a list of them")
    return list(dict.fromkeys(map(str, names)))


class TableCorpus:
    """A table of texts, with one document in each row.

    Pass it wherever ``JoSE`` takes documents. The model splits the text with its own tokenizer.
    A file is read again on each pass. Iterating over the corpus yields ``TaggedDocument``.

    Parameters
    ----------
    source : data frame, str, os.PathLike or a list of paths
        A data frame, or the path or smart_open URL of a file or a folder of files. A file may be
        CSV, TSV, JSON Lines, a JSON array, Parquet or xlsx. Parquet and xlsx need the extra
        ``tables``.
    text : str, int or a list of them
        The columns that contain the text. Several columns are joined with line breaks.
    id : str or int, optional
        The column of the documents' tags. By default, documents are tagged by position.
    keep : str, int or a list of them
        Columns to store with the documents, for :meth:`JoSE.records`.
    format : {"csv", "tsv", "jsonl", "json", "parquet", "xlsx"}, optional
        The files' format. By default it is inferred from each file's suffix.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 0. By default, the first visible sheet that
        is not empty.
    header : bool
        If False, the first row is data, and columns are given by number from 0.
    header_line : int, optional
        The header's line number, from 1. By default, the first line that names the text column.
    separator : str, optional
        The character between cells. By default a comma, semicolon, tab or bar is detected from
        the first lines.
    quote : str or None
        The character that encloses a cell. With None, quotation marks are ordinary text.
    keep_all_rows : bool
        Whether rows that are wholly empty, or that repeat the header, are documents too.
    encoding : str, optional
        The files' encoding. By default UTF-8, or what a byte-order mark says.
    transport_params : dict, optional
        Passed to smart_open.

    Examples
    --------
    >>> table = TableCorpus("posts.csv", text=["title", "body"], id="key", keep=["date"])
    >>> model = JoSE(table)  # doctest: +SKIP
    """

    def __init__(
        self,
        source: Any,
        text: Names = "text",
        id: str | int | None = None,
        keep: Names = (),
        *,
        format: str | None = None,
        sheet: str | int | None = None,
        header: bool = True,
        header_line: int | None = None,
        separator: str | None = None,
        quote: str | None = '"',
        keep_all_rows: bool = False,
        encoding: str | None = None,
        transport_params: TransportParams = None,
    ) -> None:
        if header is not None and not isinstance(header, bool):  # pandas uses None for False
            raise TypeError(f"header must be True or False, not {header!r}; see also header_line")
        if format is not None:
            arguments.choice("format", format, TABLE_FORMATS)
        layout = Layout(
            format, sheet, bool(header), header_line, separator, quote,
            arguments.flag("keep_all_rows", keep_all_rows), encoding, transport_params,
        )  # fmt: skip
        options = {"text": text, "keep": keep, "id": id}
        columns = [
            Column(name, option)
            for option in options
            for name in _column_names(option, options[option])
        ]
        if not _column_names("text", text) or len(_column_names("id", id)) > 1:
            raise ValueError("text must name at least one column, and id at most one")
        if frames.is_frame(source):
            frames.frame_runs(source, columns)  # this checks the names, and reads no row
            self.reader = Table([], columns, layout, frame=source)
            return
        locations = list(source) if isinstance(source, (list, tuple)) else [source]
        if not locations or not all(isinstance(path, (str, os.PathLike)) for path in locations):
            raise TypeError(
                "a table must be a data frame, a path, a URL or a list of paths, not this "
                f"{type(source).__name__}. Pass a single column of texts to JoSE itself."
            )
        self.reader = Table(locations, columns, layout)

    @classmethod
    def from_reader(cls, reader: Table) -> TableCorpus:
        """Wrap a ``Table`` that is already configured. This is for internal use."""
        corpus = cls.__new__(cls)
        corpus.reader = reader
        return corpus

    def __iter__(self) -> Iterator[TaggedDocument]:
        split, numbers = get_tokenizer(DEFAULT_TOKENIZER), itertools.count()
        for run in self.reader.records():
            tags = map(list, zip(run.ids or numbers))
            lines = spaced_lines([*run.texts, ""], split).decode().split("\n")[:-1]
            yield from map(_as_document, zip(map(str.split, lines), tags))
