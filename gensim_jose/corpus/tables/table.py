"""A table's files or frame, handed to the reader of each one's format."""

from __future__ import annotations

import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

from gensim_jose.corpus.metadata import Notes
from gensim_jose.corpus.tables import delimited, frames, json_objects
from gensim_jose.corpus.tables.layout import Column, Layout, Part, RowBatch
from gensim_jose.corpus.tables.records import Records, records
from gensim_jose.storage import files, text
from gensim_jose.storage.folders import folder_listing
from gensim_jose.storage.formats import table_format
from gensim_jose.storage.locations import Location, display_name, format_suffix

logger = logging.getLogger(__name__)

_NOT_TEXT = {".xls", ".xlsb", ".ods", ".docx", ".doc", ".pdf", ".zip", ".tar", ".feather"}
# Spark's own files, such as _SUCCESS, and its folders, such as _temporary/.
_NOT_DATA = re.compile(r"(^|/)_([^/=]*/|(SUCCESS|metadata|common_metadata|[a-z]+_\d+)$)")


def format_of(location: Location, layout: Layout) -> str:
    """Return the format that is stated or implied; failing that, "lines"."""
    name = display_name(location)
    if format_suffix(location) in _NOT_TEXT and not layout.format:
        raise ValueError(f"{name} is not text; unpack it, or save it as CSV or xlsx")
    given = [  # each option's name, whether it is given, and the formats that take it
        ("separator=", layout.separator, "csv tsv"),
        ("quote=", layout.quote not in ('"', None), "csv tsv"),
        ("header_line=", layout.header_line, "csv tsv xlsx"),
        ("header=False", not layout.header, "csv tsv xlsx"),
        ("keep_all_rows=True", layout.keep_all_rows, "csv tsv xlsx"),
        ("sheet=", layout.sheet is not None, "xlsx"),
    ]
    implied = next((kinds.split()[0] for _, is_given, kinds in given if is_given), "lines")
    kind = layout.format or table_format(location) or implied
    for option, is_given, kinds in given:
        if is_given and kind not in kinds.split():
            raise ValueError(
                f"{name} is read as {kind}, which has no use for {option}. Leave that out, or name "
                "the format with format="
            )
    return kind


def table_files(location: Location, layout: Layout) -> dict[Location, dict[str, Any]]:
    """Return a file, or a folder's files with the columns that paths like year=2023/ give."""
    if not (listing := folder_listing(location, layout.transport_params)):
        return {location: {}}
    found: dict[Location, dict[str, Any]] = {}
    for member, file in listing.items():
        if not _NOT_DATA.search(member):
            pairs = (map(unquote, pair) for pair in re.findall(r"([^/=]+)=([^/]*)/", member))
            found[file] = {k: None if v == "__HIVE_DEFAULT_PARTITION__" else v for k, v in pairs}
    for key in {key for each in found.values() for key in each}:
        if all(re.fullmatch(r"0|-?[1-9]\d*", each.get(key) or "0") for each in found.values()):
            for each in found.values():
                each[key] = int(each[key]) if each.get(key) else None
    return found


def _with_constants(runs: Iterator[RowBatch], constants: dict[str, Any]) -> Iterator[RowBatch]:
    for run in runs:
        added = {k: [v] * len(run.numbers) for k, v in constants.items() if k not in run.names}
        yield run._replace(names=[*run.names, *added], columns=[*run.columns, *added.values()])


def _binary_runs(
    file: Location, kind: str, columns: Sequence[Column], layout: Layout
) -> Iterator[RowBatch]:
    name = display_name(file)
    with files.seekable(file, layout.transport_params, layout.temp_dir) as stream:
        if kind == "parquet":
            yield from frames.parquet_runs(name, stream, columns, layout.reads_all_columns)
        else:
            from gensim_jose.corpus.tables import sheets

            yield from sheets.runs(name, stream, columns, layout)


@dataclass
class Table:
    """`columns` are the texts, then the kept values, and last the id if one is wanted."""

    locations: Sequence[Location]
    columns: Sequence[Column]
    layout: Layout
    frame: Any = None  # in place of `locations`

    @property
    def name(self) -> str:
        return display_name(self.locations[0]) if self.locations else frames.FRAME

    def file_part(self, file: Location, columns: Sequence[Column], layout: Layout) -> Part:
        name, kind = display_name(file), format_of(file, layout)
        if kind in ("parquet", "xlsx"):
            return Part(name, "row", _binary_runs(file, kind, columns, layout))
        if kind == "lines":
            raise ValueError(
                f"{name} has no suffix of a table. Name its format with format= or, if each line "
                "is a document, pass it as corpus_file="
            )
        chunks = text.utf8_chunks(file, layout.encoding, layout.transport_params)
        if kind in ("json", "jsonl"):
            return json_objects.part(name, chunks, columns, kind)
        lines = text.line_runs(chunks, name)
        return Part(name, "line", delimited.runs(name, lines, columns, kind, layout))

    def files_of_lines(self) -> list[Location]:
        """Return the files if all are plain lines, which can be streamed however long they are."""
        return []

    def frame_part(self) -> Part:
        return Part(frames.FRAME, "row", frames.frame_runs(self.frame, self.columns))

    def parts(self, location: Location, layout: Layout) -> Iterator[Part]:
        for file, constants in table_files(location, layout).items():
            columns = [
                c._replace(required=False) if c.indices_in([*constants]) else c
                for c in self.columns
            ]
            part = self.file_part(file, columns, layout)
            yield part._replace(runs=_with_constants(part.runs, constants))

    def records(self, temp_dir: Location | None = None) -> Iterator[Records]:
        layout = replace(self.layout, temp_dir=temp_dir)
        files.check_present(self.locations)
        parts = itertools.chain.from_iterable(self.parts(each, layout) for each in self.locations)
        if self.frame is not None:
            parts = itertools.chain([self.frame_part()])
        found = records(parts, self.columns, layout)
        if (first := next(found, None)) is None:
            raise ValueError(f"{self.name} is empty: it holds no documents")
        return itertools.chain([first], found)

    def records_with_notes(
        self, notes: Notes, temp_dir: Location | None = None
    ) -> Iterator[Records]:
        """Yield the records, and put their kept values into `notes`."""
        kept = [column.name for column in self.columns if column.option == "keep"]
        stores = [notes.new_column(name) for name in kept] if notes.are_wanted else []
        no_text = "\n".join("" for column in self.columns if column.option == "text")
        rows = missing = 0
        for run in self.records(temp_dir):
            rows += len(run.texts)
            missing += run.texts.count(no_text)
            for store, values in zip(stores, run.values):
                store(values)
            notes.has_ids = bool(run.ids)
            yield run
        notes.table_options = self.options()
        if missing and notes.are_wanted:
            message = "%s: %i of %i texts are missing, and count as empty documents"
            logger.warning(message, self.name, missing, rows)

    def options(self) -> dict[str, Any]:
        """Return the values of the command line's flags that would read a table alike."""
        layout, shift = self.layout, 1 - self.layout.first_column
        texts, ids = (
            [
                c.name if layout.header else str(int(c.name) + shift)
                for c in self.columns
                if c.option == option and c.required
            ]
            for option in ("text", "id")
        )
        same = "format", "header_line", "separator", "keep_all_rows"
        return {name: getattr(layout, name) for name in same} | {
            "text_column": texts,
            "id_column": ids[0] if ids else None,
            "no_header": not layout.header,
            "suffix": format_suffix(self.locations[0]) if self.locations else None,
            "sheet": layout.sheet if isinstance(layout.sheet, str) else None,
            "quote": None if layout.quote == '"' else layout.quote,
            "no_quoting": layout.quote is None,
        }
