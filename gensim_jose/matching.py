"""Documents, read against a model: the tag, tokens and vector of each."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gensim_jose.core.batch import Batch, Floats, Indices, offsets_of
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.documents import DocumentPass, refuse_non_corpus
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.notes import Notes
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT
from gensim_jose.jose import JoSE
from gensim_jose.model import documents as rows_of_dv
from gensim_jose.model import positions
from gensim_jose.model.keyed_vectors import lengths_of

logger = logging.getLogger(__name__)

_DOCUMENTS_AT_ONCE = 1024
# A stored vector is mostly its pooled words, so it lies this near to what they now infer.
_SAME_VECTOR = 0.95
# Further training may have moved those words. Below this, the tag is on another text.
_SAME_TEXT = 0.75


@dataclass(frozen=True)
class Matched:
    tags: list[Hashable]
    # Each one's row of ``dv``; -1 where the model lacks it, or has another text under its tag.
    rows: Indices
    batch: Batch  # whole documents, as numbers into `words`
    words: list[Any]
    notes: Notes
    vectors: Floats  # zeros where there is no known word

    def counts(self) -> sparse.csr_matrix:
        """Return how often each document holds each word."""
        ones = np.ones(len(self.batch.tokens), np.int32)
        layout = ones, self.batch.tokens.copy(), self.batch.offsets.copy()
        counts = sparse.csr_matrix(layout, (len(self.tags), len(self.words)))
        counts.sum_duplicates()
        return counts


def _own_tag(model: JoSE, tags: Sequence[Hashable], is_label: NDArray[np.bool_]) -> Hashable:
    if not len(tags):
        raise ValueError("a document has an empty list of tags; give each a tag of its own")
    rows = map(model.dv.row_of, tags)
    own = [tag for tag, row in strict_zip(tags, rows) if row < 0 or not is_label[row]]
    tag = (own or tags)[0]
    return tag.item() if isinstance(tag, np.generic) else tag


def _inferred(model: JoSE, batch: Batch, words: list[Any]) -> Floats:
    spelled = np.empty(len(words), object)
    spelled[:] = words
    bounds = zip(batch.offsets, batch.offsets[1:])
    return model.infer_vectors(spelled[batch.tokens[start:stop]].tolist() for start, stop in bounds)


def _rows(model: JoSE, tags: list[Hashable], lengths: Indices, vectors: Floats) -> Indices:
    """Find the documents' rows, and put their stored vectors in the place of `vectors`.

    Ids may start afresh in each month's table, so the length and the vector must agree too.
    """
    dv = model.dv
    rows = rows_of_dv.rows_of_names(dv, tags)
    known = np.flatnonzero(rows >= 0)
    counted = rows_of_dv.lengths(dv)[rows[known]]
    # A document that was counted again by an update has a multiple of its length.
    rows[known[counted % np.maximum(lengths[known], 1) != 0]] = -1
    known = np.flatnonzero((rows >= 0) & vectors.any(axis=1))
    for part in np.array_split(known, 1 + len(known) // (1 << 14)):
        stored = np.asarray(dv.vectors[rows[part]], np.float32)
        cosines = np.einsum("ij,ij->i", stored, vectors[part]) / lengths_of(stored)
        if not model.refine:  # its documents are not pooled, so the cosine tells little
            cosines[:] = 1
        vectors[part[cosines >= _SAME_VECTOR]] = stored[cosines >= _SAME_VECTOR]
        rows[part[cosines < _SAME_TEXT]] = -1
    return rows


def match(model: JoSE, documents: Iterable[Any], first_new: int = 0) -> Matched:
    """Untagged documents get the model's tags for them; failing that, numbers from `first_new`."""
    refuse_non_corpus(documents)
    reading, lexicon, is_label = model._reading(), Lexicon(), rows_of_dv.labels(model.dv)
    tokenizer = reading.raw_tokenizer or FOR_RAW_TEXT
    tagged = DocumentPass(documents, tokenizer, lexicon.notes, reading.temp_dir).tagged()
    tags: list[Hashable] = []
    lengths: list[int] = []
    tokens = [np.empty(0, np.int32)]
    while True:
        words: list[Any] = []
        before = len(tags)
        for its_words, its_tags in itertools.islice(tagged, _DOCUMENTS_AT_ONCE):
            is_plain = len(its_tags) == 1 and not isinstance(its_tags[0], np.generic)
            tags.append(its_tags[0] if is_plain else _own_tag(model, its_tags, is_label))
            lengths.append(len(its_words))
            words.extend(its_words)
        if len(tags) == before:
            break
        tokens.append(lexicon.number_words(words))
    batch = Batch.untagged(np.concatenate(tokens), offsets_of(lengths))
    distinct, notes = lexicon.words, lexicon.notes
    vectors, start = _inferred(model, batch, distinct), None
    if notes.opening is not None:
        start = positions.find(model._embedding, notes.opening, len(tags), len(batch.tokens))
        first = first_new if start is None else start
        tags = list(range(first, first + len(tags)))
    if notes.opening is None or start is not None:
        return Matched(
            tags, _rows(model, tags, batch.lengths, vectors), batch, distinct, notes, vectors
        )
    if len(tags) == len(model.dv):
        logger.warning(
            "these documents are as many as the model's, but not the same or in another order. "
            "They have no ids, so their numbers are not the model's."
        )
    return Matched(tags, np.full(len(tags), -1), batch, distinct, notes, vectors)
