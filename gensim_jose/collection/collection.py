"""The public class ``Collection``. Its methods check arguments, and other modules do the work."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

import numpy as np

from gensim_jose.collection import (
    adding,
    converting,
    creating,
    indexing,
    listing,
    removing,
    training,
)
from gensim_jose.collection.change import Change, begin_change, check_target
from gensim_jose.collection.rows import make_reader
from gensim_jose.core import arguments
from gensim_jose.corpus.tokenizers import get_tokenizer
from gensim_jose.plugin.interface import NEEDS_TOKENIZER, JoSE, encode_stored_texts
from gensim_jose.plugin.interface import teacher as teaching
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level, get_collection_info
from gensim_jose.search import views
from gensim_jose.search.index import SearchIndex
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import (
    Location,
    TransportParams,
    display_name,
    is_same,
    regular_path,
)
from gensim_jose.topics import stored as topics


def _file_version(location: Location) -> object:
    """Return a value that changes when a local file is replaced, or None if there is none."""
    if (path := regular_path(location)) and path.exists():
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def _set_tokenizer(model: JoSE, name: str | None) -> None:
    """Give a tokenizer to a model that has none. Changing an existing tokenizer is an error."""
    if name is not None:
        get_tokenizer(name)  # This rejects an unknown name.
        if (current := model.embedding.tokenizer) not in (None, name):
            raise ValueError(
                f"the model already uses the tokenizer {current!r}; omit tokenizer={name!r}"
            )
        model.tokenizer = name


class Collection:
    """A model together with its documents' texts, stored as the files ``path`` and ``path.texts``.

    Make a collection with :meth:`create`, or open an existing one with :meth:`open`. Every method
    that changes it saves the change before it returns. For a local collection, each change is
    atomic, and a lock makes programs wait for each other's changes.

    A *table* is a ``TableCorpus``, a list of texts, or a data frame, path or URL that has a column
    ``text`` and optionally a column ``id``. Later data frames and files must use the same
    names for their text, id and kept columns as the first table.

    Parameters
    ----------
    path, mmap, progress, transport_params
        As for :meth:`open`. Unlike that method, the constructor reads no file.

    Attributes
    ----------
    path : str or os.PathLike
        The model's file.

    Examples
    --------
    >>> tickets = Collection.create("model", TableCorpus("june.csv", id="key"))  # doctest: +SKIP
    >>> tickets.add("july.csv")["added"]  # doctest: +SKIP
    >>> tickets.search("refund", topn=3)  # doctest: +SKIP
    """

    def __init__(
        self,
        path: Location,
        *,
        mmap: Literal["r"] | None = None,
        progress: bool | None = None,
        transport_params: TransportParams = None,
    ) -> None:
        self.path = regular_path(path) or path
        self._mmap, self._progress, self._params = mmap, progress, transport_params
        # The ``_file_version`` at the last load, and the model that was loaded.
        self._cached_model: tuple[object, JoSE] | None = None
        # The file or the language of the last search's index, and that index.
        self._cached_index: tuple[object, SearchIndex] | None = None
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"Collection({display_name(self.path)!r})"

    def __reduce__(self) -> tuple[type[Collection], tuple[Location]]:
        return type(self), (self.path,)

    @classmethod
    def open(
        cls,
        path: Location,
        *,
        mmap: Literal["r"] | None = None,
        progress: bool | None = None,
        transport_params: TransportParams = None,
    ) -> Collection:
        """Open a collection, or any saved model.

        Parameters
        ----------
        path : str or os.PathLike
            The model's path or URL.
        mmap : "r", optional
            Memory-map the model's arrays, as in ``JoSE.load``. On Windows, a model cannot be
            changed while it is mapped.
        progress : bool, optional
            Whether training shows a progress bar. By default it does on a terminal or in a
            notebook.
        transport_params : dict, optional
            Options for smart_open, such as credentials, if `path` is a URL.

        Returns
        -------
        Collection
        """
        collection = cls(path, mmap=mmap, progress=progress, transport_params=transport_params)
        _ = collection.model  # Load the model, so that a missing or damaged file fails here.
        return collection

    @classmethod
    def create(
        cls,
        path: Location,
        table: Any,
        *,
        keep_texts: bool | None = None,
        language: str | None = None,
        paper: bool = False,
        **settings: Any,
    ) -> Collection:
        """Train a model on a table, and save it with the texts.

        A model that is already at `path` is replaced. Documents that were removed from that model
        are left out of the new one.

        Parameters
        ----------
        path : str or os.PathLike
            A path or a URL for the model.
        table : TableCorpus, data frame, path or list of str
            The documents to train on.
        keep_texts : bool, optional
            True stores whole texts, and False stores none. By default, a choice that was made for
            the replaced model still applies. Otherwise a local collection stores whole texts, and
            one at a URL stores only the start of each.
        language : str, optional
            The language, such as ``"english"``, for stemming and stop words in :meth:`search`.
            By default, that of the replaced model, if any.
        paper : bool
            Whether to start from the settings of ``JoSE.paper``.
        **settings
            Arguments of :class:`JoSE`, such as ``teacher``.

        Returns
        -------
        Collection
        """
        model, callbacks = creating.make_untrained_model(paper, settings)
        params, progress = model.transport_params, model.progress
        keep_texts = None if keep_texts is None else arguments.flag("keep_texts", keep_texts)
        options = creating.Options(path, params, keep_texts, language)
        creating.create(
            model, make_reader(table, params, encoding=model.encoding), options, callbacks
        )
        return cls(path, progress=progress, transport_params=params)

    @property
    def model(self) -> JoSE:
        """The collection's current ``JoSE`` model.

        It is loaded again after each change, including another program's change to a local file,
        so do not keep a reference to it.
        """
        with self._lock:
            version = _file_version(self.path)
            if self._cached_model is None or self._cached_model[0] != version:
                self._cached_model = self._cached_index = None  # Free their memory first.
                model = JoSE.load(self.path, self._mmap, transport_params=self._params)
                self._cached_model = version, model
            return self._cached_model[1]

    def __len__(self) -> int:
        return int(np.count_nonzero(self.model.dv.snapshot().is_document))

    @contextlib.contextmanager
    def _begin_change(
        self, output: Location | None = None, index: Location | None = None
    ) -> Iterator[Change]:
        """Check the output, drop the cached model and index, and start a change."""
        if output is not None:
            check_target(output, self._params)
            if index and not is_same(output, self.path):
                raise ValueError(
                    "index= cannot be combined with output= because the index belongs to the "
                    "original model; omit one of them"
                )
        with self._lock:
            self._cached_model = self._cached_index = None
            with begin_change(self.path, output, self._params) as change:
                change.model.progress = self._progress
                yield change

    def add(
        self,
        table: Any,
        *,
        repeats: Literal["add", "skip"] | None = None,
        retrain: bool = True,
        keep_texts: bool | None = None,
        date_format: str | None = None,
        tokenizer: str | None = None,
        index: Location | None = None,
        output: Location | None = None,
    ) -> dict[str, Any]:
        """Add a table's new rows, learn their words, and save the collection.

        For rows that the collection already has, the kept columns (those stored besides the
        text and the id) are updated. Rows that you removed earlier are left out, unless the table
        has only such rows, in which case they are restored.

        Parameters
        ----------
        table : TableCorpus, data frame, path or list of str
            The rows to add. It may also contain rows that the collection already has.
        repeats : {"add", "skip"}, optional
            What to do with a row whose text and dates match a stored document, but whose id is
            different or missing. By default such rows are added. But if the table seems to overlap
            the collection, for example because many of its rows are such repeats, a ``ValueError``
            asks you to pass "add" or "skip".
            If a table has no ids, and either contains every stored document or contains nothing
            new, its matching rows are skipped whatever `repeats` says.
        retrain : bool
            Whether to :meth:`retrain` if the collection has doubled since its last full training.
            Retraining changes every vector.
        keep_texts : bool, optional
            True stores whole texts, also for rows that are already present, and becomes the
            collection's setting. False stores none of this table's texts. By default, the
            collection's setting applies.
        date_format : str, optional
            How to read the kept columns' dates, if they are ambiguous: a ``strptime`` pattern, or
            "unix" or "excel" for numbers.
        tokenizer : str, optional
            How to split the texts. It is needed only the first time that texts are added to a
            model that was trained on lists of tokens.
        index : str or os.PathLike, optional
            The path of a search index that should get the rows too. This is needed only for a
            standalone index, or an index of a subset.
        output : str or os.PathLike, optional
            Where to save the changed collection. If this is given, the original is not changed.

        Returns
        -------
        dict
            A summary, with these keys:

            - ``added``: the number of rows that were added.
            - ``skipped``: the number of rows that were already present, or were skipped as repeats.
            - ``updated``: the number of documents whose kept values changed.
            - ``repeats``: the number of suspected repeats, as defined under `repeats`,
              whether they were added or skipped.
            - ``left_out``: the number of rows that were not added because they had been removed.
            - ``restored``: the number of added rows that had been removed.
            - ``texts_supplied``: the number of known rows whose missing texts were stored.
            - ``retrained``: whether the model was retrained.
            - ``documents``: the number of documents in the collection afterwards.
            - ``new_words``: the words that joined the vocabulary.
            - ``rising_words``: known words that are unusually common in the added rows. Each is a
              dict of ``word``, the number of ``documents`` with it, and the ``expected`` number.
            - ``new_subjects``: groups of similar documents that no earlier ones resemble. Each is
              a dict of ``size``, ``words``, ``ids`` and a few example ``documents``.
        """
        options = adding.Options(
            repeats=None
            if repeats is None
            else arguments.choice("repeats", repeats, ("add", "skip")),
            retrain=arguments.flag("retrain", retrain),
            keep_texts=None if keep_texts is None else arguments.flag("keep_texts", keep_texts),
            date_format=date_format,
            index=index,
        )
        with self._begin_change(output, index) as change:
            _set_tokenizer(change.model, tokenizer)
            if change.model.embedding.tokenizer is None:
                raise ValueError(NEEDS_TOKENIZER)
            return adding.add(change, make_reader(table, self._params, change.model.dv), options)

    def remove(
        self,
        ids: Iterable[Any] | str | int,
        *,
        index: Location | None = None,
        output: Location | None = None,
    ) -> dict[str, Any]:
        """Remove documents with their texts and kept values, and subtract their words' counts.

        Parameters
        ----------
        ids : list, or one id
            The documents to remove. If any id is unknown, nothing is removed. An id that was
            already removed is accepted.
        index : str or os.PathLike, optional
            An index to remove the documents from as well. This is needed only for an index that
            has its own copy of their words, such as a standalone index.
        output : str or os.PathLike, optional
            Where to save the changed collection. If this is given, the original is not changed.

        Returns
        -------
        dict
            ``removed`` is the number of documents that were removed, and ``documents`` is the
            number that are left. ``remains`` is a list of messages about anything that could not
            be erased. They are also logged as warnings.
        """
        with self._begin_change(output, index) as change:
            return removing.remove(change, arguments.as_item_list(ids), index)

    def retrain(
        self, *, workers: int | None = None, teacher: Any = None, output: Location | None = None
    ) -> dict[str, Any]:
        """Train the model from scratch on the stored texts. Documents keep their ids and topics.

        Parameters
        ----------
        workers : int, optional
            The number of threads, by default the model's own setting. Unless the model was
            given a seed, it is limited to the number of usable cores.
        teacher : optional
            A teacher, as for :class:`JoSE`, or False to use none. An array's rows must be in the
            order of :meth:`to_frame`. By default, the model's current teacher is used.
        output : str or os.PathLike, optional
            Where to save the changed collection. If this is given, the original is not changed.

        Returns
        -------
        dict
            ``documents`` is the number of documents, and ``words`` is the vocabulary's size.
        """
        with self._begin_change(output) as change:
            model, store = change.model, change.model.dv.snapshot()
            obstacle = training.obstacle_to_retraining(model, change.text_levels() == Level.WHOLE)
            if teacher is not None:
                model.teacher = teaching.checked(teacher)
            elif not obstacle:
                obstacle = training.obstacle_to_teaching(model)
            if obstacle:
                raise ValueError(f"cannot retrain, because {obstacle}")
            converting.convert_old_files(change)
            assert change.database
            if workers is not None:
                model.workers = arguments.checked(workers=workers)["workers"]
            # Documents that have no topic yet get one before their vectors change.
            placements = topics.place_unplaced_documents(model, change.database)
            rows = np.flatnonzero(store.is_in_use)
            with encode_stored_texts(model, change.database, rows) as corpus:
                training.retrain(model, corpus, change.info.is_pretrained)

            def write(database: Database) -> None:
                topics.put_placements(database, placements)
                topics.put_placements(database, topics.place_unplaced_documents(model, database))

            change.commit(write)
        return {"documents": len(rows), "words": len(model.wv)}

    def write_index(
        self,
        path: Location,
        table: Any,
        *,
        language: str | None = None,
        standalone: bool = False,
        previews: bool = True,
        tokenizer: str | None = None,
    ) -> int:
        """Write an index of a table's documents, for :meth:`search` or ``SearchIndex.load``.

        An index is needed only to search part of the collection, or other documents with it. By
        default, it reads the words of the collection's documents from the database, so it stays
        valid when documents are removed or the model is retrained.

        Parameters
        ----------
        path : str or os.PathLike
            Where to write the index.
        table : TableCorpus, data frame, path or list of str
            The documents to index. The index stores the words of any that the collection lacks.
        language : str, optional
            The language, such as ``"english"``, for stemming and stop words. By default, it is the
            collection's.
        standalone : bool
            Whether to copy every document's words into the index, so that it needs no database.
        previews : bool
            Whether the index stores the start of each text that the collection lacks. It never
            does if the collection stores no texts.
        tokenizer : str, optional
            How to split the texts, for a model that was trained on lists of tokens.

        Returns
        -------
        int
            The number of documents in the index.
        """
        files.check_writable(path)
        kinds.refuse_other_kind(path, kinds.INDEX)
        with self._begin_change() as change:
            _set_tokenizer(change.model, tokenizer)
            reader = make_reader(table, self._params, change.model.dv)
            language = language or change.info.language
            return indexing.write_index(change, reader, path, language, standalone, previews)

    def search(
        self,
        query: str,
        topn: int = 10,
        *,
        where: Mapping[str, Any] | None = None,
        language: str | None = None,
        index: Location | None = None,
    ) -> list[dict[str, Any]]:
        """Find documents by their meaning and their keywords together.

        Parameters
        ----------
        query : str
            The text to search for. Documents that contain its words together and in order come
            first. If part of it is in quotation marks, only documents with that phrase are found.
        topn : int
            The maximum number of results.
        where : dict, optional
            Filters on kept columns. It maps a column's name to the required value, to a list of
            allowed values, or to a function that returns True for an allowed value.
        language : str, optional
            The language for stemming and stop words, by default the collection's.
        index : str or os.PathLike, optional
            An index to search instead of the whole collection. It has its own language, so it
            cannot be combined with `language`.

        Returns
        -------
        list of dict
            The results, best first. Each has ``id``, ``score``, ``preview`` (the start of the
            text), ``snippet`` (the passage that matches best), ``matches`` (the start and the end
            of each match in the snippet) and, if any columns are kept, ``columns``.
        """
        if not isinstance(query, str):
            raise TypeError(f"the query must be a string, not a {type(query).__name__}")
        if index and language:
            raise ValueError("an index has its own language; omit language=")
        with self._lock:
            model = self.model
            if not index and self._cached_index is None and not model.dv.is_document.any():
                return []
            search_index = self._search_index(model, index, language)
            return search_index.hits_in_collection(query, arguments.integer("topn", topn, 0), where)

    def _search_index(
        self, model: JoSE, file: Location | None, language: str | None
    ) -> SearchIndex:
        """Return the index in `file`, or else one of all documents. The last one is cached."""
        language = language or (info.language if (info := get_collection_info(model)) else None)
        source = (file, _file_version(file)) if file else language
        if self._cached_index is None or self._cached_index[0] != source:
            if file:
                index = SearchIndex.load(file, model, transport_params=self._params)
                indexing.warn_if_incomplete(index, model)
            else:
                index = SearchIndex.from_entries(model, views.make_full_view(model, language))
            self._cached_index = source, index
        return self._cached_index[1]

    def to_frame(self) -> Any:
        """Return the documents as a data frame. This needs pandas.

        Returns
        -------
        pandas.DataFrame
            A row for each document, indexed by id, with ``text`` and the kept columns. Columns of
            dates have a date type. ``text`` is missing where the whole text is not stored.
        """
        return listing.to_frame(self.model)
