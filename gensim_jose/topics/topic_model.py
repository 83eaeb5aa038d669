"""The class ``TopicModel``."""

from __future__ import annotations

import logging
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, cast

import numpy as np

from gensim_jose.core import arguments, extras
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.plugin.interface import JoSE, match
from gensim_jose.plugin.texts.info import info_of
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import Location, TransportParams
from gensim_jose.topics import display, editing, examples, fitting, predicting, stored
from gensim_jose.topics.display import Dating
from gensim_jose.topics.members import Members
from gensim_jose.topics.state import FORMAT_VERSION, State, as_plain, from_plain
from gensim_jose.topics.topic import Topic

with extras.needs("sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.exceptions import NotFittedError

logger = logging.getLogger(__name__)


class HasModel(Protocol):
    """A ``Collection``."""

    @property
    def model(self) -> JoSE: ...


def _model_of(source: JoSE | HasModel) -> JoSE:
    return cast("JoSE", getattr(source, "model", source))


class TopicModel(BaseEstimator):
    """Topics that can be named, edited, stored, and carried over to more documents.

    Parameters
    ----------
    n_topics : int or "auto"
        How many the first fit finds. A later fit keeps them, and adds any that new documents
        form. If this has been changed meanwhile, it then merges or splits them to suit.
    n_words, n_documents : int
        How many of each to list for a topic.
    warm_start : bool
        If False, every fit starts afresh, and numbers its topics from 0.
    random_state : int or None

    Attributes
    ----------
    topics_ : list of Topic
        In the order of their numbers. The first fit numbers them from 0, the largest first.
    labels_ : numpy.ndarray
        The topic's number for each row of ``model.dv``, or -1 for none.
    confidences_ : numpy.ndarray
        From 0 to 1, how sure each of those is; NaN where no vote was taken.
    new_topics_, ended_topics_ : list of int
        The numbers that the last fit added to those before it, and those that it did not keep.
    moved_ : list of (tag, int, int)
        The documents that the last fit moved, with their earlier and present topics. This is not
        saved.

    Examples
    --------
    >>> topics = TopicModel().fit(model)  # doctest: +SKIP
    >>> topics.rename({0: "Space"}).save("topics.json")  # doctest: +SKIP
    """

    __module__ = "gensim_jose.topics"  # users' pickles name it there

    state_: State | None = None
    _source: JoSE | HasModel | None = None
    _documents: Iterable[Any] | None = None  # the last that were given, for the page's texts
    _first_number = 0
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
        """A collection has a new model after each change."""
        return None if self._source is None else _model_of(self._source)

    def __sklearn_is_fitted__(self) -> bool:
        return self.state_ is not None

    def __getstate__(self) -> dict[str, Any]:
        """Pickled as plain data, and without the model."""
        state = self.state_ and as_plain(self.state_)
        return {"params": self.get_params(), "version": FORMAT_VERSION, "state": state}

    def __setstate__(self, content: dict[str, Any]) -> None:
        self.__dict__.update(content["params"])
        self.state_ = content["state"] and from_plain(content["state"])

    def _fitted(self) -> State:
        if self.state_ is None:
            raise NotFittedError("there are no topics yet; call fit(model), or TopicModel.load")
        return self.state_

    def _current(self) -> State:
        """Return the state for the documents that the model has now, if it is at hand."""
        state, model = self._fitted(), self._model
        if model is None:
            return state
        is_retrained = not state.is_in_space_of(model) and state.belongs_to(model)
        if is_retrained or not np.array_equal(state.serials, model.dv.snapshot().serials):
            self.state_ = state = self._placed().state
        elif not state.belongs_to(model):
            logger.warning("the model has been trained since these topics were fitted; fit again")
        return state

    @property
    def topics_(self) -> list[Topic]:
        return list(self._current().topics.values())

    @property
    def labels_(self) -> Indices:
        return self._current().numbers()

    @property
    def confidences_(self) -> Floats:
        return self._current().confidences.copy()

    @property
    def new_topics_(self) -> list[int]:
        return list(self._fitted().new)

    @property
    def ended_topics_(self) -> list[int]:
        return list(self._fitted().ended)

    def __getitem__(self, number: int) -> Topic:
        """Return the topic that has this number."""
        is_current = self._model is not None and self._fitted().belongs_to(self._model)
        topics = (self._current() if is_current else self._fitted()).topics
        if number not in topics:
            raise KeyError(f"there is no topic {number!r}; the numbers are {list(topics)}")
        return topics[number]

    __iter__ = None  # or Python would count through __getitem__

    def _editor(self, state: State, model: JoSE, documents: Iterable[Any] | None) -> editing.Editor:
        return editing.Editor(
            state,
            model,
            Members.of(model),
            None if documents is None else match(model, documents),
            arguments.integer("n_words", self.n_words, 0),
            arguments.integer("n_documents", self.n_documents, 0),
            np.random.default_rng(self.random_state),
        )

    def _check_space(self, model: JoSE) -> None:
        if not isinstance(model, JoSE):
            raise TypeError(f"expected the topics' JoSE model, not a {type(model).__name__}")
        self._fitted().require(model)

    def _own_model(self) -> JoSE:
        if (model := self._model) is None:
            raise ValueError("this needs the model; call assign(model) first")
        self._check_space(model)
        return model

    def _placed(self, documents: Iterable[Any] | None = None) -> editing.Editor:
        """Return an editor on a copy of the state, with the model's present documents placed."""
        editor = self._editor(self._fitted().copied(), self._own_model(), documents)
        editor.assign()
        return editor

    # Fitting and placing

    def fit(
        self,
        model: JoSE | HasModel,
        documents: Iterable[Any] | None = None,
        *,
        examples: Mapping[Any, Any] | None = None,
        allow_none: bool | None = None,
    ) -> TopicModel:
        """Find topics among a model's documents, or bring the present ones up to date.

        A later fit places the new documents, and makes a topic of each new subject. Any other
        document keeps its topic, even if the model has been trained anew, unless you give
        `examples` or change ``n_topics``. If the fit fails, the topics are as they were.

        Parameters
        ----------
        model : JoSE or Collection
        documents : iterable or TableCorpus, optional
            The model's documents, in which a topic's words are counted. A collection has its own.
        examples : dict or pandas.Series, optional
            From some documents' tags to names; about ten for each name. The topics are then those
            names, whatever `n_topics` is. They join those of earlier fits; None takes one away.
        allow_none : bool, optional
            With `examples`, whether rows that are like none of them stay out of every topic. By
            default as in the last fit, and at first False.

        Returns
        -------
        TopicModel
        """
        wanted: int | str = self.n_topics
        if wanted != "auto":
            wanted = arguments.integer("n_topics, unless it is 'auto',", wanted, 1)
        if allow_none is not None and arguments.flag("allow_none", allow_none) and examples is None:
            raise ValueError("allow_none=True needs examples=, from which the other rows differ")
        source, model = model, _model_of(model)
        found = Members.of(model)
        if not len(found.rows) or (wanted != "auto" and int(wanted) > len(found.rows)):
            remedy = "ask for fewer" if len(found.rows) else "train a model with document vectors"
            count = "any" if wanted == "auto" else wanted
            raise ValueError(f"cannot find {count} topics in {len(found.rows)} documents; {remedy}")
        if wordless := np.count_nonzero(found.store.is_text) - len(found.rows):
            logger.warning("%i documents have no known word, and belong to no topic", wordless)
        earlier = self.state_ if self.warm_start else None
        state = earlier.copied() if earlier else State([], model.space, self._first_number, wanted)
        editor = self._editor(state, model, documents)
        if earlier:
            fitting.carry_over(editor)
        placed = state.numbers() if state.roots else None
        if examples is not None:
            fitting.by_examples(
                editor, examples, state.allows_none if allow_none is None else bool(allow_none)
            )
        elif state.roots:
            fitting.again(editor, wanted)
        else:
            fitting.by_clustering(editor, wanted)
        state.asked_for = wanted
        state.collection_id = info.id if (info := info_of(model)) else None
        before = earlier.topics.keys() if earlier else state.topics.keys()
        state.new, state.ended = (
            sorted(state.topics.keys() - before),
            sorted(before - state.topics.keys()),
        )
        if earlier and (
            named := [earlier.topics[n].title for n in state.ended if earlier.topics[n].name]
        ):
            logger.warning("these named topics have ended: %s", ", ".join(named))
        self._adopt(state, source, documents)
        now = state.numbers()
        rows = np.flatnonzero(now != (now if placed is None else placed))
        earlier_numbers = [] if placed is None else placed[rows].tolist()
        self.moved_ = list(zip(found.store.tags_at(rows), earlier_numbers, now[rows].tolist()))
        return self

    def _adopt(
        self, state: State, source: JoSE | HasModel, documents: Iterable[Any] | None
    ) -> None:
        if documents is not None or source is not self._source:
            self._documents = None if isinstance(documents, Iterator) else documents
        self.state_, self._source = state, source

    def assign(self, model: JoSE | HasModel, documents: Iterable[Any] | None = None) -> TopicModel:
        """Place all of a model's documents in the topics, which stay where they are.

        This brings ``labels_`` and ``topics_`` up to date, and gives loaded topics their model.

        Parameters
        ----------
        model : JoSE or Collection
            The one that was fitted, with any documents added or removed. A collection may have
            been retrained too. Another is refused.
        documents : iterable or TableCorpus, optional
            As for :meth:`fit`. With them, or if ``n_words`` has changed, the words are found anew.

        Returns
        -------
        TopicModel
        """
        source, model = model, _model_of(model)
        self._check_space(model)
        editor = self._editor(self._fitted().copied(), model, documents)
        editor.assign()
        self._adopt(editor.state, source, documents)
        return self

    def predict(
        self,
        vectors: Any,
        *,
        min_fit: float | None = None,
        return_fit: bool = False,
        return_confidence: bool = False,
    ) -> Any:
        """Return the topic of each text or vector, or -1 for none of these.

        A document that the topics have placed keeps its topic. Another takes its neighbours'.

        Parameters
        ----------
        vectors : texts, or array-like of shape (n, vector_size)
            Strings, lists of tokens or a ``TableCorpus``, which need the topics' model; or vectors
            from ``model.infer_vectors``. Other subjects are told far better from texts.
        min_fit : float, optional
            The least cosine to a topic's centre that counts, in place of the default rule, which
            turns away about one in twenty texts on known subjects. -1 accepts all but zeros.
        return_fit : bool
            Whether to return those cosines too.
        return_confidence : bool
            Whether to return how sure each label is, from 0 to 1.

        Returns
        -------
        labels : numpy.ndarray
        fits, confidences : numpy.ndarray
            Each only if it is asked for.
        """
        state, model = self._fitted(), self._model
        if model is not None and state.belongs_to(model):
            state = self._current()
        if min_fit is not None:
            min_fit = arguments.real("min_fit", min_fit, -1, 1)
        if predicting.are_vectors(vectors):
            given = predicting.of_vectors(vectors, len(state.roots[0].centre))
        else:
            given = predicting.of_texts(vectors, self._own_model())
        labels, fits, confidences, _ = predicting.predict(state, given, min_fit)
        others = [fits] * return_fit + [confidences] * return_confidence
        return (labels, *others) if others else labels

    def to_label(self, count: int = 20) -> list[Hashable]:
        """Return the tags of the documents whose labels would help most, as further examples.

        They are doubtful, and unlike each other. The most doubtful comes first.
        """
        editor, count = self._placed(), arguments.integer("count", count, 1)
        rows = examples.worth_labelling(editor.documents, editor.state, count)
        return editor.documents.store.tags_at(rows)

    # Editing

    def rename(self, names: Mapping[int, str | None]) -> TopicModel:
        """Give topics names, by their numbers; None takes one away. Returns self."""
        if not all(name is None or isinstance(name, str) for name in names.values()):
            raise TypeError("give a dict from topics' numbers to their names, as strings")
        renamed = {
            number: replace(self[number], name=name or None) for number, name in names.items()
        }
        self.state_ = self._fitted().copied()
        self.state_.topics.update(renamed)
        return self

    def merge(self, numbers: Sequence[int]) -> TopicModel:
        """Make several topics one, with the first one's number and the first name. Returns self."""
        parts = [self[number] for number in dict.fromkeys(numbers)]
        if len(parts) < 2:
            raise ValueError("give at least two topics to merge")
        name = next((part.name for part in parts if part.name), None)
        self.state_ = self._fitted().copied()
        editing.merge(self.state_, [part.number for part in parts], name)
        return self

    def split(
        self, number: int, n_parts: int = 2, documents: Iterable[Any] | None = None
    ) -> list[int]:
        """Replace a topic by its parts. No other topic gains or loses a document.

        Parameters
        ----------
        number : int
        n_parts : int
        documents : iterable or TableCorpus, optional
            As for :meth:`fit`.

        Returns
        -------
        list of int
            The parts' numbers, which are new.
        """
        number, count = self[number].number, arguments.integer("n_parts", n_parts, 2)
        editor = self._placed(documents)
        numbers = editor.split(number, count)
        self.state_ = editor.state
        return numbers

    def resized(self, n_topics: int, documents: Iterable[Any] | None = None) -> TopicModel:
        """Return a coarser or a finer view, in which topics are unions or parts of these.

        Parameters
        ----------
        n_topics : int
        documents : iterable or TableCorpus, optional
            As for :meth:`fit`.

        Returns
        -------
        TopicModel
            A copy. This one is unchanged.
        """
        count, view = arguments.integer("n_topics", n_topics, 1), TopicModel(**self.get_params())
        view.state_, view._source = self._fitted().copied(), self._source
        view._documents = self._documents
        if count > len(view.state_.topics):
            editor = self._placed(documents)
            editor.split_up_to(count)
            view.state_ = editor.state
        editing.merge_down_to(view.state_, count)
        view.n_topics = view.state_.asked_for = count
        return view

    # Showing

    def _repr_html_(self) -> str | None:
        if self.state_ is None:
            return None
        is_stale = self._model is not None and not self.state_.belongs_to(self._model)
        return display.summary(self.state_ if is_stale else self._current(), is_stale)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        summary = self._repr_html_()
        return {"text/plain": repr(self)} | ({"text/html": summary} if summary else {})

    def to_frame(self) -> Any:
        """Return each of the model's documents with its topic. Needs the extra ``plot``.

        Returns
        -------
        pandas.DataFrame
            Indexed by tag, with ``topic`` (-1 for none), ``topic_name``, ``topic_confidence``,
            ``topic_fit`` (the cosine to the centroid), ``topic_second`` and ``topic_second_name``
            (where a document clearly has two topics) and the kept columns. Dates are dates.
        """
        editor = self._placed()
        return display.frame(editor.state, editor.documents.store)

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
        """Write a page on which to explore the topics. Needs the extra ``plot``.

        Whoever gets the page gets the texts and the kept columns.

        Parameters
        ----------
        path : str or os.PathLike, optional
            Without it, the page is returned.
        documents : iterable or TableCorpus, optional
            Whose texts to show; by default, those that were last given to ``fit`` or ``assign``.
        title : str, optional
        date_column : str, optional
            A kept column, for topics over time. By default the first that looks like dates.
        period, date_format : str, optional
            As for :meth:`counts`.

        Returns
        -------
        str or None
        """
        from gensim_jose.topics.page import page

        if path is not None:
            kinds.refuse_other_kind(path, None)
        documents = self._documents if documents is None else documents
        markup = page.page(
            self._placed(), documents, title, Dating(date_column, period, date_format)
        )
        if path is None:
            return markup
        with files.writing(path) as stream:
            stream.write(markup.encode())
        return None

    def counts(
        self, by: str | Sequence[str], period: str | None = None, date_format: str | None = None
    ) -> Any:
        """Count the model's documents by topic and by a kept column. Needs the extra ``plot``.

        Parameters
        ----------
        by : str or list of str
            Columns that ``TableCorpus`` kept.
        period : {"day", "week", "month", "quarter", "year"}, optional
            Count a column of dates in every such period from the first to the last.
        date_format : str, optional
            A pattern for ``strptime``, or "unix" or "excel" for numbers. It is needed where the
            dates are ambiguous, as 01/02/2024 is.

        Returns
        -------
        pandas.DataFrame
            A row for each value, and a column for each topic's title. Its ``plot`` draws it.
        """
        from gensim_jose.topics import counting

        editor = self._placed()
        store, state = editor.documents.store, editor.state
        rows = np.flatnonzero(store.is_text)
        columns = {name: store.column(name)[rows] for name in arguments.one_or_many(by)}
        if not columns:
            raise ValueError("by is an empty list; name at least one kept column")
        topics = list(state.topics.values())
        return counting.table(columns, state.numbers()[rows], topics, period, date_format)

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
        """Return the table that goes into a presentation. Needs the extra ``plot``.

        Parameters
        ----------
        by : str, optional
            A kept column of segments. Each gets its share of every topic, and a mark where that
            differs from the other segments' beyond chance.
        mean : str, optional
            A kept column of numbers, to average within each topic.
        date_column : str, optional
            A kept column, for the change since the previous period. By default the one that holds
            dates, if there is one.
        period, date_format : str, optional
            As for :meth:`counts`.
        path : str or os.PathLike, optional
            Write the table there too: as ``.xlsx``, ``.csv`` or ``.html`` with a chart.

        Returns
        -------
        pandas.DataFrame
            A row for each topic, the largest first, then one for the outliers and one for the empty
            texts. Shares are from 0 to 1.
        """
        from gensim_jose.topics.report import files as report_files
        from gensim_jose.topics.report import table

        if path is not None:
            report_files.check(path)
        dating = Dating(date_column, period, date_format)
        report = table.make(self._placed(), self._documents, by, mean, dating)
        if path is not None:
            report_files.write(report, path)
        return report.frame

    # Storage

    def save(self, path: Location, *, transport_params: TransportParams = None) -> None:
        """Write JSON to a path or a URL. An old file is replaced whole or not at all.

        The file holds no document's id, text or vector. A collection records the topics too, and
        from then on stores the topic of each document that it gains.
        """
        state, model = self._fitted(), self._model
        if model is not None and state.belongs_to(model):
            state = self._current()
        else:
            model = None
        state.revision = stored.write(path, self.get_params(), state, model, transport_params)

    @classmethod
    def load(
        cls,
        path: Location,
        model: JoSE | HasModel | None = None,
        *,
        transport_params: TransportParams = None,
    ) -> TopicModel:
        """Read saved topics. The file is plain data, and can run no code.

        Parameters
        ----------
        path : str or os.PathLike
        model : JoSE or Collection, optional
            To :meth:`assign` at once. Until then, the topics list no typical documents.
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
    """Cluster a model's documents, and describe each cluster. :class:`TopicModel` does more.

    Parameters
    ----------
    model : JoSE
    n_topics : int
    n_words, n_documents : int
        How many of each to list for a topic.
    random_state : int or None
        The seed of spherical k-means.

    Returns
    -------
    list of Topic
        The largest first. Documents with no known word belong to none, and nor do labels,
        such as ``"sport"`` in the tags ``[17, "sport"]``.
    """
    settings = TopicModel(
        n_topics, n_words=n_words, n_documents=n_documents, random_state=random_state
    )
    return settings.fit(model).topics_
