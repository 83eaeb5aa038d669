"""Which documents have the wanted values in their kept columns."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
from gensim_jose.core.batch import Indices
from gensim_jose.corpus.tables.cells import as_text
from gensim_jose.search.entries import Entries

logger = logging.getLogger(__name__)


def _grouped(entries: Entries, name: str) -> tuple[list[Any], Indices]:
    """Return a column's distinct values, so that each is tested once, and each entry's."""
    if ("groups", name) not in entries.cache:
        codes: dict[Any, int] = {}
        column = [codes.setdefault(value, len(codes)) for value in entries.column(name)]
        entries.cache["groups", name] = list(codes), np.array(column, np.int64)
    return entries.cache["groups", name]  # type: ignore[no-any-return]


def allowed(entries: Entries, where: Mapping[str, Any]) -> NDArray[np.bool_]:
    is_allowed = np.ones(len(entries), bool)
    for name, wanted in where.items():
        values, groups = _grouped(entries, name)
        if callable(wanted):
            passes = [value is not None and bool(wanted(value)) for value in values]
        else:  # as text, since a CSV file has "5" where a frame has 5
            texts = {as_text(each) for each in arguments.one_or_many(wanted)}
            passes = [as_text(value) in texts for value in values]
        if not any(passes):
            logger.warning("no document passes the filter on %r, which has %s", name, values[:3])
        is_allowed &= np.array(passes, bool)[groups]
    return is_allowed
