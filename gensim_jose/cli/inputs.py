"""The command's inputs: files and folders, as records with unique ids."""

from __future__ import annotations

import logging
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gensim_jose.cli import tables
from gensim_jose.cli.tables import Column
from gensim_jose.core import arguments
from gensim_jose.storage import files
from gensim_jose.storage.text import text_lines

logger = logging.getLogger(__name__)

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
}
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".docx", ".doc", ".pdf", ".parquet", ".zip", ".tar"}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


class Record(NamedTuple):
    id: str | int
    cells: list[str]


def format_of(location: str, options: Namespace) -> str:
    suffix = files.format_suffix(location)
    if suffix in _NOT_TEXT and not options.format:
        raise ValueError(
            f"{files.display_name(location)} is not text; unpack it, or save it as CSV"
        )
    return options.format or _FORMATS.get(suffix, "lines")


def _raise(error: OSError) -> None:
    raise error


def _s3_listing(location: str) -> dict[str, str]:
    import boto3

    bucket, _, prefix = location.removeprefix("s3://").partition("/")
    pages = (
        boto3.client("s3").get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    )
    keys = [item["Key"] for page in pages for item in page.get("Contents", ())]
    return {
        key.removeprefix(prefix): f"s3://{bucket}/{key}" for key in keys if not key.endswith("/")
    }


def folder_listing(location: str) -> dict[str, str] | None:
    """Return a folder's files by their paths within it, sorted; or None for a file."""
    path = files.local_path(location)
    if path is not None and path.is_dir():
        found = {
            Path(folder, name).relative_to(path).as_posix(): os.path.join(folder, name)
            for folder, _, names in os.walk(path, onerror=_raise, followlinks=True)
            for name in names
        }
    elif path is None and location.endswith("/"):
        if not location.startswith("s3://"):
            raise ValueError(
                f"{files.display_name(location)}: only local and s3:// folders can be listed"
            )
        with files.naming_failures(location):
            found = _s3_listing(location)
    else:
        return None
    listing = {
        name: found[name]
        for name in sorted(found)
        if not any(part.startswith(".") or part.lower() in _CLUTTER for part in name.split("/"))
    }
    if not listing:
        raise ValueError(f"the folder {files.display_name(location)} has no files")
    return listing


def _file_rows(
    location: str, columns: Sequence[Column], options: Namespace
) -> Iterator[tables.Row]:
    name, kind = files.display_name(location), format_of(location, options)
    lines = text_lines("/dev/stdin" if location == "-" else location, options.encoding)
    if kind == "jsonl":
        return tables.json_rows(name, lines, columns)
    if kind != "lines":
        return tables.delimited_rows(name, lines, columns, kind == "tsv", not options.no_quoting)
    if len(columns) > 2 or columns[-1].required or columns[0].name not in ("text", "label"):
        raise ValueError(f"{name} is read as plain lines, which have no columns; pass --format")
    return _line_rows(name, lines, columns[0])


def _line_rows(name: str, lines: Iterator[str], column: Column) -> Iterator[tables.Row]:
    for number, line in enumerate(lines, 1):
        if number == 1 and column.name in line.strip().lower().split("\t") and "\t" in line:
            logger.warning(
                "%s starts like a table but is read as lines; --format tsv reads it", name
            )
        yield number, [line.rstrip("\r\n"), None]


def _rows(
    locations: Sequence[str], columns: Sequence[Column], options: Namespace
) -> Iterator[tuple[str, int, list[str | None]]]:
    """Yield each row's file, line and cells. Without --format, a folder's file is one row."""
    for location in locations:
        listing = folder_listing(location)
        for member, file in (listing or {"": location}).items():
            name = files.display_name(file)
            if not listing or options.format:
                yield from ((name, *row) for row in _file_rows(file, columns, options))
            elif (kind := format_of(file, options)) != "lines":
                raise ValueError(
                    f"{name} is a table in a folder of documents; name the file itself, "
                    f"or pass --format {kind} to read the folder's files as tables"
                )
            elif columns[0].name != "text" or columns[-1].required or columns[2:]:
                raise ValueError(f"{location} is a folder of documents, which have no columns")
            else:
                text = "".join(text_lines(file, options.encoding))
                yield name, 1, [text, name if locations[1:] else member]


def records(
    locations: Sequence[str], columns: Sequence[Column], options: Namespace
) -> Iterator[Record]:
    """Read the given columns. A record without an id gets its number, from 0."""
    arguments.checked(encoding=options.encoding)
    for location in locations:
        if location != "-" and (path := files.local_path(location)):
            path.stat()
    id_column = Column(options.id_column or "id", "--id-column", required=bool(options.id_column))
    seen: dict[str, tuple[str, int]] = {}
    number = -1
    for number, (name, line, (*cells, given)) in enumerate(
        _rows(locations, [*columns, id_column], options)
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
        if key:
            seen[key] = name, line
        yield Record(key or number, [cell or "" for cell in cells])
    if number < 0:
        raise ValueError(f"{files.display_name(locations[0])} is empty: it holds no documents")


def texts(options: Namespace) -> Iterator[Record]:
    return records(options.inputs, [Column(options.text_column, "--text-column")], options)
