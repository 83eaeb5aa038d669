"""``TopicModel``, the public interface to topics.

The class checks arguments, and keeps the fitted ``State``. A fit or an edit works on a copy of the
state, which replaces the original only on success. The algorithms are in other modules: see
``fitting`` for a first fit, ``refitting`` for a later fit, and ``editing`` for merges and splits.
"""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, cast

import numpy as np

from gensim_jose.core import arguments, extras
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.plugin.interface import JoSE, match
from gensim_jose.plugin.texts.info import get_collection_info
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import Location, TransportParams
from gensim_jose.topics import display, editing, examples, fitting, predicting, refitting, stored
from gensim_jose.topics.display import DateOptions
from gensim_jose.topics.members import DocumentSnapshot
from gensim_jose.topics.state import FORMAT_VERSION, State, as_plain, from_plain
from gensim_jose.topics.topic import Topic

with extras.needs("sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError

logger = logging.getLogger(__name__)


class CollectionLike(Protocol):
    """The part of ``Collection`` that is used here. Importing that class would be circular."""

    @property
    def model(self) -> JoSE: ...


def _model_of(source: JoSE | CollectionLike) -> JoSE:
    return cast("JoSE", getattr(source, "model", source))


def _warn_about_wordless(documents: DocumentSnapshot, state: State) -> None:
    """Warn about the documents that got no topic because they have no known word."""
    # A document that lost its words in a retraining keeps the topic that it had.
    is_wordless = documents.store.is_document & documents.store.is_wordless
    if n_wordless := np.count_nonzero(is_wordless & (state.topic_numbers() < 0)):
        logger.warning("%i documents have no known word, and belong to no topic", n_wordless)


def _record_new_and_ended(state: State, earlier: State) -> None:
    """Record which topics a refit has added and dropped, and warn if it dropped a named one."""
    state.new = sorted(state.topics.keys() - earlier.topics.keys())
    state.ended = sorted(earlier.topics.keys() - state.topics.keys())
    ended_topics = [earlier.topics[number] for number in state.ended]
    if titles := [topic.title for topic in ended_topics if topic.name]:
        logger.warning("these named topics have ended: %s", ", ".join(titles))


def _list_moves(
    documents: DocumentSnapshot, numbers_before: Indices, state: State
) -> list[tuple[Hashable, int, int]]:
    """Return the tag, the earlier topic and the current topic of each document that has moved."""
    numbers = state.topic_numbers()
    rows = np.flatnonzero(numbers != numbers_before)
    tags = documents.store.tags_at(rows)
    return list(zip(tags, numbers_before[rows].tolist(), numbers[rows].tolist()))


class TopicModel(BaseEstimator):
    """Topics of a model's documents, which can be named, edited, saved and refitted.

    Parameters
    ----------
    n_topics : int or "auto"
        The number of topics that the first fit finds. A later fit keeps the existing topics, and
        adds a topic for each new subject. If you have changed `n_topics` since the last fit, the
        refit also merges or splits topics to reach that number.
    n_words : int
        The number of words to list for each topic.
    n_documents : int
        The number of typical documents to list for each topic.
    warm_start : bool
        If False, every fit starts from scratch, and numbers its topics from 0.
    random_state : int or None
        The seed for k-means and for sampling.

    Attributes
    ----------
    topics_ : list of Topic
        The topics, in the order of their numbers. The first fit numbers them from 0, the largest
        first.
    labels_ : numpy.ndarray
        The topic number for each row of ``model.dv``, or -1 for a row that is in no topic.
    confidences_ : numpy.ndarray
        The confidence in each of ``labels_``, from 0 to 1, or NaN where the neighbours did not
        vote.
    new_topics_ : list of int
        The numbers of the topics that the last fit added to the earlier topics.
    ended_topics_ : list of int
        The numbers of the earlier topics that the last fit did not keep.
    moved_ : list of (tag, int, int)
        The documents that the last fit moved, each with its earlier and its current topic. A new
        document is first given an existing topic, or -1, and is listed if it then moves.
        Documents that cannot be matched with earlier ones count as new. :meth:`save` does not store
        this list.

    Examples
    --------
    >>> topics = TopicModel().fit(model)  # doctest: +SKIP
    >>> topics.rename({0: "Space"}).save("topics.json")  # doctest: +SKIP
    """

    __module__ = "gensim_jose.topics"  # existing pickles refer to the class by this module

    state_: State | None = None
    _source: JoSE | CollectionLike | None = None  # the last argument of ``fit`` or ``assign``
    _documents: Iterable[Any] | None = None  # the last `documents` argument, kept for quotations
    _first_number = 0  # the command line numbers topics from 1
    moved_: Sequence[tuple[Hashable, int, int]] = ()

    def __init__(
        self,
        n_topics: int | Literal["auto"] = "auto",
        *,
        n_words: int = 10,
        n_documents: int = 5,
        warm_start: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.n_topics = n_topics
        self.n_words = n_words
        self.n_documents = n_documents
        self.warm_start = warm_start
        self.random_state = random_state

    @property
    def _model(self) -> JoSE | None:
        """The source's current model. A collection replaces its model after each change."""
        return None if self._source is None else _model_of(self._source)

    def __sklearn_is_fitted__(self) -> bool:
        return self.state_ is not None

    def __getstate__(self) -> dict[str, Any]:
        """Return the parameters and the state as plain data. The model is not pickled."""
        state = self.state_ and as_plain(self.state_)
        return {"params": self.get_params(), "version": FORMAT_VERSION, "state": state}

    def __setstate__(self, content: dict[str, Any]) -> None:
        self.__dict__.update(content["params"])
        self.state_ = content["state"] and from_plain(content["state"])

    def _fitted_state(self) -> State:
        """Return the state as it is, or raise ``NotFittedError``."""
        if self.state_ is None:
            raise NotFittedError("there are no topics yet; call fit(model), or TopicModel.load")
        return self.state_

    def _current_state(self) -> State:
        """Return the state, after updating it if the model's documents or space have changed."""
        state, model = self._fitted_state(), self._model
        if model is None:
            return state
        is_retrained = not state.is_in_space_of(model) and state.belongs_to(model)
        if is_retrained or not np.array_equal(state.serials, model.dv.snapshot().serials):
            self.state_ = state = self._synced_editor().state
        elif not state.belongs_to(model):
            logger.warning("the model has been trained since these topics were fitted; fit again")
        return state

    @property
    def topics_(self) -> list[Topic]:
        return list(self._current_state().topics.values())

    @property
    def labels_(self) -> Indices:
        return self._current_state().topic_numbers()

    @property
    def confidences_(self) -> Floats:
        return self._current_state().confidences.copy()

    @property
    def new_topics_(self) -> list[int]:
        return list(self._fitted_state().new)

    @property
    def ended_topics_(self) -> list[int]:
        return list(self._fitted_state().ended)

    def __getitem__(self, number: int) -> Topic:
        """Return the topic that has this number."""
        has_own_model = self._model is not None and self._fitted_state().belongs_to(self._model)
        topics = (self._current_state() if has_own_model else self._fitted_state()).topics
        if number not in topics:
            raise KeyError(f"there is no topic {number!r}; the numbers are {list(topics)}")
        return topics[number]

    __iter__ = None  # otherwise Python would iterate by calling __getitem__ with 0, 1, 2...

    def _make_editor(
        self, state: State, model: JoSE, documents: Iterable[Any] | None
    ) -> editing.Editor:
        return editing.Editor(
            state,
            model,
            DocumentSnapshot.of(model),
            None if documents is None else match(model, documents),
            arguments.integer("n_words", self.n_words, 0),
            arguments.integer("n_documents", self.n_documents, 0),
            np.random.default_rng(self.random_state),
        )

    def _check_model(self, model: JoSE) -> None:
        if not isinstance(model, JoSE):
            raise TypeError(f"expected the topics' JoSE model, not a {type(model).__name__}")
        self._fitted_state().check_model(model)

    def _checked_model(self) -> JoSE:
        """Return the topics' model. Raise an error if there is none, or if it no longer matches."""
        if (model := self._model) is None:
            raise ValueError("this operation needs the model; call assign(model) first")
        self._check_model(model)
        return model

    def _synced_editor(self, documents: Iterable[Any] | None = None) -> editing.Editor:
        """Return an editor for a copy of the state, with the model's current documents placed."""
        editor = self._make_editor(self._fitted_state().copy(), self._checked_model(), documents)
        editor.sync_and_describe()
        return editor

    # Fitting and placing

    def fit(
        self,
        model: JoSE | CollectionLike,
        documents: Iterable[Any] | None = None,
        *,
        examples: Mapping[Any, Any] | None = None,
        allow_none: bool | None = None,
    ) -> TopicModel:
        """Find topics among a model's documents, or bring the existing topics up to date.

        The first fit clusters the documents. A later fit is a *refit*: it places the new documents
        in the existing topics, and adds a topic for each new subject, which is a group of similar
        new documents that no earlier documents resemble. New subjects are found only if the model
        still has the earlier documents to compare with.

        Documents that were present when the topics were first made stay in their topics, even after
        a retraining. Documents that were added since then may move, but only into a topic that this
        refit creates. However, any document may move if you give `examples`, change ``n_topics``,
        or pass a different model whose documents cannot be matched with the earlier ones.

        If the fit fails, the topics are unchanged.

        Parameters
        ----------
        model : JoSE or Collection
            The model whose document vectors are clustered.
        documents : iterable or TableCorpus, optional
            The model's documents, so that each topic's words come from its own texts. A
            collection's stored texts are used by default.
        examples : dict or pandas.Series, optional
            A mapping from document tags to topic names, with about ten for each name. The topics
            are then those names, and ``n_topics`` is ignored. The examples are added to those of
            earlier fits. The name None withdraws an earlier example.
        allow_none : bool, optional
            With `examples`, whether documents that resemble no example become outliers. The default
            is the value from the last fit, or False.

        Returns
        -------
        TopicModel
            This object.
        """
        n_topics: int | str = self.n_topics
        if n_topics != "auto":
            n_topics = arguments.integer("n_topics, unless it is 'auto',", n_topics, 1)
        if allow_none is not None and arguments.flag("allow_none", allow_none) and examples is None:
            raise ValueError(
                "allow_none=True needs examples=, because it leaves out the documents that "
                "resemble no example"
            )
        source, model = model, _model_of(model)
        snapshot = DocumentSnapshot.of(model)
        earlier = self.state_ if self.warm_start else None
        if not len(snapshot.rows):
            raise ValueError(
                "cannot find any topics in 0 documents; train a model with document vectors"
            )

        state = earlier.copy() if earlier else State([], model.space, self._first_number, n_topics)
        editor = self._make_editor(state, model, documents)
        if earlier:
            refitting.carry_over(editor)
        has_topics = bool(state.roots)  # False in a first fit, or if no topic was carried over
        numbers_before = state.topic_numbers() if has_topics else None
        if examples is not None:
            allows_none = state.allows_none if allow_none is None else bool(allow_none)
            fitting.fit_by_examples(editor, examples, allows_none)
        elif has_topics:
            refitting.update_topics(editor, n_topics)
        else:
            fitting.fit_by_clustering(editor, n_topics)

        _warn_about_wordless(snapshot, state)
        state.last_n_topics = n_topics
        state.collection_id = info.id if (info := get_collection_info(model)) else None
        if earlier:
            _record_new_and_ended(state, earlier)
        self._set_state(state, source, documents)
        self.moved_ = [] if numbers_before is None else _list_moves(snapshot, numbers_before, state)
        return self

    def _set_state(
        self, state: State, source: JoSE | CollectionLike, documents: Iterable[Any] | None
    ) -> None:
        """Keep the result of ``fit`` or ``assign``, with the model and documents it came from."""
        if documents is not None or source is not self._source:
            # An iterator cannot be read a second time.
            self._documents = None if isinstance(documents, Iterator) else documents
        self.state_, self._source = state, source

    def assign(
        self, model: JoSE | CollectionLike, documents: Iterable[Any] | None = None
    ) -> TopicModel:
        """Place a model's new documents in the existing topics, without looking for new subjects.

        This brings ``labels_`` and ``topics_`` up to date, and connects loaded topics to their
        model.

        Parameters
        ----------
        model : JoSE or Collection
            The model that the topics were fitted to. It may have gained or lost documents, and a
            collection may have been retrained. Any other model raises ``ValueError``.
        documents : iterable or TableCorpus, optional
            As for :meth:`fit`. If they are given, or if ``n_words`` has changed, the topics' words
            are chosen again.

        Returns
        -------
        TopicModel
            This object.
        """
        source, model = model, _model_of(model)
        self._check_model(model)
        editor = self._make_editor(self._fitted_state().copy(), model, documents)
        editor.sync_and_describe()
        self._set_state(editor.state, source, documents)
        return self

    def predict(
        self,
        vectors: Any,
        *,
        min_fit: float | None = None,
        return_fit: bool = False,
        return_confidence: bool = False,
    ) -> Any:
        """Return the topic of each text or vector, or -1 for an outlier.

        A document that has already been placed keeps its topic. Any other document gets the
        commonest topic among its nearest neighbours.

        Parameters
        ----------
        vectors : texts, or array-like of shape (n, vector_size)
            Strings, lists of tokens or a ``TableCorpus``, all of which need the topics' model; or
            vectors from ``model.infer_vectors``. Outliers are detected much more reliably in texts
            than in vectors.
        min_fit : float, optional
            The minimum cosine similarity to a topic's centroid. It replaces the default test for
            outliers, which rejects about one in twenty texts on known subjects. -1 accepts
            everything except zero vectors.
        return_fit : bool
            Whether to return each document's cosine similarity to its centroid too.
        return_confidence : bool
            Whether to return the confidence in each label too, from 0 to 1.

        Returns
        -------
        labels : numpy.ndarray
            The topic numbers.
        fits : numpy.ndarray
            Only if `return_fit` is True.
        confidences : numpy.ndarray
            Only if `return_confidence` is True.
        """
        state, model = self._fitted_state(), self._model
        if model is not None and state.belongs_to(model):
            state = self._current_state()
        if min_fit is not None:
            min_fit = arguments.real("min_fit", min_fit, -1, 1)
        if predicting.are_vectors(vectors):
            inputs = predicting.inputs_from_vectors(vectors, len(state.roots[0].centre))
        else:
            inputs = predicting.inputs_from_texts(vectors, self._checked_model())
        labels, fits, confidences, _ = predicting.predict(state, inputs, min_fit)
        extra_results = [fits] * return_fit + [confidences] * return_confidence
        return (labels, *extra_results) if extra_results else labels

    def to_label(self, count: int = 20) -> list[Hashable]:
        """Return the documents that would be the most useful to label as further examples.

        Parameters
        ----------
        count : int
            The maximum number of documents to return.

        Returns
        -------
        list
            The tags of documents that have a low confidence and differ from each other, the least
            confident first.
        """
        editor, count = self._synced_editor(), arguments.integer("count", count, 1)
        rows = examples.rows_to_label(editor.documents, editor.state, count)
        return editor.documents.store.tags_at(rows)

    # Editing

    def rename(self, names: Mapping[int, str | None]) -> TopicModel:
        """Give topics names.

        Parameters
        ----------
        names : dict
            The new name for each topic number. None removes a topic's name.

        Returns
        -------
        TopicModel
            This object.
        """
        if not all(name is None or isinstance(name, str) for name in names.values()):
            raise TypeError("give a dict from topic numbers to names, which must be strings")
        renamed = {
            number: replace(self[number], name=name or None) for number, name in names.items()
        }
        self.state_ = self._fitted_state().copy()
        self.state_.topics.update(renamed)
        return self

    def merge(self, numbers: Sequence[int]) -> TopicModel:
        """Merge several topics into one.

        Parameters
        ----------
        numbers : list of int
            At least two topics. The merged topic gets the first of these numbers, and the name of
            the first topic that has a name.

        Returns
        -------
        TopicModel
            This object.
        """
        parts = [self[number] for number in dict.fromkeys(numbers)]
        if len(parts) < 2:
            raise ValueError("give at least two topics to merge")
        name = next((part.name for part in parts if part.name), None)
        self.state_ = self._fitted_state().copy()
        editing.merge(self.state_, [part.number for part in parts], name)
        return self

    def split(
        self, number: int, n_parts: int = 2, documents: Iterable[Any] | None = None
    ) -> list[int]:
        """Split a topic into parts. No other topic gains or loses a document.

        Parameters
        ----------
        number : int
            The topic to split.
        n_parts : int
            The number of parts, at least 2.
        documents : iterable or TableCorpus, optional
            As for :meth:`fit`.

        Returns
        -------
        list of int
            The new topic numbers of the parts, the largest part first.
        """
        number, count = self[number].number, arguments.integer("n_parts", n_parts, 2)
        editor = self._synced_editor(documents)
        numbers = editor.split(number, count)
        self.state_ = editor.state
        return numbers

    def resized(self, n_topics: int, documents: Iterable[Any] | None = None) -> TopicModel:
        """Return a copy with fewer or more topics, made by merging or splitting these topics.

        Parameters
        ----------
        n_topics : int
            The number of topics in the copy.
        documents : iterable or TableCorpus, optional
            As for :meth:`fit`.

        Returns
        -------
        TopicModel
            The copy. This object is unchanged.
        """
        count, result = arguments.integer("n_topics", n_topics, 1), TopicModel(**self.get_params())
        result.state_, result._source = self._fitted_state().copy(), self._source
        result._documents = self._documents
        if count > len(result.state_.topics):
            editor = self._synced_editor(documents)
            editor.split_up_to(count)
            result.state_ = editor.state
        editing.merge_down_to(result.state_, count)
        result.n_topics = result.state_.last_n_topics = count
        return result

    # Tables, pages and reports

    def _repr_html_(self) -> str | None:
        if self.state_ is None:
            return None
        is_stale = self._model is not None and not self.state_.belongs_to(self._model)
        return display.summary_html(self.state_ if is_stale else self._current_state(), is_stale)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        summary = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": summary} if summary else {})

    def to_frame(self) -> Any:
        """Return a table of the model's documents and their topics. Needs the extra ``plot``.

        Returns
        -------
        pandas.DataFrame
            Indexed by tag. The columns are ``topic`` (-1 for no topic), ``topic_name``,
            ``topic_confidence``, ``topic_fit`` (the cosine similarity to the centroid),
            ``topic_second`` and ``topic_second_name`` (for a document that clearly has two topics),
            and the kept columns. Kept columns of dates are parsed.
        """
        editor = self._synced_editor()
        return display.documents_frame(editor.state, editor.documents.store)

    def to_html(
        self,
        path: Location | None = None,
        documents: Iterable[Any] | None = None,
        *,
        title: str | None = None,
        date_column: str | None = None,
        period: str | None = None,
        date_format: str | None = None,
    ) -> str | None:
        """Make an interactive page for exploring the topics. Needs the extra ``plot``.

        Anyone who gets the page gets the kept columns and the start of every text.

        Parameters
        ----------
        path : str or os.PathLike, optional
            Where to write the page.
        documents : iterable or TableCorpus, optional
            The documents whose texts to show. The default is the documents that were last given to
            :meth:`fit` or :meth:`assign`, or else the previews of the stored texts.
        title : str, optional
            The page's heading.
        date_column : str, optional
            The kept column for the chart of topics over time. The default is the first kept column
            that looks like dates.
        period, date_format : str, optional
            As for :meth:`counts`.

        Returns
        -------
        str or None
            The page's HTML, if no `path` is given.
        """
        from gensim_jose.topics.page import page

        if path is not None:
            kinds.refuse_other_kind(path, None)
        documents = self._documents if documents is None else documents
        markup = page.render(
            self._synced_editor(), documents, title, DateOptions(date_column, period, date_format)
        )
        if path is None:
            return markup
        with files.writing(path) as stream:
            stream.write(markup.encode())
        return None

    def counts(
        self, by: str | Sequence[str], period: str | None = None, date_format: str | None = None
    ) -> Any:
        """Count the model's documents by topic and by kept columns. Needs the extra ``plot``.

        Parameters
        ----------
        by : str or list of str
            The kept columns to count by.
        period : {"day", "week", "month", "quarter", "year"}, optional
            Group a column of dates into periods of this length. Periods without documents are
            included.
        date_format : str, optional
            A pattern for ``strptime``, or "unix" or "excel" for numbers. It is needed if the dates
            are ambiguous, as 01/02/2024 is.

        Returns
        -------
        pandas.DataFrame
            A row for each value, and a column for each topic, headed by the topic's title.
        """
        from gensim_jose.topics import counting

        editor = self._synced_editor()
        store, state = editor.documents.store, editor.state
        rows = np.flatnonzero(store.is_document)
        columns = {name: store.column(name)[rows] for name in arguments.as_item_list(by)}
        if not columns:
            raise ValueError("by is an empty list; name at least one kept column")
        topics = list(state.topics.values())
        return counting.counts_frame(
            columns, state.topic_numbers()[rows], topics, period, date_format
        )

    def report(
        self,
        by: str | None = None,
        mean: str | None = None,
        *,
        date_column: str | None = None,
        period: str = "month",
        date_format: str | None = None,
        path: Location | None = None,
    ) -> Any:
        """Return a summary table of the topics, for a presentation. Needs the extra ``plot``.

        Parameters
        ----------
        by : str, optional
            A kept column that divides the documents into segments, such as regions. The table gives
            each topic's share of each segment, and marks the shares that differ significantly from
            those of the other segments.
        mean : str, optional
            A kept column of numbers, to average within each topic.
        date_column : str, optional
            The kept column from which to compute each topic's change since the previous period. The
            default is the only kept column of dates, if there is one.
        period, date_format : str, optional
            As for :meth:`counts`.
        path : str or os.PathLike, optional
            Where to write the table too: as ``.xlsx``, as ``.csv``, or as ``.html`` with a chart.

        Returns
        -------
        pandas.DataFrame
            A row for each topic, the largest first, then a row for the outliers and a row for the
            empty texts. Shares are from 0 to 1.
        """
        from gensim_jose.topics.report import files as report_files
        from gensim_jose.topics.report import table

        if path is not None:
            report_files.check_path(path)
        date_options = DateOptions(date_column, period, date_format)
        report = table.make_report(self._synced_editor(), self._documents, by, mean, date_options)
        if path is not None:
            report_files.write(report, path)
        return report.frame

    # Storage

    def save(self, path: Location, *, transport_params: TransportParams = None) -> None:
        """Save the topics as JSON. An existing file is replaced atomically.

        The file contains no document's id, text or vector. If the topics belong to a collection,
        they are also recorded in its database, and from then on ``add`` stores the topic of each
        new document there.

        Parameters
        ----------
        path : str or os.PathLike
            A path or a URL.
        transport_params : dict, optional
            Passed to smart_open.
        """
        state, model = self._fitted_state(), self._model
        if model is not None and state.belongs_to(model):
            state = self._current_state()
        else:
            model = None
        state.revision = stored.write(path, self.get_params(), state, model, transport_params)

    @classmethod
    def load(
        cls,
        path: Location,
        model: JoSE | CollectionLike | None = None,
        *,
        transport_params: TransportParams = None,
    ) -> TopicModel:
        """Load saved topics. The file is plain data, so loading it cannot run code.

        Parameters
        ----------
        path : str or os.PathLike
            A path or a URL.
        model : JoSE or Collection, optional
            The topics' model, which is passed to :meth:`assign`. Until they have their model, the
            topics list no typical documents.
        transport_params : dict, optional
            Passed to smart_open.

        Returns
        -------
        TopicModel
        """
        parameters, state = stored.read(path, transport_params)
        topics = cls(**parameters)
        topics.state_ = state
        return topics if model is None else topics.assign(model)


def find_topics(
    model: JoSE,
    n_topics: int,
    *,
    n_words: int = 10,
    n_documents: int = 5,
    random_state: int | None = 0,
) -> list[Topic]:
    """Cluster a model's documents, and describe each cluster.

    This is a shortcut for ``TopicModel(...).fit(model).topics_``. Use :class:`TopicModel` to edit,
    save or refit the topics.

    Parameters
    ----------
    model : JoSE
        The model whose document vectors are clustered.
    n_topics : int
        The number of topics.
    n_words : int
        The number of words to list for each topic.
    n_documents : int
        The number of typical documents to list for each topic.
    random_state : int or None
        The seed for k-means and for sampling.

    Returns
    -------
    list of Topic
        The topics, the largest first. Documents with no known word belong to no topic. Neither do
        labels, such as ``"sport"`` in the tags ``[17, "sport"]``.
    """
    topic_model = TopicModel(
        n_topics, n_words=n_words, n_documents=n_documents, random_state=random_state
    )
    return topic_model.fit(model).topics_
