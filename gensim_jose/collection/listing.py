"""Describing documents for the user: as dicts in a result, or as a data frame."""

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


def describe_document(
    tag: Any, preview: str, kept_values: Mapping[str, Any] | None, **scores: float
) -> dict[str, Any]:
    """Return a document as it appears in JSON results."""
    columns = {"columns": kept_values} if kept_values else {}
    return {"id": tag, **scores, "preview": preview, **columns}


def previews_of(model: JoSE, tags: Sequence[Any]) -> list[str]:
    """Return the start of each document's text, or "" where it is not available."""
    store = model.dv.snapshot()
    return reading.previews_if_readable(model, store, store.rows_of(list(tags)))


def describe_similar(model: JoSE, pairs: Sequence[tuple[Any, float]]) -> list[dict[str, Any]]:
    """Describe documents that are given as pairs of a tag and a cosine similarity."""
    dv, previews = model.dv, previews_of(model, [tag for tag, _ in pairs])
    return [
        describe_document(tag, preview, dv.kept_values(dv.row_of(tag)), similarity=similarity)
        for (tag, similarity), preview in strict_zip(pairs, previews)
    ]


def to_frame(model: JoSE) -> Any:
    """Return the documents as a data frame. A text that is not stored whole is missing."""
    store = model.dv.snapshot()
    rows = np.flatnonzero(store.is_document)
    texts, has_text = np.full(len(rows), None), np.zeros(len(rows), bool)
    with reading.opened(model) as database:
        if database:
            has_text = database.levels(store)[rows] == Level.WHOLE
            texts[has_text] = list(map(without_surrogates, database.texts(store, rows[has_text])))
    if n_missing := np.count_nonzero(~has_text):
        logger.warning(
            "the texts of %i documents are not stored. %s", n_missing, reading.HOW_TO_STORE_TEXTS
        )
    columns = {name: store.column(name)[rows].tolist() for name in store.kept_columns}
    return values.to_frame({"text": texts.tolist()}, columns, store.tags_at(rows)).rename_axis("id")
