"""The class ``Collection``."""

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
from gensim_jose.collection.change import Change, changing, check_target
from gensim_jose.collection.rows import table_of
from gensim_jose.core import arguments
from gensim_jose.corpus.tokenizers import tokenizer_named
from gensim_jose.plugin.interface import NEEDS_TOKENIZER, JoSE, encode_stored_texts
from gensim_jose.plugin.interface import teacher as teaching
from gensim_jose.plugin.texts.database import Database
from gensim_jose.plugin.texts.info import Level, info_of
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


def _stamp(location: Location) -> object:
    """Return something that changes when a local file is replaced."""
    if (path := regular_path(location)) and path.exists():
        status = path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size
    return None


def _choose_tokenizer(model: JoSE, given: str | None) -> None:
    if given is not None:
        tokenizer_named(given)
        if (known := model.embedding.tokenizer) not in (None, given):
            raise ValueError(f"the model splits text with {known!r}; leave out tokenizer={given!r}")
        model.tokenizer = given


class Collection:
    """A model with its documents' texts, kept as the files ``path`` and ``path.texts``.

    Make one with :meth:`create`, or :meth:`open` one. Each change is saved when its method
    returns, whole or not at all. Programs that change one local collection take turns.

    A *table* is a ``TableCorpus``; a data frame, path or URL with the columns ``text`` and perhaps
    ``id``; or a list of texts. Later frames and files are read as the first table was.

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
        """As :meth:`open`, but no file is read until it is needed."""
        self.path = regular_path(path) or path
        self._mmap, self._progress, self._params = mmap, progress, transport_params
        self._loaded: tuple[object, JoSE] | None = None
        self._index: tuple[JoSE, str | None, SearchIndex] | None = None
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
            As for ``JoSE.load``. Windows cannot replace a model while it is mapped.
        progress : bool, optional
            Whether training shows a progress bar; by default, on a terminal or in a notebook.
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        Collection
        """
        collection = cls(path, mmap=mmap, progress=progress, transport_params=transport_params)
        _ = collection.model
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

        An earlier model at `path` is replaced. Documents that were removed from it stay out.

        Parameters
        ----------
        path : str or os.PathLike
            A path or a URL for the model.
        table : TableCorpus, data frame, path or list of str
        keep_texts : bool, optional
            Whether to store whole texts, or none. By default as was chosen for an earlier model;
            else whole texts, or at a URL only the start of each.
        language : str, optional
            For the stems and stop words of :meth:`search`, such as ``"english"``.
        paper : bool
            Whether to start from the settings of ``JoSE.paper``.
        **settings
            Arguments of :class:`JoSE`, such as ``teacher``.

        Returns
        -------
        Collection
        """
        model, callbacks = creating.untrained_model(paper, settings)
        params, progress = model.transport_params, model.progress
        keep_texts = None if keep_texts is None else arguments.flag("keep_texts", keep_texts)
        choices = creating.Choices(path, params, keep_texts, language)
        creating.create(model, table_of(table, params, encoding=model.encoding), choices, callbacks)
        return cls(path, progress=progress, transport_params=params)

    @property
    def model(self) -> JoSE:
        """The model as it is saved now. Each change gives a new object."""
        with self._lock:
            stamp = _stamp(self.path)
            if self._loaded is None or self._loaded[0] != stamp:
                self._loaded = self._index = None
                self._loaded = (
                    stamp,
                    JoSE.load(self.path, self._mmap, transport_params=self._params),
                )
            return self._loaded[1]

    def __len__(self) -> int:
        return int(np.count_nonzero(self.model.dv.snapshot().is_text))

    @contextlib.contextmanager
    def _changing(
        self, output: Location | None = None, index: Location | None = None
    ) -> Iterator[Change]:
        if output is not None:
            check_target(output, self._params)
            if index and not is_same(output, self.path):
                raise ValueError(
                    "index= changes the index of this model, so it cannot go with output="
                )
        with self._lock:
            self._loaded = self._index = None
            with changing(self.path, output, self._params) as change:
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
        """Add a table's new rows, learn their words, and update the kept columns of known rows.

        Parameters
        ----------
        table : TableCorpus, data frame, path or list of str
        repeats : {"add", "skip"}, optional
            What to do with rows that have a stored document's text and dates, but not its id.
            By default they are added, unless the table seems to overlap the collection, which
            is an error.
        retrain : bool
            Whether to :meth:`retrain` once the collection has doubled since its last training.
            That changes every vector.
        keep_texts : bool, optional
            True stores whole texts from now on, those of known rows included. False stores none
            of this table's. By default, as the collection was made.
        date_format : str, optional
            A pattern for ``strptime``, "unix" or "excel", for dates that are ambiguous.
        tokenizer : str, optional
            Needed once, for a model that was trained on lists of tokens.
        index : str or os.PathLike, optional
            A standalone index, or one of a subset, that takes in the rows too.
        output : str or os.PathLike, optional
            Write the result there, and leave this collection as it is.

        Returns
        -------
        dict
            The counts ``added``, ``skipped``, ``updated``, ``repeats``, ``left_out`` (as removed),
            ``restored``, ``texts_supplied`` and ``documents``; ``retrained``; and the lists
            ``new_words``, ``rising_words`` and ``new_subjects``.
        """
        options = adding.Options(
            repeats and arguments.choice("repeats", repeats, ("add", "skip")),
            arguments.flag("retrain", retrain),
            None if keep_texts is None else arguments.flag("keep_texts", keep_texts),
            date_format,
            index,
        )
        with self._changing(output, index) as change:
            _choose_tokenizer(change.model, tokenizer)
            if change.model.embedding.tokenizer is None:
                raise ValueError(NEEDS_TOKENIZER)
            return adding.add(change, table_of(table, self._params, change.model.dv), options)

    def remove(
        self,
        ids: Iterable[Any] | str | int,
        *,
        index: Location | None = None,
        output: Location | None = None,
    ) -> dict[str, Any]:
        """Remove documents with their texts, kept values and words, or none if an id is unknown.

        Parameters
        ----------
        ids : list, or one id
            One that was removed before is no error.
        index : str or os.PathLike, optional
            An index that holds documents' words itself, to remove them from too.
        output : str or os.PathLike, optional
            Write the result there, and leave this collection as it is.

        Returns
        -------
        dict
            The counts ``removed`` and ``documents``, and ``remains``: a sentence on each thing
            that could not be removed. Those are logged as warnings too.
        """
        with self._changing(output, index) as change:
            return removing.remove(change, arguments.one_or_many(ids), index)

    def retrain(
        self, *, workers: int | None = None, teacher: Any = None, output: Location | None = None
    ) -> dict[str, Any]:
        """Train the model afresh on the stored texts. Documents keep their ids and their topics.

        Parameters
        ----------
        workers : int, optional
            Threads; by default, as many as trained the model.
        teacher : optional
            As for :class:`JoSE`, or False for none. By default, the one that taught the model.
        output : str or os.PathLike, optional
            Write the result there, and leave this collection as it is.

        Returns
        -------
        dict
            The counts ``documents`` and ``words``.
        """
        with self._changing(output) as change:
            model, store = change.model, change.model.dv.snapshot()
            obstacle = training.obstacle_to_retraining(model, change.levels() == Level.WHOLE)
            if teacher is not None:
                model.teacher = None if teacher is False else teaching.checked(teacher)
            elif not obstacle:
                obstacle = training.obstacle_to_teaching(model)
            if obstacle:
                raise ValueError(f"cannot retrain, since {obstacle}")
            converting.convert(change)
            assert change.database
            if workers is not None:
                model.workers = arguments.checked(workers=workers)["workers"]
            placed = topics.place_new_documents(model, change.database)
            rows = np.flatnonzero(store.is_document)
            with encode_stored_texts(model, change.database, rows) as corpus:
                training.retrain(model, corpus, change.info.is_pretrained)

            def write(database: Database) -> None:
                topics.put_placements(database, placed)
                topics.put_placements(database, topics.place_new_documents(model, database))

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
        """Write an index of some documents, for ``SearchIndex.load`` or :meth:`search`.

        It reads the collection's own documents from the database, and so follows the collection.

        Parameters
        ----------
        path : str or os.PathLike
        table : TableCorpus, data frame, path or list of str
            The index itself holds the words of any documents that the collection lacks.
        language : str, optional
            For stems and stop words, such as ``"english"``.
        standalone : bool
            Whether to copy every document's words into the index, so that it needs no database.
        previews : bool
            Whether to keep the start of the texts that the collection lacks, if it keeps any text.
        tokenizer : str, optional
            For a model that was trained on lists of tokens.

        Returns
        -------
        int
            The number of documents in the index.
        """
        files.check_writable(path)
        kinds.refuse_other_kind(path, kinds.INDEX)
        with self._changing() as change:
            _choose_tokenizer(change.model, tokenizer)
            reader = table_of(table, self._params, change.model.dv)
            return indexing.write(change, reader, path, language, standalone, previews)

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
            Documents that have its words in order come first. A part in quotation marks must match.
        topn : int
        where : dict, optional
            From a kept column to the value that it must have, a list of such values, or a
            function that tells whether a value will do.
        language : str, optional
            For stems and stop words; by default, as the collection was made.
        index : str or os.PathLike, optional
            Search this index, in its own language, and not the whole collection.

        Returns
        -------
        list of dict
            The best first. Each has ``id``, ``score``, ``preview`` (the start of the text),
            ``snippet`` (the passage that matches best), ``matches`` (the start and the end of each
            match in the snippet) and, if any are kept, ``columns``.
        """
        if not isinstance(query, str):
            raise TypeError(f"a query is one string, not a {type(query).__name__}")
        if index and language:
            raise ValueError("an index has a language of its own; leave out language=")
        with self._lock:
            model = self.model
            if not index and self._index is None and not model.dv.is_text.any():
                return []
            found = (
                indexing.load(index, model, self._params)
                if index
                else self._own_index(model, language)
            )
            return found.hits_in_collection(query, arguments.integer("topn", topn, 0), where)

    def _own_index(self, model: JoSE, language: str | None) -> SearchIndex:
        language = language or (info.language if (info := info_of(model)) else None)
        if self._index is None or self._index[0] is not model or self._index[1] != language:
            self._index = (
                model,
                language,
                SearchIndex.of_entries(model, views.of_everything(model, language)),
            )
        return self._index[2]

    def to_frame(self) -> Any:
        """Return the documents. Needs pandas.

        Returns
        -------
        pandas.DataFrame
            Indexed by id, with ``text`` and the kept columns. Dates are dates.
        """
        return listing.frame(self.model)
