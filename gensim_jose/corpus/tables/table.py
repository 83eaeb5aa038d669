"""Reads a table, by passing each of its files, or its data frame, to the reader of that format."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from gensim_jose.corpus.metadata import CorpusMetadata
from gensim_jose.corpus.tables import delimited, frames, json_objects
from gensim_jose.corpus.tables.layout import Column, Layout, Part, RowBatch
from gensim_jose.corpus.tables.records import Records, records
from gensim_jose.storage import files, text
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.formats import table_format
from gensim_jose.storage.locations import Location, display_name, format_suffix

logger = logging.getLogger(__name__)

_UNSUPPORTED_SUFFIXES = {
    ".xls",
    ".xlsb",
    ".ods",
    ".docx",
    ".doc",
    ".pdf",
    ".zip",
    ".tar",
    ".feather",
}
# Spark's own files, such as _SUCCESS, and its folders, such as _temporary/.
_SPARK_METADATA = re.compile(r"(^|/)_([^/=]*/|(SUCCESS|metadata|common_metadata|[a-z]+_\d+)$)")


def format_of(location: Location, layout: Layout) -> str:
    """Return a file's format, and check that the options in `layout` apply to it.

    The format is the one that the user gave, or else the one that the suffix or the options imply.
    If there is none, it is "lines".
    """
    name = display_name(location)
    if format_suffix(location) in _UNSUPPORTED_SUFFIXES and not layout.format:
        raise ValueError(f"{name} is not text; unpack it, or save it as CSV or xlsx")
    options = [  # each option's name, whether it is given, and the formats that take it
        ("separator=", layout.separator, "csv tsv"),
        ("quote=", layout.quote not in ('"', None), "csv tsv"),
        ("header_line=", layout.header_line, "csv tsv xlsx"),
        ("header=False", not layout.header, "csv tsv xlsx"),
        ("keep_all_rows=True", layout.keep_all_rows, "csv tsv xlsx"),
        ("sheet=", layout.sheet is not None, "xlsx"),
    ]
    implied = next((kinds.split()[0] for _, is_given, kinds in options if is_given), "lines")
    kind = layout.format or table_format(location) or implied
    for option, is_given, kinds in options:
        if is_given and kind not in kinds.split():
            raise ValueError(
                f"{name} is read as {kind}, which does not support {option}. Leave that option "
                "out, or name the format with format="
            )
    return kind


def table_files(location: Location, layout: Layout) -> dict[Location, dict[str, Any]]:
    """Return the data files at `location`, each with the values of its partition columns.

    Those values come from subfolders with names such as ``year=2023/``.
    """
    if not (listing := folder_listing(location, layout.transport_params)):
        return {location: {}}
    partitions: dict[Location, dict[str, Any]] = {}
    for member, file in listing.items():
        if not _SPARK_METADATA.search(member):
            pairs = (map(unquote, pair) for pair in re.findall(r"([^/=]+)=([^/]*)/", member))
            partitions[file] = {
                k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs
            }
    # Convert a partition column to ints if all of its values are ints.
    for key in {key for values in partitions.values() for key in values}:
        if all(
            re.fullmatch(r"0|-?[1-9]\d*", values.get(key) or "0") for values in partitions.values()
        ):
            for values in partitions.values():
                values[key] = int(values[key]) if values.get(key) else None
    return partitions


def _with_constants(runs: Iterator[RowBatch], constants: dict[str, Any]) -> Iterator[RowBatch]:
    """Add columns with constant values to each batch, unless it has columns of those names."""
    for run in runs:
        added = {k: [v] * len(run.numbers) for k, v in constants.items() if k not in run.names}
        yield run._replace(names=[*run.names, *added], columns=[*run.columns, *added.values()])


def _binary_runs(
    file: Location, kind: str, columns: Sequence[Column], layout: Layout
) -> Iterator[RowBatch]:
    """Yield the rows of a Parquet or xlsx file. These formats need a seekable stream."""
    name = display_name(file)
    with files.seekable(file, layout.transport_params, layout.temp_dir) as stream:
        if kind == "parquet":
            yield from frames.parquet_runs(name, stream, columns, layout.reads_all_columns)
        else:
            from gensim_jose.corpus.tables import sheets

            yield from sheets.read_runs(name, stream, columns, layout)


@dataclass
class Table:
    """A reader of some columns of a table, which is either a list of files or a data frame.

    `columns` must list the text columns first, then the kept columns, and last the id column if
    there is one.
    """

    locations: Sequence[Location]
    columns: Sequence[Column]
    layout: Layout
    frame: Any = None  # a data frame to read instead of `locations`

    @property
    def name(self) -> str:
        return display_name(self.locations[0]) if self.locations else frames.FRAME_NAME

    def file_part(self, file: Location, columns: Sequence[Column], layout: Layout) -> Part:
        """Return the rows of one file."""
        name, kind = display_name(file), format_of(file, layout)
        if kind in ("parquet", "xlsx"):
            return Part(name, "row", _binary_runs(file, kind, columns, layout))
        if kind == "lines":
            raise ValueError(
                f"{name} does not have the suffix of a table format. Name its format with format= "
                "or, if each line is a document, pass it as corpus_file="
            )
        chunks = text.utf8_chunks(file, layout.encoding, layout.transport_params)
        if kind in ("json", "jsonl"):
            return json_objects.read_part(name, chunks, columns, kind)
        lines = text.line_runs(chunks, name)
        return Part(name, "line", delimited.read_runs(name, lines, columns, kind, layout))

    def files_of_lines(self) -> list[Location]:
        """Return the input files if all of them are plain lines, and otherwise an empty list.

        The caller can then use ``FileReader``, which has no limit on the length of a line.
        """
        return []

    def frame_part(self) -> Part:
        return Part(frames.FRAME_NAME, "row", frames.frame_runs(self.frame, self.columns))

    def parts(self, location: Location, layout: Layout) -> Iterator[Part]:
        """Yield the rows of each file at `location`, which is a file or a folder."""
        for file, constants in table_files(location, layout).items():
            # A column that comes from the path need not be in the file.
            columns = [
                column._replace(required=False) if column.indices_in([*constants]) else column
                for column in self.columns
            ]
            part = self.file_part(file, columns, layout)
            yield part._replace(runs=_with_constants(part.runs, constants))

    def records(self, temp_dir: Location | None = None) -> Iterator[Records]:
        """Return an iterator over the whole table. Raise ValueError at once if it is empty."""
        layout = replace(self.layout, temp_dir=temp_dir)
        files.check_present(self.locations)
        parts = itertools.chain.from_iterable(
            self.parts(location, layout) for location in self.locations
        )
        if self.frame is not None:
            parts = itertools.chain([self.frame_part()])
        batches = records(parts, self.columns, layout)
        if (first := next(batches, None)) is None:
            raise ValueError(f"{self.name} is empty: it has no documents")
        return itertools.chain([first], batches)

    def records_with_metadata(
        self, metadata: CorpusMetadata, temp_dir: Location | None = None
    ) -> Iterator[Records]:
        """Yield the records, and store the kept columns and the table's options in `metadata`."""
        kept = [column.name for column in self.columns if column.option == "keep"]
        appenders = (
            [metadata.new_column(name) for name in kept] if metadata.collects_details else []
        )
        # The joined text of a row whose text cells are all empty.
        no_text = "\n".join("" for column in self.columns if column.option == "text")
        rows = missing = 0
        for run in self.records(temp_dir):
            rows += len(run.texts)
            missing += run.texts.count(no_text)
            for append, values in zip(appenders, run.values):
                append(values)
            metadata.has_ids = bool(run.ids)
            yield run
        metadata.table_options = self.options()
        if missing and metadata.collects_details:
            message = "%s: %i of %i texts are missing, and count as empty documents"
            logger.warning(message, self.name, missing, rows)

    def options(self) -> dict[str, Any]:
        """Return the values of the command-line flags that would read a table in the same way.

        Models store this dict, so its keys must not change.
        """
        layout = self.layout
        shift = 1 - layout.first_column  # the command line numbers columns from 1
        texts, ids = (
            [
                column.name if layout.header else str(int(column.name) + shift)
                for column in self.columns
                if column.option == option and column.required
            ]
            for option in ("text", "id")
        )
        shared_fields = "format", "header_line", "separator", "keep_all_rows"
        return {name: getattr(layout, name) for name in shared_fields} | {
            "text_column": texts,
            "id_column": ids[0] if ids else None,
            "no_header": not layout.header,
            "suffix": format_suffix(self.locations[0]) if self.locations else None,
            "sheet": layout.sheet if isinstance(layout.sheet, str) else None,
            "quote": None if layout.quote == '"' else layout.quote,
            "no_quoting": layout.quote is None,
        }
