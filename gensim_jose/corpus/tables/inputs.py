"""The input of commands and collections: tables, files of plain lines, and folders of documents."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gensim_jose.corpus.tables.layout import Column, Layout, Part, RowBatch
from gensim_jose.corpus.tables.table import Table, format_of, table_files
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.formats import looks_like_table, table_format
from gensim_jose.storage.locations import (
    Location,
    StandardInput,
    TransportParams,
    display_name,
    format_suffix,
)
from gensim_jose.storage.text import line_runs, text_lines, utf8_chunks

logger = logging.getLogger(__name__)

_BATCH_TEXTS = 4096


def warn_if_table(location: Location, first_line: str = "") -> None:
    """Warn if a file that is read as plain lines looks like a table, by suffix or first line."""
    if kind := table_format(location) or looks_like_table(first_line):
        logger.warning(
            "%s looks like a table (%s), but each whole line is read as a document. To use one "
            "column, pass it as a TableCorpus, or give the command --format %s.",
            display_name(location), kind, kind,
        )  # fmt: skip


class _AnyInput(Table):
    """A table reader that also accepts files of plain lines and folders of documents."""

    def _refuse_columns(self, problem: str) -> None:
        """Raise ValueError with the message `problem` if the user has named any column."""
        first, *others = self.columns
        if any(each.required for each in others) or first.name not in ("text", "label"):
            raise ValueError(problem)

    def files_of_lines(self) -> list[Location]:
        first, *others = self.columns
        if first.name != "text" or any(item.required for item in others):
            return []
        layout, params = self.layout, self.layout.transport_params
        if not layout.format and any(folder_listing(item, params) for item in self.locations):
            return []
        files = [file for item in self.locations for file in table_files(item, layout)]
        return files if all(format_of(file, layout) == "lines" for file in files) else []

    def _line_runs(self, file: Location, layout: Layout) -> Iterator[RowBatch]:
        """Yield a file's lines as a table of one column."""
        number, chunks = 1, utf8_chunks(file, layout.encoding, layout.transport_params)
        blank = "" if layout.reads_all_columns else " "  # a space does not count as a missing text
        for lines in line_runs(chunks, display_name(file)):
            if number == 1 and not layout.format:
                warn_if_table(file, lines[0][:4096])
            texts = [line.rstrip("\r\n") or blank for line in lines]
            yield RowBatch(range(number, number + len(texts)), [self.columns[0].name], [texts])
            number += len(texts)
        if number == 1 and len(self.locations) > 1:
            logger.warning("%s is empty", display_name(file))

    def file_part(self, file: Location, columns: Sequence[Column], layout: Layout) -> Part:
        if format_of(file, layout) != "lines":
            return super().file_part(file, columns, layout)
        name = display_name(file)
        self._refuse_columns(f"{name} is read as plain lines, which have no columns; pass --format")
        return Part(name, "line", self._line_runs(file, layout))

    def parts(self, location: Location, layout: Layout) -> Iterator[Part]:
        """Yield the parts of one location. Without a format, a folder's files are documents."""
        if layout.format or not (files := folder_listing(location, layout.transport_params)):
            yield from super().parts(location, layout)
            return
        for member, file in files.items():
            name = display_name(file)
            if (kind := format_of(file, layout)) != "lines":
                raise ValueError(
                    f"{name} is a table in a folder of documents; name the file itself, "
                    f"or pass --format {kind} to read the folder's files as tables"
                )
            self._refuse_columns(
                f"{display_name(location)} is a folder of documents, which have no columns"
            )
            text = "".join(text_lines(file, layout.encoding, layout.transport_params)) or " "
            # With several inputs, the path within the folder may not be unique.
            key = name if self.locations[1:] else member
            yield Part(name, "line", iter([RowBatch([1], ["id", "text"], [[key], [text]])]))


class TextList(Table):
    """A list of strings, which is stored in `frame`, as a table of one column."""

    @classmethod
    def of(cls, texts: list[Any]) -> TextList:
        return cls([], [Column("text", "text")], Layout(), texts)

    @property
    def name(self) -> str:
        return "the list of texts"

    def frame_part(self) -> Part:
        starts, numbers = range(0, len(self.frame), _BATCH_TEXTS), range(len(self.frame))
        slices = (slice(start, start + _BATCH_TEXTS) for start in starts)
        runs = (RowBatch(numbers[rows], ["text"], [self.frame[rows]]) for rows in slices)
        return Part(self.name, "item", runs)


@dataclass(frozen=True)
class Inputs:
    """Files or a data frame, and the options for reading them, named after the command's flags.

    In the methods, `earlier` is the options of the table that a model was trained on, as
    ``Table.options`` returns them.
    """

    inputs: Sequence[Location] = ()
    frame: Any = None
    text_column: Sequence[str] | None = None
    id_column: str | None = None
    no_ids: bool = False
    keep_column: Sequence[str] | None = None
    format: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    no_header: bool = False
    separator: str | None = None
    quote: str | None = None
    no_quoting: bool = False
    keep_all_rows: bool = False
    encoding: str | None = None
    transport_params: TransportParams = None
    # The columns that an earlier table had. They are tried before the default names.
    default_text_column: Sequence[str] = ()
    default_id_column: str | None = None

    def is_table(self) -> bool:
        """Return whether the input has columns, going by its format or the files' suffixes."""
        if self.frame is not None or self.format:
            return self.format != "lines"
        return any(map(table_format, self.inputs))

    def _inherited_layout(self, earlier: Mapping[str, Any]) -> dict[str, Any]:
        """Return the layout options of the earlier table that the user has not given this time."""
        names = ["format"]
        if replace(self, format=self.format or earlier["format"]).is_table():
            names += ["sheet", "separator", "keep_all_rows"]
            if not self.quote and not self.no_quoting:
                names += ["quote", "no_quoting"]
            if not self.header_line and not self.no_header:
                # A text column that is given by name implies that there is a header.
                has_names = any(not name.isdecimal() for name in self.text_column or ())
                names += ["header_line"] if has_names else ["header_line", "no_header"]
        return {name: earlier[name] for name in names if earlier[name] and not getattr(self, name)}

    def with_default_columns(self, earlier: Mapping[str, Any] | None) -> Inputs:
        """Return a copy whose default text and id columns are those of the earlier table."""
        if not earlier or not self.is_table() or self.no_header != earlier["no_header"]:
            return self
        usual_id = None if self.id_column or self.no_ids else earlier["id_column"]
        return replace(self, default_text_column=earlier["text_column"], default_id_column=usual_id)

    def like(self, earlier: Mapping[str, Any] | None) -> Inputs:
        """Return a copy with the earlier table's columns and, if the suffix is equal, its layout.

        The encoding is never inherited, because a legacy encoding decodes almost any bytes without
        an error.
        """
        inherited = {}
        if earlier and {format_suffix(path) for path in self.inputs} == {earlier["suffix"]}:
            inherited = self._inherited_layout(earlier)
        if inherited:
            flags = (
                f"--{name.replace('_', '-')}" + ("" if value is True else f" {value}")
                for name, value in inherited.items()
            )
            logger.info("reading with the options of the model's first table: %s", " ".join(flags))
        return replace(self, **inherited).with_default_columns(earlier)

    def continuing(self, earlier: Mapping[str, Any] | None, kept: Sequence[str]) -> Inputs:
        """Return a copy for reading more rows of the earlier table.

        This extends `like`: the earlier id column is required, and `kept` is the default for the
        kept columns.
        """
        inputs = self.like(earlier)
        if inputs.keep_column is None and inputs.is_table():
            inputs = replace(inputs, keep_column=kept)
        id_column = inputs.id_column or inputs.default_id_column
        return replace(inputs, id_column=id_column, default_id_column=None)

    def layout(self) -> Layout:
        if self.quote and self.no_quoting:
            raise ValueError("give --quote or --no-quoting, not both")
        shared_fields = "format", "sheet", "header_line", "separator", "keep_all_rows", "encoding"
        return Layout(
            **{name: getattr(self, name) for name in shared_fields},
            header=not self.no_header,
            quote=None if self.no_quoting else self.quote or '"',
            transport_params=self.transport_params,
            first_column=1,
            ids_are_text=self.frame is None,
        )

    def table_of(self, columns: Sequence[Column]) -> Table:
        """Return a reader of `columns` and of the id column."""
        if self.id_column and self.no_ids:
            raise ValueError("give --id-column or --no-ids, not both")
        id_column = Column(self.id_column or "id", "id", required=bool(self.id_column))
        if self.default_id_column:
            id_column = Column(self.default_id_column, "id", required=False, fallback_name="id")
        files = [StandardInput() if os.fspath(path) == "-" else path for path in self.inputs]
        wanted = columns if self.no_ids else [*columns, id_column]
        return _AnyInput(files, wanted, self.layout(), self.frame)

    def table(self) -> Table:
        """Return a reader of the texts, the kept columns and the ids."""
        usual = () if self.text_column else self.default_text_column
        if self.no_header and not (self.text_column or usual):
            raise ValueError("with --no-header, give the text's column as --text-column N, from 1")
        fallback = "text" if len(usual) == 1 and not self.no_header else None
        names = dict.fromkeys(self.text_column or usual or ["text"])
        texts = [Column(name, "text", fallback_name=fallback) for name in names]
        kept = [Column(name, "keep") for name in dict.fromkeys(self.keep_column or ())]
        return self.table_of(texts + kept)
