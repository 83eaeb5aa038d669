"""From a file's name to the reader of its format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gensim_jose.corpus.tables import delimited, frames, json_objects
from gensim_jose.corpus.tables.layout import Column, Layout, Part, Run
from gensim_jose.storage import files
from gensim_jose.storage.formats import table_format
from gensim_jose.storage.locations import Location, display_name, format_suffix
from gensim_jose.storage.text import line_runs

_NOT_TEXT = {".xls", ".xlsb", ".ods", ".docx", ".doc", ".pdf", ".zip", ".tar", ".feather"}


def format_of(location: Location, layout: Layout) -> str:
    """Return the format that is stated or implied; failing that, "lines"."""
    name, spelling = display_name(location), layout.spelling
    if format_suffix(location) in _NOT_TEXT and not layout.format:
        raise ValueError(f"{name} is not text; unpack it, or save it as CSV or xlsx")
    of_text = {
        spelling.separator: layout.separator,
        spelling.quote: layout.quote not in ('"', None),
    }
    of_grid = {
        spelling.header_line: layout.header_line,
        spelling.no_header: not layout.has_header,
        spelling.keep_all_rows: layout.keeps_all_rows,
    }
    of_sheet = {spelling.sheet: layout.sheet is not None}
    is_delimited = any({**of_text, **of_grid}.values())
    kind = layout.format or table_format(location) or ("csv" if is_delimited else "lines")
    suitable = {"csv": [*of_text, *of_grid], "xlsx": [*of_grid, *of_sheet]}
    for option, is_given in {**of_text, **of_grid, **of_sheet}.items():
        if is_given and option not in suitable.get(kind.replace("tsv", "csv"), []):
            raise ValueError(
                f"{name} is read as {kind}, which has no use for {option.rstrip('=')}. Leave that "
                f"out, or name the format with {spelling.format}"
            )
    return kind


def _binary_runs(
    location: Location, kind: str, columns: Sequence[Column], layout: Layout
) -> Iterator[Run]:
    name = display_name(location)
    with files.seekable(location, layout.transport_params, layout.temp_dir) as stream:
        if kind == "parquet":
            yield from frames.parquet_runs(name, stream, columns)
        else:
            from gensim_jose.corpus.tables import sheets

            yield from sheets.runs(name, stream, columns, layout)


def file_part(location: Location, columns: Sequence[Column], layout: Layout) -> Part:
    name, kind = display_name(location), format_of(location, layout)
    if kind in ("parquet", "xlsx"):
        return Part(name, "row", _binary_runs(location, kind, columns, layout))
    if kind == "lines":
        raise ValueError(
            f"{name} has no suffix of a table. Name its format with {layout.spelling.format} or, "
            "if each line is a document, pass it as corpus_file="
        )
    lines = line_runs(location, layout.encoding, layout.transport_params)
    if kind in ("json", "jsonl"):
        return json_objects.part(name, lines, columns, kind)
    return Part(name, "line", delimited.runs(name, lines, columns, kind, layout))
