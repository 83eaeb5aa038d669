"""Documents as results list them."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gensim_jose.core.compat import strict_zip
from gensim_jose.core.display import without_surrogates
from gensim_jose.corpus.tables import values
from gensim_jose.plugin.interface import JoSE
from gensim_jose.plugin.texts import reading
from gensim_jose.plugin.texts.info import Level

logger = logging.getLogger(__name__)

Listed = dict[str, Any]


def listed(tag: Any, preview: str, kept: Mapping[str, Any] | None, **scores: float) -> Listed:
    return {"id": tag, **scores, "preview": preview} | ({"columns": kept} if kept else {})


def previews_of(model: JoSE, tags: Sequence[Any]) -> list[str]:
    store = model.dv.snapshot()
    return reading.previews_if_readable(model, store, store.rows_of(list(tags)))


def similar(model: JoSE, pairs: Sequence[tuple[Any, float]]) -> list[Listed]:
    """List documents, given their tags and their cosines to something."""
    dv, previews = model.dv, previews_of(model, [tag for tag, _ in pairs])
    return [
        listed(tag, preview, dv.kept_values(dv.row_of(tag)), similarity=cosine)
        for (tag, cosine), preview in strict_zip(pairs, previews)
    ]


def frame(model: JoSE) -> Any:
    store = model.dv.snapshot()
    rows = np.flatnonzero(store.is_text)
    texts = np.full(len(rows), None)
    with reading.opened(model) as database:
        is_whole = (database.levels(store)[rows] if database else 0 * rows) == Level.WHOLE
        if database:
            texts[is_whole] = list(map(without_surrogates, database.texts(store, rows[is_whole])))
    if lacking := np.count_nonzero(~is_whole):
        logger.warning(
            "the texts of %i documents are not stored. %s", lacking, reading.HOW_TO_SUPPLY
        )
    kept = {name: store.column(name)[rows].tolist() for name in store.kept_columns}
    return values.to_frame({"text": texts.tolist()}, kept, store.tags_at(rows)).rename_axis("id")
