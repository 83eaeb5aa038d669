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
from gensim_jose.model import columns
from gensim_jose.model.keyed_vectors import Vectors

logger = logging.getLogger(__name__)


class Filters:
    """Tests each distinct value once. It holds only for as long as the rows do not change."""

    def __init__(self, dv: Vectors) -> None:
        self._dv = dv
        self._groups: dict[str, tuple[list[Any], Indices]] = {}

    def _grouped(self, name: str) -> tuple[list[Any], Indices]:
        if name not in self._groups:
            codes: dict[Any, int] = {}
            column = [codes.setdefault(v, len(codes)) for v in columns.column(self._dv, name)]
            self._groups[name] = list(codes), np.array(column, np.int64)
        return self._groups[name]

    def allowed(self, where: Mapping[str, Any]) -> NDArray[np.bool_]:
        is_allowed = np.ones(len(self._dv), bool)
        for name, wanted in where.items():
            values, groups = self._grouped(name)
            if callable(wanted):
                passes = [value is not None and bool(wanted(value)) for value in values]
            else:  # as text, since a CSV file has "5" where a frame has 5
                texts = {as_text(each) for each in arguments.one_or_many(wanted)}
                passes = [as_text(value) in texts for value in values]
            if not any(passes):
                logger.warning(
                    "no document passes the filter on %r, which has %s", name, values[:3]
                )
            is_allowed &= np.array(passes, bool)[groups]
        return is_allowed
