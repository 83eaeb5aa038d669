"""Converts typed cells to plain Python values, so that every table format gives the same result."""

from __future__ import annotations

import datetime
import decimal
import re
import uuid
from typing import Union

import numpy as np

from gensim_jose.corpus.tables.layout import ABSENT

Value = Union[str, int, float, bool, None]

# Above this value, a float cannot represent every integer.
_MAX_EXACT_FLOAT = 2**53


def is_missing(value: object) -> bool:
    """Return whether a cell is None, NaN, an absent JSON key, or pandas' NA or NaT."""
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or value is ABSENT or type(value).__name__ in ("NAType", "NaTType")


def as_value(cell: object) -> Value:
    """Convert a cell to a plain value. A date becomes ISO 8601 text, and an empty cell None."""
    if is_missing(cell):
        return None
    if isinstance(cell, (str, uuid.UUID, datetime.timedelta)):
        return str(cell) or None
    if isinstance(cell, np.datetime64):
        return as_value(cell.astype("datetime64[us]").item())
    if isinstance(cell, np.floating):
        return float(str(cell))  # via str, or a float32 of 4.1 would become 4.099999904
    if isinstance(cell, (int, float, np.integer, np.bool_)):
        return cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, (datetime.date, datetime.time)):
        return cell.isoformat().replace("T", " ").removesuffix(" 00:00:00")
    if isinstance(cell, decimal.Decimal):
        return f"{cell:f}"
    remedy = "decode it" if isinstance(cell, bytes) else "choose another column, or convert it"
    raise ValueError(f"expected a string or a number, not a {type(cell).__name__}; {remedy}")


def _as_value_or_int(cell: object) -> Value:
    """Convert like ``as_value``, but turn a float that is a whole number into an int.

    A column of ints is read as floats from a sheet, and from a data frame with missing values.
    """
    value = as_value(cell)
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _MAX_EXACT_FLOAT
    return int(value) if is_whole else value  # type: ignore[arg-type]


def as_text(cell: object) -> str:
    """Convert a cell to text. A list of strings is joined, and a missing value becomes ""."""
    if isinstance(cell, (list, tuple, np.ndarray)) and all(isinstance(w, str) for w in cell):
        return " ".join(cell)
    return "" if (value := _as_value_or_int(cell)) is None else str(value)


def without_zero_fraction(text: str) -> str:
    """Turn "7.0" into "7", because pandas writes ints that way if a column has a missing value."""
    return match[1] if (match := re.fullmatch(r"(-?\d+)\.0+", text)) else text


def as_id(cell: object) -> str | int:
    """Convert a cell to an id. An int or a whole float gives an int, and anything else text.

    A decimal that is a whole number gives its digits, without ".00".
    """
    if isinstance(cell, decimal.Decimal) and cell.is_finite() and cell == int(cell):
        return str(int(cell))
    if isinstance(value := _as_value_or_int(cell), float) and abs(value) >= _MAX_EXACT_FLOAT:
        raise ValueError(f"the id {value!r} is a float that has lost digits; store ids as text")
    return value if type(value) is int else as_text(value).strip()
