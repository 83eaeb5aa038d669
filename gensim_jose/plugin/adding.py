"""Adding documents to a trained model by inferring their vectors, without further training."""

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
from gensim_jose.plugin.model.keyed_vectors import CHANGE_LOCK
from gensim_jose.plugin.model.reading import read_options_of

logger = logging.getLogger(__name__)


def _mean_by_tag(corpus: LoadedCorpus, inferred: Floats) -> Floats:
    """Return the mean direction of each tag's documents, weighted by document length."""
    batch = corpus.batch
    lengths = np.repeat(batch.lengths, batch.tag_counts).astype(np.float32)
    shape = len(corpus.tags), len(batch)
    sums: Floats = sparse.csc_matrix((lengths, batch.tags, batch.tag_offsets), shape) @ inferred
    sums /= lengths_of(sums)[:, None]
    return sums


def _require_new_tags(corpus: LoadedCorpus, lookup: tagging.TagLookup) -> None:
    """Raise ValueError if any document has only tags that are not going to be added."""
    batch = corpus.batch
    document_of_tag = np.repeat(np.arange(len(batch)), batch.tag_counts)
    new_tag_counts = np.bincount(document_of_tag, lookup.is_new[batch.tags], len(batch))
    for number in np.flatnonzero(new_tag_counts == 0)[:1]:
        tags = corpus.tags.at(batch.tags[document_of_tag == number])
        raise ValueError(
            f"document {number} has no new tag among {tags}, so nothing was added. Omit the "
            "document or, to replace the stored document, remove that tag from the model first."
        )


def add_documents(model: BaseModel, documents: Iterable[Any]) -> list[Hashable]:
    """Implement ``JoSE.add_documents``. Return the new tags in order of first appearance."""
    read_options = replace(read_options_of(model), keeps_tags=True)
    corpus = LoadedCorpus.read(sources.resolve(documents, None, read_options))
    tags, dv, batch = corpus.tags, model.dv, corpus.batch
    vectors = _mean_by_tag(corpus, Inferrer(model).infer_loaded(corpus, np.arange(len(corpus))))
    familiarity = novelty.familiarity(corpus.with_vocabulary_ids(model.wv.key_to_index))
    familiarity = np.repeat(familiarity, batch.tag_counts)
    with CHANGE_LOCK:
        lookup = tagging.find_new(dv, tags)
        if not tags.is_untagged:
            _require_new_tags(corpus, lookup)
        if tags.has_ids:
            tagging.refuse_reused_ids(dv, tags, lookup)
        vectors = vectors if lookup.is_new.all() else vectors[lookup.is_new]
        rows = tagging.insert(dv, tags, lookup, vectors, zero_rows(vectors))
        is_new = lookup.is_new[batch.tags]
        dv.set_familiarity(rows[batch.tags[is_new]], familiarity[is_new])
        snapshot = dv.snapshot()
    if tags.is_untagged and (skipped := np.count_nonzero(lookup.rows >= 0)):
        logger.warning(
            "skipped %i documents that the model already has. To add them again, give them tags.",
            skipped,
        )
    first_appearances = np.sort(np.unique(batch.tags, return_index=True)[1])
    tag_indices = batch.tags[first_appearances]
    new_tag_indices = tag_indices[lookup.is_new[tag_indices]]
    return snapshot.tags_at(rows[new_tag_indices])
