"""Adding documents to a trained model at their inferred vectors."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gensim_jose.core.batch import Floats, Indices, Mask
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus import sources
from gensim_jose.corpus.loaded import LoadedCorpus
from gensim_jose.inference import Inferrer
from gensim_jose.model import novelty, tagging
from gensim_jose.model.base import BaseModel
from gensim_jose.model.document_rows import DocumentRows
from gensim_jose.model.keyed_vectors import CHANGING, lengths_of
from gensim_jose.model.reading import reading_of

logger = logging.getLogger(__name__)


class Added(NamedTuple):
    store: DocumentRows  # just afterwards
    rows: Indices  # of each of the corpus's tags, or -1 for a removed document
    is_new: Mask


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


def read(model: BaseModel, documents: Iterable[Any]) -> LoadedCorpus:
    reading = replace(reading_of(model), keeps_tags=True)
    return LoadedCorpus.read(sources.resolve(documents, None, reading))


def add(model: BaseModel, corpus: LoadedCorpus, may_be_rerun: bool = False) -> Added:
    """A document that has no new tag is an error, unless this may be a command run again."""
    tags, dv = corpus.tags, model.dv
    vectors = _mean_by_tag(corpus, Inferrer(model).of_loaded(corpus, np.arange(len(corpus))))
    familiarity = novelty.familiarity(corpus.in_terms_of(model.wv.key_to_index))
    familiarity = np.repeat(familiarity, corpus.batch.tag_counts)
    with CHANGING:
        found = tagging.find_new(dv, tags, may_be_rerun)
        if not (tags.is_untagged or may_be_rerun):
            _require_new_tags(corpus, found)
        if tags.has_ids:
            tagging.refuse_reused_ids(dv, tags, found)
        vectors = vectors if found.is_new.all() else vectors[found.is_new]
        rows = tagging.insert(dv, tags, found, vectors, zero_rows(vectors))
        is_new = found.is_new[corpus.batch.tags]
        dv.set_measure("word_familiarity", rows[corpus.batch.tags[is_new]], familiarity[is_new])
        return Added(dv.snapshot(), rows, found.is_new)


def add_documents(model: BaseModel, documents: Iterable[Any]) -> list[Hashable]:
    """Return the new tags, in the corpus's order."""
    corpus = read(model, documents)
    places = corpus.batch.tags[np.sort(np.unique(corpus.batch.tags, return_index=True)[1])]
    added = add(model, corpus)
    if corpus.tags.is_untagged and (held := np.count_nonzero(added.rows[~added.is_new] >= 0)):
        logger.warning(
            "skipped %i documents that the model has already, in this order. To add them again, "
            "give them tags.", held,
        )  # fmt: skip
    return added.store.tags_at(added.rows[places[added.is_new[places]]])
