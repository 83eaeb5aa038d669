"""Converts values for output as JSON, as CSV cells, or in a data frame."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from gensim_jose.core import display, extras
from gensim_jose.corpus.tables import date_columns
from gensim_jose.corpus.tables.cells import as_value

_NUMBER = re.compile(r"[+-][\d.,]*\d([eE][+-]?\d+)?%?")


def for_json(value: Any) -> Any:
    """Convert a value to JSON types. Bytes become hexadecimal text, and infinity becomes text."""
    if isinstance(value, dict):
        return {str(key): for_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, (list, tuple)):
        return [for_json(item) for item in value]
    if isinstance(value, bytes):
        return value.hex()
    plain = value if isinstance(value, str) else as_value(value)
    return str(plain) if isinstance(plain, float) and math.isinf(plain) else plain


def _for_pandas(values: list[Any]) -> Any:
    """Convert a column for a data frame, so that ISO dates become datetimes and ints stay exact."""
    import pandas

    if moments := date_columns.as_datetimes(values):
        zones = {value.utcoffset() for value in moments if value}
        # pandas allows only one time zone in a column, so convert mixed zones to UTC. That is
        # impossible if some values have no zone.
        if len(zones) > 1 and None not in zones:
            moments = [value and value.astimezone(datetime.timezone.utc) for value in moments]
        return moments
    kinds, ints = set(map(type, values)), [value for value in values if type(value) is int]
    if ints and len(kinds) > 1:  # pandas would make them floats
        is_nullable = kinds == {int, type(None)} and min(ints) >= -(2**63) and max(ints) < 2**63
        if is_nullable or any(value != float(value) for value in ints):
            return pandas.Series(values, dtype="Int64" if is_nullable else object).array
    return [display.without_surrogates(value) if type(value) is str else value for value in values]


def to_frame(columns: Mapping[str, Any], kept: Mapping[str, list[Any]], index: Any) -> Any:
    """Return a data frame of `columns` followed by the `kept` columns.

    A kept column whose name is already taken gets a trailing underscore.
    """
    with extras.needs("plot"):
        import pandas

    joined = dict(columns)
    for name, values in kept.items():
        joined[f"{name}_" if name in joined else name] = _for_pandas(values)
    return pandas.DataFrame(joined, pandas.Index(index, tupleize_cols=False))


def flatten(value: Any) -> Any:
    """Convert a value to a scalar that fits in one cell. A list or a dict becomes JSON text."""
    plain = for_json(value)
    if isinstance(value, float) and math.isinf(value):
        return value
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, (list, dict)) else plain


def _escape_formula(text: str, separator: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could read the text as a formula.

    Besides the start of the text, that is after a line break, and after a comma or semicolon that
    is not the file's `separator`. A spreadsheet may split the line at such a character, and the
    cell's quotation marks then give no protection.
    """
    others = ",;\r\n".replace(separator, "")
    formula = rf"""(^|[{others}])(?=(?:[^\S\r\n]|")*[=+@-])(?!\s*-\d+$)"""
    return re.sub(formula, r"\1'", text)


def for_delimited(value: Any, separator: str) -> Any:
    """Return a value as a cell of a CSV or TSV file."""
    value = flatten(value)
    is_text = isinstance(value, str) and not _NUMBER.fullmatch(value)
    return _escape_formula(value, separator) if is_text else value
