"""The public face of the tables' readers."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, Union

from gensim.models.doc2vec import TaggedDocument

from gensim_jose.core import arguments
from gensim_jose.corpus.notes import Notes
from gensim_jose.corpus.tables import frames
from gensim_jose.corpus.tables.layout import Column, Layout
from gensim_jose.corpus.tables.table import Table
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT
from gensim_jose.storage.formats import TABLE_FORMATS
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
)

Names = Union[str, int, Sequence[Union[str, int]]]


def _names(argument: str, given: object) -> list[str]:
    names = arguments.one_or_many(given)
    if not all(isinstance(name, str) or hasattr(name, "__index__") for name in names):
        raise TypeError(f"{argument} must be a column's name or number, or a list of them")
    return list(dict.fromkeys(map(str, names)))


def _character(argument: str, value: object) -> None:
    if value is not None and (not isinstance(value, str) or len(value) != 1 or value in "\r\n"):
        raise ValueError(f"{argument} must be one character, not {value!r}")


def checked(layout: Layout) -> Layout:
    spelling = layout.spelling
    arguments.checked(encoding=layout.encoding, transport_params=layout.transport_params)
    _character("separator", layout.separator)
    _character("quote", layout.quote)
    if layout.separator and layout.separator == layout.quote:
        raise ValueError("the separator and the quote must differ")
    if layout.header_line is not None:
        arguments.integer("header_line", layout.header_line, 1)
        if not layout.has_header:
            raise ValueError(f"give {spelling.no_header} or {spelling.header_line}, not both")
    return layout


class TableCorpus:
    """A table of texts, with one document in each row.

    Pass it wherever ``JoSE`` takes documents, which splits the text with its own tokenizer.
    A file is streamed, and read afresh on each pass. Iterating yields ``TaggedDocument``.

    Parameters
    ----------
    source : data frame, str, os.PathLike or a list of those two
        A frame; or CSV, TSV, JSON Lines, a JSON array, Parquet or xlsx, by path or smart_open
        URL; or a folder of such files. The last two formats need the extra ``tables``.
    text : str, int or a list of them
        The columns that hold the text. Several are joined.
    id : str or int, optional
        The column of the documents' tags. By default they are tagged by position.
    keep : str, int or a list of them
        Columns to store with the documents, for :meth:`JoSE.records`.
    format : {"csv", "tsv", "jsonl", "json", "parquet", "xlsx"}, optional
        By default, what the suffix says.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 0. By default the first.
    header : bool
        If False, the first row is data, and columns are given by number from 0.
    header_line : int, optional
        The header's line, from 1. By default the first that names the text column.
    separator : str, optional
        By default a comma, semicolon, tab or bar, as the first lines show.
    quote : str or None
        What encloses a cell. With None, quotation marks are ordinary text.
    keep_all_rows : bool
        Whether rows that are wholly empty, or that repeat the header, are documents too.
    encoding : str, optional
        By default UTF-8, or what a byte-order mark says.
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
        if header is not None and not isinstance(header, bool):  # None is pandas' word for False
            raise TypeError(f"header must be True or False, not {header!r}; see also header_line")
        if format is not None:
            arguments.choice("format", format, TABLE_FORMATS)
        layout = Layout(
            format, sheet, bool(header), header_line, separator, quote,
            arguments.flag("keep_all_rows", keep_all_rows), encoding, transport_params,
        )  # fmt: skip
        spelling = checked(layout).spelling
        texts, ids = _names("text", text), _names("id", () if id is None else id)
        if not texts or len(ids) > 1:
            raise ValueError("text must name at least one column, and id at most one")
        columns = [
            *(Column(name, spelling.text, "text") for name in texts),
            *(
                Column(name, spelling.keep, "value")
                for name in _names("keep", () if keep is None else keep)
            ),
            *(Column(name, spelling.id, "id") for name in ids),
        ]
        if frames.is_frame(source):
            frames.frame_runs(source, columns)  # this checks the names, and reads nothing
            self.reader = Table([], columns, layout, frame=source)
        else:
            self.reader = Table(self._listed(source), columns, layout)

    @staticmethod
    def _listed(source: Any) -> list[Location]:
        locations = list(source) if isinstance(source, (list, tuple)) else [source]
        if not locations or not all(isinstance(each, (str, os.PathLike)) for each in locations):
            raise TypeError(
                "a table is a data frame, a path, a URL or a list of paths, not this "
                f"{type(source).__name__}. Pass a single column of texts to JoSE itself."
            )
        return locations

    def __iter__(self) -> Iterator[TaggedDocument]:
        for number, (words, tags) in enumerate(self.reader.documents(FOR_RAW_TEXT, Notes(False))):
            yield TaggedDocument(words, list(tags or [number]))
