"""The command's inputs: files and folders, as records with unique ids."""

from __future__ import annotations

import logging
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gensim_jose.cli import tables
from gensim_jose.cli.folders import folder_listing
from gensim_jose.cli.headers import Column
from gensim_jose.core import arguments
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.storage.formats import looks_like_table, table_format
from gensim_jose.storage.locations import StandardInput, display_name, format_suffix, local_path
from gensim_jose.storage.text import Split, refuse_long_tokens, text_lines

logger = logging.getLogger(__name__)

_NOT_TEXT = {".xlsx", ".xls", ".ods", ".docx", ".doc", ".pdf", ".parquet", ".zip", ".tar"}


class Record(NamedTuple):
    id: str | int
    cells: list[str]


def format_of(location: str, options: Namespace) -> str:
    suffix = format_suffix(location)
    if suffix in _NOT_TEXT and not options.format:
        raise ValueError(f"{display_name(location)} is not text; unpack it, or save it as CSV")
    is_delimited = options.separator or options.header_line or options.keep_all_rows
    kind: str = options.format or table_format(location) or ("csv" if is_delimited else "lines")
    if is_delimited and kind not in ("csv", "tsv"):
        raise ValueError(
            f"{display_name(location)} is read as {kind}; --separator, --header-line and "
            "--keep-all-rows need --format csv"
        )
    return kind


def _wants_columns(columns: Sequence[Column]) -> bool:
    return len(columns) > 2 or columns[-1].required or columns[0].name not in ("text", "label")


def _file_rows(
    location: str, columns: Sequence[Column], options: Namespace, split: Split | None
) -> Iterator[tables.Row]:
    source = StandardInput() if location == "-" else location
    name, kind = display_name(source), format_of(location, options)
    if kind == "lines":
        if _wants_columns(columns):
            raise ValueError(f"{name} is read as plain lines, which have no columns; pass --format")
        lines = text_lines(source, options.encoding, split=split)
        return _line_rows(name, lines, is_stated=bool(options.format))
    lines = text_lines(source, options.encoding)
    if kind == "jsonl":
        return tables.json_rows(name, lines, columns)
    layout = tables.Layout(
        separators=options.separator or ("\t,;|" if kind == "tsv" else ",;\t|"),
        header_line=options.header_line,
        has_quoting=not options.no_quoting,
        keeps_all_rows=options.keep_all_rows,
    )
    return tables.delimited_rows(name, lines, columns, layout)


def _line_rows(name: str, lines: Iterator[str], is_stated: bool) -> Iterator[tables.Row]:
    for number, line in enumerate(lines, 1):
        if number == 1 and not is_stated and (kind := looks_like_table(line)):
            logger.warning(
                "%s starts like a table, but each whole line is read as a document. "
                "Pass --format %s, or --format lines if that is right.", name, kind,
            )  # fmt: skip
        yield number, [line.rstrip("\r\n"), None]


def _rows(
    locations: Sequence[str],
    columns: Sequence[Column],
    options: Namespace,
    split: Split | None = None,
) -> Iterator[tuple[str, int, list[str | None]]]:
    """Yield each row's file, line and cells. Without --format, a folder's file is one row."""
    for location in locations:
        listing = folder_listing(location)
        for member, file in (listing or {"": location}).items():
            name = display_name(StandardInput() if file == "-" else file)
            if not listing or options.format:
                yield from ((name, *row) for row in _file_rows(file, columns, options, split))
            elif (kind := format_of(file, options)) != "lines":
                raise ValueError(
                    f"{name} is a table in a folder of documents; name the file itself, "
                    f"or pass --format {kind} to read the folder's files as tables"
                )
            elif columns[0].name != "text" or _wants_columns(columns):
                raise ValueError(
                    f"{display_name(location)} is a folder of documents, which have no columns"
                )
            else:
                text = "".join(text_lines(file, options.encoding, split=split))
                yield name, 1, [text, name if locations[1:] else member]


def records(
    locations: Sequence[str],
    columns: Sequence[Column],
    options: Namespace,
    split: Split | None = None,
) -> Iterator[Record]:
    """Read the given columns. A record without an id gets its number, from 0."""
    arguments.checked(encoding=options.encoding)
    for location in locations:
        if location != "-" and (path := local_path(location)):
            path.stat()
    id_column = Column(options.id_column or "id", "--id-column", required=bool(options.id_column))
    seen: dict[str, tuple[str, int]] = {}
    number = -1
    for number, (name, line, (*cells, given)) in enumerate(
        _rows(locations, [*columns, id_column], options, split)
    ):
        key = given and given.strip()
        if key == "" or (len(seen) != number if key else seen):
            raise ValueError(f"{name}, line {line}: an id is missing; give every row one, or none")
        if key in seen:
            first_name, first_line = seen[key]
            raise ValueError(
                f"{name}, line {line}: duplicate id {key!r}, first at {first_name}, "
                f"line {first_line}. Make the ids unique, or choose another --id-column."
            )
        if split:
            for cell in cells:
                refuse_long_tokens(cell or "", split, name, line)
        if key:
            seen[key] = name, line
        yield Record(key or number, [cell or "" for cell in cells])
    if number < 0:
        raise ValueError(f"{display_name(locations[0])} is empty: it holds no documents")


def texts(options: Namespace, tokenizer: str) -> Iterator[tuple[str | int, str]]:
    """Yield each document's id and text. Several text columns are joined by line breaks."""
    names = dict.fromkeys(options.text_column or ["text"])
    columns = [Column(name, "--text-column") for name in names]
    for tag, cells in records(options.inputs, columns, options, tokenizer_named(tokenizer)):
        yield tag, "\n".join(cells)
