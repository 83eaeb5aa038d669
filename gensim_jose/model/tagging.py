"""Adding a corpus's tags to a model, and removing some, with all that is kept of the documents."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.census import Tags
from gensim_jose.model import columns, documents, positions
from gensim_jose.model.embedding import Embedding
from gensim_jose.model.keyed_vectors import CHANGING


def add_tags(embedding: Embedding, tags: Tags) -> None:
    """Append a corpus's new tags, with what is kept of their documents."""
    if tags.opening is not None:
        start = positions.find_or_claim(embedding, tags.opening, tags.word_counts)
        tags = replace(tags, numbers=tags.numbers + start)
    dv = embedding.dv
    rows = documents.register(dv, tags)
    columns.store(dv, rows, tags.columns or {})
    if tags.previews:
        keys = (dv.index_to_key[row] for row in rows)
        embedding.previews = embedding.previews | dict(strict_zip(keys, tags.previews))


def remove_tags(embedding: Embedding, tags: Sequence[Hashable]) -> None:
    """Remove documents, with all that is kept of them; or nothing, if one is unknown."""
    with CHANGING:
        embedding.refuse_removal_in_training()
        rows = documents.rows_to_remove(embedding.dv, tags)
        if not rows:
            return
        # The corpora that were known by their openings no longer match the rows.
        embedding.used_positions, embedding.spans = positions.next_free(embedding), ()
        documents.remove(embedding.dv, np.array(rows))
        gone = set(tags)
        embedding.previews = {t: text for t, text in embedding.previews.items() if t not in gone}
