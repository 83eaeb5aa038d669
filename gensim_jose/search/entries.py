"""The contents of an index: its documents, their word counts, and any data the model lacks.

An entry normally refers to one of the model's documents, by serial number, and reads its vector and
kept columns from the model. For a document that is not in the model, the index stores that data
itself. These are the index's *own* documents.
"""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats, Hashes, Indices, Mask
from gensim_jose.core.display import preview_of
from gensim_jose.core.sphere import zero_rows
from gensim_jose.corpus import identity
from gensim_jose.plugin.interface import (
    DocumentRows,
    Documents,
    Inferrer,
    JoSE,
    Matched,
    NewRows,
    Removal,
    hash_tags,
    tagging,
)
from gensim_jose.plugin.texts.counting import WordCounter
from gensim_jose.plugin.texts.info import get_collection_info, is_same_collection
from gensim_jose.search.keywords import Keywords
from gensim_jose.search.vocabulary import STEM_MARK

logger = logging.getLogger(__name__)

# A function that returns the original texts at some positions of a corpus.
Texts = Callable[[Indices], Iterable[str]]


class View(NamedTuple):
    """The documents that an index reads from its collection's database (see ``views``).

    The field names are keys in saved files.
    """

    serials: Indices | None = None  # None means all documents, including those added later
    hashes: Hashes | None = None  # of the same documents' texts
    columns: tuple[str, ...] = ()  # kept columns with values in the database that the model lacks
    next_serial: int = 0  # the model's next serial number when the index was made


def _is_repeated(stored_hashes: Hashes, matched: Matched) -> Mask:
    """Mark the texts of an untagged corpus that are stored documents given a second time."""
    tags, removed = matched.corpus.tags, matched.store.removed[:, Removal.TEXT]
    rows = identity.repeated_rows(stored_hashes, tags.hashes, tags.word_counts, removed)
    return (rows >= 0) & (rows < len(stored_hashes))


class Entries:
    """The documents of an index. Call ``follow`` before reading, since the model may have changed.

    ``stored.write`` saves several attributes under their names.
    """

    def __init__(self, vector_size: int, space: str, keywords: Keywords) -> None:
        self.space = space  # of the model, when the index last followed it
        self.keywords = keywords
        self.collection_id: str | None = None
        # While a view is set, only the own documents are entries. ``views.fill`` adds the rest.
        self.view: View | None = None
        self.own = Documents(vector_size)  # the own documents, in the order of their entries
        self.previews: dict[int, str] = {}  # of the own documents, by their serial numbers
        # The snapshot of the model's documents that ``follow`` last took. It starts empty.
        self.store: DocumentRows = self.own.snapshot()

        # These arrays have an element for each entry. Serial numbers and rows refer to `own` where
        # `is_own` is True, and to `store` elsewhere.
        self.is_own: Mask = np.empty(0, bool)
        self.serials: Indices = np.empty(0, np.int64)
        self.hashes: Hashes = np.empty(0, np.int64)  # of the texts, or 0 if unknown
        self.rows: Indices = np.empty(0, np.int64)
        # For each kept column, the values that the model lacks, and None for the other entries.
        self.columns: dict[str, NDArray[Any]] = {}

        # Data that is derived from the attributes above. Any change to them empties the cache.
        self.cache: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.serials)

    # Keeping up with the model

    def belongs_to(self, model: JoSE) -> bool:
        """Return whether `model` is the index's model, or the same collection after retraining."""
        is_in_space = model.space == self.space
        return is_in_space or is_same_collection(model, self.collection_id, self.space)

    def _reinfer_own_vectors(self, model: JoSE) -> None:
        """Infer the own documents' vectors again, after the model has been retrained.

        Only their word counts are stored, which is enough: a vector hardly depends on word order.
        """
        counts = self.keywords.word_counts().take(self.is_own)
        words = [word.removesuffix(STEM_MARK) for word in counts.words]
        documents = counts._replace(words=words).word_lists()
        vectors = Inferrer(model).infer_tokens(documents, model.workers)
        self.own.add_vectors(self.own.index_to_key, vectors, replace=True)

    def follow(self, model: JoSE) -> int:
        """Update the entries for the model's current documents, and return how many were dropped.

        An entry is dropped if the model no longer has its document. Raises ``ValueError`` if the
        index does not belong to `model`.
        """
        if (space := model.space) != self.space:
            if not self.belongs_to(model):
                raise ValueError(
                    "this index belongs to another model, or to this one before it was trained "
                    "again, so its vectors are in another space. Build the index again."
                )
            if len(self.own):
                self._reinfer_own_vectors(model)
            self.space, self.cache = space, {}
        self.collection_id = info.id if (info := get_collection_info(model)) else self.collection_id
        earlier, self.store = self.store, model.dv.snapshot()
        if self.store.expandos is not earlier.expandos or self.store.norms is not earlier.norms:
            self.cache = {}
        # The model replaces its list of tags on any change but an append, which moves no row.
        if self.store.index_to_key is earlier.index_to_key:
            return 0
        self.rows = self.store.rows_of_serials(self.serials, self.hashes)
        self._find_own_rows()
        is_kept = (self.rows >= 0) & ~self._is_removed_own(self.store)
        self.keep(is_kept)
        return int(np.count_nonzero(~is_kept))

    def _find_own_rows(self) -> None:
        """Update `rows` for the own documents."""
        is_own = self.is_own
        self.rows[is_own] = self.own.snapshot().rows_of_serials(
            self.serials[is_own], self.hashes[is_own]
        )
        self.cache = {}

    def _is_removed_own(self, store: DocumentRows) -> Mask:
        """Mark the own entries whose tag and text match a document that the model has removed."""
        is_removed = np.zeros(len(self), bool)
        if len(store.removed) and self.is_own.any():
            pairs = hash_tags(self.own.index_to_key) ^ self.own.hashes
            is_removed[self.is_own] = np.isin(
                pairs, store.removed[:, Removal.TAG] ^ store.removed[:, Removal.TEXT]
            )
        return is_removed

    def drop_removed(self, model: JoSE) -> None:
        """Drop only the entries whose documents were removed from the model.

        Unlike ``follow``, this accepts any model, and keeps a document that is merely absent from
        it, provided that the hash of its text is known.
        """
        store = model.dv.snapshot()
        is_gone = np.isin(self.hashes, store.removed[:, Removal.TEXT]) & (self.hashes != 0)
        if self.belongs_to(model):
            is_absent = store.rows_of_serials(self.serials, self.hashes) < 0
            is_gone = is_absent & (is_gone | (self.hashes == 0))
        self.keep(~np.where(self.is_own, self._is_removed_own(store), is_gone))

    def keep(self, is_kept: Mask) -> None:
        """Drop every entry for which `is_kept` is False."""
        if is_kept.all():
            return
        for serial in self.serials[self.is_own & ~is_kept].tolist():
            self.previews.pop(serial, None)
        self.own.remove(self.own.tags_at(np.flatnonzero(~is_kept[self.is_own])))
        self.own.removed = self.own.removed[:0]  # keep no record of the dropped documents
        self.keywords.keep(is_kept)
        self.serials, self.hashes = self.serials[is_kept], self.hashes[is_kept]
        self.is_own, self.rows = self.is_own[is_kept], self.rows[is_kept]
        self.columns = {name: values[is_kept] for name, values in self.columns.items()}
        self._find_own_rows()

    # Reading

    def _entry_of_row(self) -> Indices:
        """Return the entry for each of the model's rows, or -1. The row -1 also maps to -1."""
        if "entries" not in self.cache:
            self.cache["entries"] = entries = np.full(len(self.store) + 1, -1, np.int64)
            entries[self.rows[~self.is_own]] = np.flatnonzero(~self.is_own)
        return self.cache["entries"]  # type: ignore[no-any-return]

    def entry_of(self, tag: Hashable) -> int:
        """Return the entry that has this tag, or -1."""
        if (row := self.own.row_of(tag)) >= 0:
            return int(np.flatnonzero(self.is_own)[row])
        return int(self._entry_of_row()[self.store.row_of(tag)])

    def _store_of(self, entry: int) -> DocumentRows:
        return self.own if self.is_own[entry] else self.store

    def tag(self, entry: int) -> Any:
        return self._store_of(entry).index_to_key[self.rows[entry]]

    def column(self, name: str) -> NDArray[Any]:
        """Return each entry's value in a kept column. The index's values override the model's."""
        if ("column", name) not in self.cache:
            if name not in self.columns and name not in self.store.kept_columns:
                raise arguments.unknown_column_error(name, self.column_names())
            values = self.columns.get(name, np.full(len(self), None)).copy()
            if name in self.store.kept_columns:
                is_from_model = ~self.is_own & np.equal(values, None)  # type: ignore[call-overload]
                values[is_from_model] = self.store.column(name)[self.rows[is_from_model]]
            self.cache["column", name] = values
        return self.cache["column", name]  # type: ignore[no-any-return]

    def column_names(self) -> list[str]:
        return list(dict.fromkeys([*self.store.kept_columns, *self.columns]))

    def kept_values(self, tag: Hashable) -> dict[str, Any] | None:
        """Return a document's kept columns by name, or None if the tag is not in the index."""
        entry = self.entry_of(tag)
        return (
            None if entry < 0 else {name: self.column(name)[entry] for name in self.column_names()}
        )

    def _scales(self) -> Floats:
        """Return the factor that normalises each entry's vector, or that makes a wordless one zero.

        This also caches two flags for shortcuts: "is_whole_model" if the entries are exactly the
        model's rows, and "is_unit" if no vector needs scaling.
        """
        if "scales" not in self.cache:
            scales, rows = np.ones(len(self), np.float32), self.rows[~self.is_own]
            scales[~self.is_own] = 1 / self.store.lengths()[rows]
            wordless = np.flatnonzero(~self.is_own)[self.store.is_wordless[rows]]
            scales[wordless] = zero_rows(self.store.vectors[self.rows[wordless]])
            is_whole_model = not len(self.own) and np.array_equal(rows, np.arange(len(self.store)))
            is_unit = np.abs(scales - 1).max(initial=0) < 1e-4
            self.cache.update(scales=scales, is_whole_model=is_whole_model, is_unit=is_unit)
        return self.cache["scales"]  # type: ignore[no-any-return]

    def __getitem__(self, entries: Indices) -> Floats:
        """Return the normalised vectors of some entries."""
        rows, is_own = self.rows[entries], self.is_own[entries]
        if len(self.own):
            vectors = np.empty((len(rows), self.own.vector_size), np.float32)
            vectors[is_own] = self.own.vectors[rows[is_own]]
            vectors[~is_own] = self.store.vectors[rows[~is_own]]
        else:
            vectors = np.asarray(self.store.vectors).take(rows, axis=0)
        scales = self._scales()
        return vectors if self.cache["is_unit"] else vectors * scales[entries, None]

    def cosines(self, queries: Floats) -> Floats:
        """Return the cosine similarity between each query vector (row) and each entry (column)."""
        scales, vectors = self._scales(), np.asarray(self.store.vectors)
        if self.cache["is_whole_model"]:
            products: Floats = queries @ vectors.T
        else:
            products = np.empty((len(queries), len(self)), np.float32)
            rows = self.rows[~self.is_own]
            products[:, self.is_own] = queries @ self.own.vectors.T
            # Copying the indexed vectors pays off only if they are a small part of the model.
            is_few = 4 * len(rows) < len(vectors)
            products[:, ~self.is_own] = (
                queries @ vectors[rows].T if is_few else (queries @ vectors.T)[:, rows]
            )
        if not self.cache["is_unit"]:
            products *= scales
        return products

    # Adding

    def _match_untagged(self, matched: Matched) -> tuple[Indices, Mask]:
        """Match an untagged corpus with the model by its texts.

        Returns each text's row in the model, or -1 if it would be an own document, and a mask of
        the texts that are already in the index.
        """
        tags, stored = matched.corpus.tags, tagging.text_hashes(self.store)
        is_indexed = self._entry_of_row() >= 0
        # If several rows have the same text, prefer a row that is not yet in the index.
        rows = identity.match_hashes(stored, tags.hashes, ranks=is_indexed[:-1])
        is_repeat = _is_repeated(stored, matched)
        if not len(self) and not is_repeat.any() and 2 * np.count_nonzero(rows >= 0) <= len(rows):
            rows[:] = -1  # this is a different corpus that merely shares a few texts
        is_present = is_indexed[rows] & is_repeat
        rows[is_indexed[rows]] = -1
        if len(self.own):
            is_present |= _is_repeated(self.own.hashes, matched)
        return rows, is_present

    def _check_tags(
        self, matched: Matched, positions: Indices, tags: list[Hashable], skips_duplicates: bool
    ) -> Mask:
        """Raise an error if adding the documents at `positions` under `tags` would repeat a tag.

        With `skips_duplicates`, a document that the index has with the same tag and text is not an
        error. Returns a mask of those documents.
        """
        entries = np.array([self.entry_of(tag) if len(self) else -1 for tag in tags], np.int64)
        indexed_hashes = np.append(self.hashes, 0)[entries]
        new_hashes = matched.corpus.tags.hashes[matched.places[positions]]
        is_same_text = (indexed_hashes == 0) | (indexed_hashes == new_hashes)
        is_present: Mask = (entries >= 0) & is_same_text & skips_duplicates
        clashes = [tags[n] for n in np.flatnonzero((entries >= 0) & ~is_present)[:1]]
        clashes = clashes or [tag for tag, count in Counter(tags).most_common(1) if count > 1]
        if clashes:
            raise ValueError(
                f"the index would have the tag {clashes[0]!r} twice, so nothing was added. Give "
                "each document a tag of its own. To replace a document, remove it first."
            )
        return is_present

    def add_missing(self, model: JoSE, matched: Matched, texts: Texts) -> list[Hashable]:
        """Add the documents of `matched` that the model has and the index lacks.

        Returns their tags. Unlike ``add``, this skips the documents that are not in the model.
        """
        self.follow(model)
        tags, is_skipped = matched.corpus.tags, matched.rows < 0
        if tags.is_untagged and len(self.own):
            is_skipped |= _is_repeated(self.own.hashes, matched)
        in_model = np.flatnonzero(~is_skipped)
        if tags.is_untagged:
            clashing_rows = self.own.rows_of(self.store.tags_at(matched.rows[in_model]))
            if len(clashing_rows := clashing_rows[clashing_rows >= 0]):
                logger.warning(
                    "%i documents that only the index has get new numbers, because the model has "
                    "given their numbers to other documents",
                    len(clashing_rows),
                )
                self.own.renumber(clashing_rows, max(self.own.next_number, self.store.next_number))
        model_tags = self.store.tags_at(matched.rows[in_model])
        is_skipped[in_model] = self._check_tags(
            matched, in_model, model_tags, skips_duplicates=True
        )
        return self._append(model, matched, matched.rows, is_skipped, texts, keeps_previews=False)

    def add(
        self, model: JoSE, matched: Matched, texts: Texts, keeps_previews: bool = False
    ) -> list[Hashable]:
        """Add the documents of `matched`, and return the new entries' tags.

        Documents that are not in the model become own documents, with previews if `keeps_previews`.
        """
        self.follow(model)
        if matched.corpus.tags.is_untagged:
            rows, is_present = self._match_untagged(matched)
            if len(self.own):
                # The model may have given an own document's number to one of these documents.
                in_model = np.flatnonzero(rows >= 0)
                tags = self.store.tags_at(rows[in_model])
                self._check_tags(matched, in_model, tags, skips_duplicates=False)
        else:
            rows, tags = matched.rows, matched.corpus.tags.at(matched.places)
            is_present = self._check_tags(
                matched, np.arange(len(rows)), tags, skips_duplicates=False
            )
            if matched.store.index_to_key is not self.store.index_to_key:
                # The model's rows have moved since the corpus was matched.
                serials = np.append(matched.store.serials, 0)[rows]
                rows = self.store.rows_of_serials(serials, np.zeros_like(serials))
        return self._append(model, matched, rows, is_present, texts, keeps_previews)

    def _append(
        self,
        model: JoSE,
        matched: Matched,
        rows: Indices,
        is_skipped: Mask,
        texts: Texts,
        keeps_previews: bool,
    ) -> list[Hashable]:
        """Add an entry for each document that is not skipped, and return the new entries' tags.

        `rows` gives each document's row in the model, or -1 if the model does not have it.
        """
        corpus, tags, store = matched.corpus, matched.corpus.tags, self.store
        is_new = ~is_skipped
        # Documents that were removed from the model must not return through the index. But an
        # untagged corpus that is unrelated to the model may contain a removed text by chance.
        absent = np.flatnonzero(is_new & (rows < 0))
        removed = absent[tagging.was_removed(store, tags, matched.places[absent])]
        is_related = not tags.is_untagged or (rows >= 0).any() or is_skipped.any()
        if len(removed) and (is_related or len(removed) == len(rows)):
            logger.warning("left out %i documents that were removed from the model", len(removed))
            is_new[removed] = False

        new, new_own = np.flatnonzero(is_new), np.flatnonzero(is_new & (rows < 0))
        first_entry, rows = len(self), rows.copy()
        counter = WordCounter(corpus.words, model.embedding.tokenizer)
        self.keywords.add(counter.count(corpus.texts_of(new), texts(new)))
        is_separate_corpus = not first_entry and len(new_own) == len(rows)
        rows[new_own] = self._add_own(model, matched, new_own, is_separate_corpus)
        if keeps_previews:
            own_serials = self.own.serials[rows[new_own]].tolist()
            self.previews.update(zip(own_serials, map(preview_of, texts(new_own))))

        is_own = np.isin(new, new_own)
        serials, hashes = np.empty((2, len(new)), np.int64)
        for is_in_source, source in ((is_own, self.own.snapshot()), (~is_own, store)):
            source_rows = rows[new[is_in_source]]
            serials[is_in_source] = source.serials[source_rows]
            # A tag that several documents share has no single text, so its hash is 0.
            hashes[is_in_source] = source.hashes[source_rows] * (
                source.doc_counts[source_rows] <= 1
            )
        self.extend(serials, hashes, is_own, rows[new])
        columns = {name: [values[n] for n in new] for name, values in tags.columns.items()}
        self.set_columns(first_entry, columns)
        return list(map(self.tag, range(first_entry, len(self))))

    def _add_own(
        self, model: JoSE, matched: Matched, positions: Indices, is_separate_corpus: bool
    ) -> Indices:
        """Infer and store the corpus's documents at `positions`, and return their rows in `own`.

        Untagged documents are numbered after the model's, or from 0 if `is_separate_corpus`.
        """
        tags, places = matched.corpus.tags, matched.places[positions]
        if not len(positions):
            return positions
        first_number = max(
            self.own.next_number, 0 if is_separate_corpus else self.store.next_number
        )
        keys = (
            range(first_number, first_number + len(positions))
            if tags.is_untagged
            else tags.at(places)
        )
        vectors = Inferrer(model).infer_loaded(matched.corpus, positions)
        new = NewRows.from_vectors(vectors)._replace(hashes=tags.hashes[places])
        return self.own.insert(keys, new, are_ids=True)

    def extend(self, serials: Indices, hashes: Hashes, is_own: Mask, rows: Indices) -> None:
        """Append entries, without kept values. The caller adds their word counts to `keywords`."""
        self.serials, self.hashes = np.append(self.serials, serials), np.append(self.hashes, hashes)
        self.is_own, self.rows = np.append(self.is_own, is_own), np.append(self.rows, rows)
        blank = np.full(len(rows), None)
        self.columns = {name: np.append(values, blank) for name, values in self.columns.items()}
        self.cache = {}

    def set_columns(self, first_entry: int, columns: Mapping[str, Any]) -> None:
        """Set the kept values of the entries from `first_entry` on.

        A value that equals the model's value is not stored.
        """
        in_model = np.flatnonzero(~self.is_own[first_entry:])
        for name, new_values in columns.items():
            values = np.fromiter(new_values, object, len(self) - first_entry)
            if name in self.store.kept_columns:
                model_values = self.store.column(name)[self.rows[first_entry:][in_model]]
                values[in_model[values[in_model] == model_values]] = None
            if name not in self.store.kept_columns or any(value is not None for value in values):
                self.columns.setdefault(name, np.full(len(self), None))[first_entry:] = values
        self.cache = {}
