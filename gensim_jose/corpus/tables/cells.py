"""A typed cell as plain data, so that every format gives the same text, id and values."""

from __future__ import annotations

import datetime
import decimal
import uuid
from typing import Union

import numpy as np

Value = Union[str, int, float, bool, None]

# Past this, a float no longer holds every whole number.
_EXACT = 2**53


def is_missing(value: object) -> bool:
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")  # pandas'


def as_value(cell: object) -> Value:
    """Dates become ISO 8601 text. An empty cell is None."""
    if is_missing(cell):
        return None
    if isinstance(cell, str):
        return str(cell) or None
    if isinstance(cell, np.datetime64):
        return as_value(cell.astype("datetime64[us]").item())
    if isinstance(cell, (np.number, np.bool_)):
        cell = cell.item()
    if isinstance(cell, (int, float)):
        return cell
    if isinstance(cell, (datetime.date, datetime.time)):
        return cell.isoformat().replace("T", " ").removesuffix(" 00:00:00")
    if isinstance(cell, (decimal.Decimal, uuid.UUID, datetime.timedelta)):
        return str(cell)
    remedy = "decode it" if isinstance(cell, bytes) else "choose another column, or convert it"
    raise ValueError(f"expected a string or a number, not a {type(cell).__name__}; {remedy}")


def _whole(value: Value) -> Value:
    """A column of ints turns into floats in a sheet, and in a frame where one is missing."""
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT
    return int(value) if is_whole else value  # type: ignore[arg-type]


def as_text(cell: object) -> str:
    if isinstance(cell, (list, tuple, np.ndarray)) and all(isinstance(w, str) for w in cell):
        return " ".join(cell)
    value = _whole(as_value(cell))
    return "" if value is None else str(value)


def as_id(cell: object) -> str | int:
    """An int stays an int, and anything else is text."""
    value = _whole(as_value(cell))
    if isinstance(value, float) and abs(value) >= _EXACT:
        raise ValueError(f"the id {value!r} is a float that has lost digits; store ids as text")
    return value if type(value) is int else as_text(value).strip()
