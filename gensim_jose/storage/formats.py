"""Recognises table files by their suffix or, for warnings only, by their first line."""

from __future__ import annotations

import re

from gensim_jose.storage.locations import Location, format_suffix

_FORMAT_BY_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}
TABLE_FORMATS = tuple(dict.fromkeys(_FORMAT_BY_SUFFIX.values()))
_MAX_COLUMN_NAME_LENGTH = 40


def table_format(location: Location) -> str | None:
    """Return the table format that a file's suffix implies, or None."""
    return _FORMAT_BY_SUFFIX.get(format_suffix(location))


def looks_like_table(first_line: str) -> str | None:
    """Return the table format that a file's first line suggests, or None."""
    line = first_line.strip(" \r\n")
    if re.match(r'\{\s*"[^"]*"\s*:', line):
        return "jsonl"
    if re.match(r'\[\s*(\{\s*("|$)|$)', line):
        return "json"
    for delimiter in "\t,;|":
        names = [name.strip('"') for name in line.split(delimiter, 100)]
        # In prose a space follows each comma, but in a header it usually does not.
        are_names = all(
            len(name) <= _MAX_COLUMN_NAME_LENGTH and name == name.lstrip() for name in names
        )
        is_header = "text" in (name.strip().lower() for name in names) or (are_names and names[-1])
        if len(names) > 1 and is_header:
            return "tsv" if delimiter == "\t" else "csv"
    return None
