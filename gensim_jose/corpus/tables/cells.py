"""A typed cell as plain data, so that every format gives the same text, id and values."""

from __future__ import annotations

import datetime
import decimal
import uuid
from typing import Union

import numpy as np

from gensim_jose.corpus.tables.layout import ABSENT

Value = Union[str, int, float, bool, None]

# Past this, a float no longer holds every whole number.
_EXACT = 2**53


def is_missing(value: object) -> bool:
    if isinstance(value, (float, np.floating)):
        return bool(value != value)
    return value is None or value is ABSENT or type(value).__name__ in ("NAType", "NaTType")


def as_value(cell: object) -> Value:
    """Dates become ISO 8601 text. An empty cell is None."""
    if is_missing(cell):
        return None
    if isinstance(cell, (str, uuid.UUID, datetime.timedelta)):
        return str(cell) or None
    if isinstance(cell, np.datetime64):
        return as_value(cell.astype("datetime64[us]").item())
    if isinstance(cell, np.floating):
        return float(str(cell))  # a float32 that shows as 4.1 would be 4.099999904
    if isinstance(cell, (int, float, np.integer, np.bool_)):
        return cell.item() if isinstance(cell, np.generic) else cell
    if isinstance(cell, (datetime.date, datetime.time)):
        return cell.isoformat().replace("T", " ").removesuffix(" 00:00:00")
    if isinstance(cell, decimal.Decimal):
        return f"{cell:f}"
    remedy = "decode it" if isinstance(cell, bytes) else "choose another column, or convert it"
    raise ValueError(f"expected a string or a number, not a {type(cell).__name__}; {remedy}")


def _whole(cell: object) -> Value:
    """A column of ints turns into floats in a sheet, and in a frame where one is missing."""
    value = as_value(cell)
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _EXACT
    return int(value) if is_whole else value  # type: ignore[arg-type]


def as_text(cell: object) -> str:
    if isinstance(cell, (list, tuple, np.ndarray)) and all(isinstance(w, str) for w in cell):
        return " ".join(cell)
    return "" if (value := _whole(cell)) is None else str(value)


def as_id(cell: object) -> str | int:
    """An int stays an int, and anything else is text. A decimal is its digits, without ".00"."""
    if isinstance(cell, decimal.Decimal) and cell.is_finite() and cell == int(cell):
        return str(int(cell))
    if isinstance(value := _whole(cell), float) and abs(value) >= _EXACT:
        raise ValueError(f"the id {value!r} is a float that has lost digits; store ids as text")
    return value if type(value) is int else as_text(value).strip()
