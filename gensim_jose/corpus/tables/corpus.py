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
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT, tokenizer_named
from gensim_jose.storage.formats import TABLE_FORMATS
from gensim_jose.storage.locations import TransportParams

Names = Union[str, int, Sequence[Union[str, int]]]
# A named tuple's own constructor is Python code, and would take a tenth of the time to iterate.
_as_document = functools.partial(tuple.__new__, TaggedDocument)


def _names(argument: str, given: object) -> list[str]:
    names = [] if given is None else arguments.one_or_many(given)
    if not all(isinstance(name, str) or hasattr(name, "__index__") for name in names):
        raise TypeError(f"{argument} must be a column's name or number, or a list of them")
    return list(dict.fromkeys(map(str, names)))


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
        named = {"text": text, "keep": keep, "id": id}
        columns = [Column(name, key) for key in named for name in _names(key, named[key])]
        if not _names("text", text) or len(_names("id", id)) > 1:
            raise ValueError("text must name at least one column, and id at most one")
        if frames.is_frame(source):
            frames.frame_runs(source, columns)  # this checks the names, and reads no row
            self.reader = Table([], columns, layout, frame=source)
            return
        locations = list(source) if isinstance(source, (list, tuple)) else [source]
        if not locations or not all(isinstance(each, (str, os.PathLike)) for each in locations):
            raise TypeError(
                "a table is a data frame, a path, a URL or a list of paths, not this "
                f"{type(source).__name__}. Pass a single column of texts to JoSE itself."
            )
        self.reader = Table(locations, columns, layout)

    @classmethod
    def of_reader(cls, reader: Table) -> TableCorpus:
        corpus = cls.__new__(cls)
        corpus.reader = reader
        return corpus

    def __iter__(self) -> Iterator[TaggedDocument]:
        split, numbers = tokenizer_named(FOR_RAW_TEXT), itertools.count()
        for run in self.reader.records():
            tags = map(list, zip(run.ids or numbers))
            yield from map(_as_document, zip(map(split, run.texts), tags))
