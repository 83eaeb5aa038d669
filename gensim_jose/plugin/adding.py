"""Adding documents to a trained model at their inferred vectors."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Floats
from gensim_jose.core.sphere import lengths_of, zero_rows
from gensim_jose.corpus import sources
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.model import novelty, tagging
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.keyed_vectors import CHANGING
from gensim_jose.plugin.model.reading import reading_of

logger = logging.getLogger(__name__)


def _mean_by_tag(corpus: LoadedCorpus, inferred: Floats) -> Floats:
    """Give each tag the mean direction of its documents, weighted by their lengths."""
    batch = corpus.batch
    lengths = np.repeat(batch.lengths, batch.tag_counts).astype(np.float32)
    shape = len(corpus.tags), len(batch)
    sums: Floats = sparse.csc_matrix((lengths, batch.tags, batch.tag_offsets), shape) @ inferred
    sums /= lengths_of(sums)[:, None]
    return sums


def _require_new_tags(corpus: LoadedCorpus, found: tagging.Found) -> None:
    batch = corpus.batch
    owners = np.repeat(np.arange(len(batch)), batch.tag_counts)
    new_tags = np.bincount(owners, found.is_new[batch.tags], len(batch))
    for number in np.flatnonzero(new_tags == 0)[:1]:
        tags = corpus.tags.at(batch.tags[owners == number])
        raise ValueError(
            f"document {number} has no new tag among {tags}, and nothing was added. Leave it out "
            "or, to replace the earlier one, remove that first."
        )


def add_documents(model: BaseModel, documents: Iterable[Any]) -> list[Hashable]:
    """Return the new tags, in the corpus's order."""
    reading = replace(reading_of(model), keeps_tags=True)
    corpus = LoadedCorpus.read(sources.resolve(documents, None, reading))
    tags, dv, batch = corpus.tags, model.dv, corpus.batch
    vectors = _mean_by_tag(corpus, Inferrer(model).of_loaded(corpus, np.arange(len(corpus))))
    familiarity = novelty.familiarity(corpus.in_terms_of(model.wv.key_to_index))
    familiarity = np.repeat(familiarity, batch.tag_counts)
    with CHANGING:
        found = tagging.find_new(dv, tags)
        if not tags.is_untagged:
            _require_new_tags(corpus, found)
        if tags.has_ids:
            tagging.refuse_reused_ids(dv, tags, found)
        vectors = vectors if found.is_new.all() else vectors[found.is_new]
        rows = tagging.insert(dv, tags, found, vectors, zero_rows(vectors))
        is_new = found.is_new[batch.tags]
        dv.set_familiarity(rows[batch.tags[is_new]], familiarity[is_new])
        store = dv.snapshot()
    if tags.is_untagged and (held := np.count_nonzero(found.rows >= 0)):
        logger.warning(
            "skipped %i documents that the model has already. To add them again, give them tags.",
            held,
        )
    places = batch.tags[np.sort(np.unique(batch.tags, return_index=True)[1])]
    return store.tags_at(rows[places[found.is_new[places]]])
