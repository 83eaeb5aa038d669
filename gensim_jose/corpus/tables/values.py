"""How a value is written out. Every command and data frame goes through here."""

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
    """Return a value as JSON can hold it. JSON has no infinity, so that becomes text."""
    if isinstance(value, dict):
        return {str(key): for_json(each) for key, each in value.items()}
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, (list, tuple)):
        return [for_json(each) for each in value]
    if isinstance(value, bytes):
        return value.hex()
    plain = value if isinstance(value, str) else as_value(value)
    return str(plain) if isinstance(plain, float) and math.isinf(plain) else plain


def _for_pandas(values: list[Any]) -> Any:
    """Return a column for a data frame, with dates as dates and every int exact."""
    import pandas

    if moments := date_columns.as_datetimes(values):
        zones = {each.utcoffset() for each in moments if each}
        # pandas allows one zone in a column. Without a zone, a moment cannot be converted.
        if len(zones) > 1 and None not in zones:
            moments = [each and each.astimezone(datetime.timezone.utc) for each in moments]
        return moments
    kinds, ints = set(map(type, values)), [each for each in values if type(each) is int]
    if ints and len(kinds) > 1:  # pandas would make them floats
        is_nullable = kinds == {int, type(None)} and min(ints) >= -(2**63) and max(ints) < 2**63
        if is_nullable or any(each != float(each) for each in ints):
            return pandas.Series(values, dtype="Int64" if is_nullable else object).array
    return [display.without_surrogates(each) if type(each) is str else each for each in values]


def to_frame(columns: Mapping[str, Any], kept: Mapping[str, list[Any]], index: Any) -> Any:
    """Return a data frame of some columns, and after them the `kept` ones."""
    with extras.needs("plot"):
        import pandas

    joined = dict(columns)
    for name, values in kept.items():
        joined[name + "_" * (name in joined)] = _for_pandas(values)
    return pandas.DataFrame(joined, pandas.Index(index, tupleize_cols=False))


def flat(value: Any) -> Any:
    plain = for_json(value)
    if isinstance(value, float) and math.isinf(value):
        return value
    return json.dumps(plain, ensure_ascii=False) if isinstance(plain, (list, dict)) else plain


def _escape_formula(text: str, separator: str) -> str:
    """Return text that a spreadsheet will not run as a formula.

    It may split the line at a comma or a semicolon that is not the file's own separator, and
    quotation marks then protect neither what follows that, nor what follows a line break.
    """
    others = ",;\r\n".replace(separator, "")
    formula = rf"""(^|[{others}])(?=(?:[^\S\r\n]|")*[=+@-])(?!\s*-\d+$)"""
    return re.sub(formula, r"\1'", text)


def for_delimited(value: Any, separator: str) -> Any:
    """Return a value as a cell of a CSV or TSV file."""
    value = flat(value)
    is_text = isinstance(value, str) and not _NUMBER.fullmatch(value)
    return _escape_formula(value, separator) if is_text else value
