"""JoSE as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gensim_jose.core import arguments, extras
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.limits import usable_cores
from gensim_jose.corpus.originals import SplitText
from gensim_jose.corpus.tokenizers import DEFAULT_TOKENIZER, Tokenizer, get_tokenizer
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.model import concentration
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.teacher import DEFAULT_TEACHER_DOCUMENTS
from gensim_jose.plugin.training import distillation

with extras.needs("sklearn"):
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_is_fitted, column_or_1d

__all__ = ["JoSEVectorizer"]

# The vectorizer's parameters that are passed to ``JoSE`` unchanged, unless they are None.
_JOSE_PARAMETERS = (
    "vector_size",
    "window",
    "epochs",
    "min_count",
    "alpha",
    "sample",
    "negative",
    "margin",
    "teacher",
)


class JoSEVectorizer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turn raw strings, or lists of tokens, into JoSE vectors of length 1.

    ``fit_transform`` infers its vectors in the same way as ``transform``, so the vectors of
    training and test documents are comparable. A document with no known word gets a vector of
    zeros.

    Parameters
    ----------
    vector_size, window, epochs, min_count, alpha, sample, negative, margin : optional
        As for :class:`~gensim_jose.JoSE`. None means that class's default.
    supervised : bool
        Whether to weight each word by how well it separates the classes in `y`. The word vectors
        themselves are always trained without the classes.
    teacher, teacher_documents : optional
        As for :class:`~gensim_jose.JoSE`. The teacher is needed only for fitting.
    tokenizer : {"web", "text", "words+chars", "words", "spaces"} or callable
        How to split a string: a name as for :class:`~gensim_jose.JoSE`, or a function that returns
        the tokens. Lists of tokens are used as they are.
    n_jobs : int, optional
        The number of threads, by default 1. -1 means every usable core, and -2 all but one.
    random_state : int, RandomState or None
        The seed. An int gives the same vectors in every run with the same `n_jobs`.
    jose_params : dict, optional
        Any other arguments of :class:`~gensim_jose.JoSE`. They override the parameters above.

    Attributes
    ----------
    model_ : JoSE
        The trained model. Its documents are tagged with their positions.
    """

    # These defaults are for pickles from earlier versions, which lack the attributes.
    supervised = False
    teacher = None
    teacher_documents: int | None = DEFAULT_TEACHER_DOCUMENTS

    def __init__(
        self,
        vector_size: int = 100,
        *,
        window: int | None = None,
        epochs: int | None = None,
        min_count: int | None = None,
        alpha: float | None = None,
        sample: float | str | None = None,
        negative: int | None = None,
        margin: float | None = None,
        supervised: bool = False,
        teacher: Any = None,
        teacher_documents: int | None = DEFAULT_TEACHER_DOCUMENTS,
        tokenizer: str | Tokenizer = DEFAULT_TOKENIZER,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        jose_params: Mapping[str, Any] | None = None,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.epochs = epochs
        self.min_count = min_count
        self.alpha = alpha
        self.sample = sample
        self.negative = negative
        self.margin = margin
        self.supervised = supervised
        self.teacher = teacher
        self.teacher_documents = teacher_documents
        self.tokenizer = tokenizer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.jose_params = jose_params

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        tags.target_tags.required = bool(self.supervised)
        return tags

    def _tokenize(self, X: Iterable[Any], keeps_texts: bool = False) -> Iterator[list[str]]:
        """Yield each document's tokens. `keeps_texts` attaches the raw text, for a teacher."""
        if isinstance(X, (str, bytes, Mapping)) or len(getattr(X, "shape", [0])) != 1:
            raise ValueError(
                "X must be a sequence of documents, not one string or a table; "
                "pass a list, or one column such as frame['text']"
            )
        split = self.tokenizer if callable(self.tokenizer) else get_tokenizer(self.tokenizer)
        for number, document in enumerate(X):
            if hasattr(document, "as_py"):  # a cell of an Arrow array
                document = document.as_py()
            if isinstance(document, str):
                yield SplitText(split(document), document) if keeps_texts else split(document)
            elif isinstance(document, Iterable) and not isinstance(document, (bytes, Mapping)):
                yield list(getattr(document, "words", document))
            else:
                raise ValueError(
                    f"document {number} is a {type(document).__name__}, not a string or a list "
                    "of tokens; decode bytes, and fill missing texts with ''"
                )

    def _workers(self) -> int:
        """Return the number of threads that `n_jobs` stands for."""
        if self.n_jobs is None:
            return 1
        jobs = arguments.integer("n_jobs", self.n_jobs, -4096, 4096)
        if jobs == 0:
            raise ValueError("n_jobs must not be 0; -1 means every usable core")
        return jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1)

    def _infer_vectors(self, texts: Iterable[list[str]], X: Iterable[Any]) -> Floats:
        """Return the vectors of the tokenized `texts`. `X` is used only for its pandas index."""
        workers = (self.jose_params or {}).get("workers", self._workers())
        vectors = Inferrer(self.model_).infer_tokens(texts, workers)
        # scikit-learn 1.6 keeps the index of a frame, but not that of a Series.
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        if (output or get_config()["transform_output"]) == "pandas":
            import pandas

            if isinstance(X, pandas.Series):
                return pandas.DataFrame(vectors, index=X.index)  # type: ignore[no-any-return]
        return vectors

    def _encode_classes(self, y: Any, n_documents: int) -> Indices:
        """Check that supervised fitting is possible, and return each label in `y` as an index."""
        jose_params = self.jose_params or {}
        if jose_params.get("pooling") == "frequency" or not jose_params.get("refine", True):
            raise ValueError(
                "supervised=True learns the weights of pooling; leave pooling and refine out of "
                "jose_params"
            )
        if y is None:
            raise ValueError("supervised=True requires y to be passed, but the target y is None")
        if (kind := type_of_target(y, "y")) not in ("binary", "multiclass"):
            raise ValueError(f"supervised=True needs one class for each document, but y is {kind}")
        names, classes = np.unique(column_or_1d(y), return_inverse=True)
        if len(classes) != n_documents:
            raise ValueError(f"X has {n_documents} documents but y has {len(classes)} labels")
        if len(names) < 2:
            raise ValueError("supervised=True needs at least two classes, but y has one class")
        return classes

    def _learn_weights(self, texts: list[list[str]], classes: Indices) -> None:
        """Learn the trained model's pooling weights from the classes, and update its vectors."""
        model = self.model_
        counter = CountVectorizer(analyzer=list, vocabulary=model.wv.key_to_index, binary=True)
        incidence = counter.transform(texts)
        concentration.learn_from_labels(model.embedding, incidence, classes, Settings.of(model))
        if model.teacher_sample:  # the teacher's table was fitted to the old weights
            distillation.fit_table(model.embedding, model.teacher_sample, Settings.of(model))
        # Infer the stored documents again, so that they are comparable with new documents.
        has_words = np.diff(incidence.tocsr().indptr) > 0
        if model.document_vectors:
            model.dv.pooled_vectors = None
            model.dv.vectors[has_words] = model.infer_vectors(texts)[has_words]

    def _fit(self, texts: list[list[str]], y: Any) -> None:
        is_supervised = arguments.flag("supervised", self.supervised)
        classes = self._encode_classes(y, len(texts)) if is_supervised else None
        settings = {
            name: getattr(self, name)
            for name in _JOSE_PARAMETERS
            if getattr(self, name) is not None
        }
        if isinstance(self.tokenizer, str):
            settings["tokenizer"] = self.tokenizer
        settings.update(workers=self._workers(), teacher_documents=self.teacher_documents)
        settings["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        settings["progress"] = False if self.teacher is None else None
        settings.update(self.jose_params or {})
        self.model_ = JoSE(texts, **settings)
        if classes is not None:
            self._learn_weights(texts, classes)
        self._n_features_out = self.model_.vector_size

    def fit(self, X: Iterable[Any], y: Any = None) -> JoSEVectorizer:
        """Train a model on the documents.

        Parameters
        ----------
        X : iterable of str, or of lists of tokens
            The documents.
        y : array-like of shape (n_documents,), optional
            The class of each document. It is ignored unless `supervised` is True.

        Returns
        -------
        JoSEVectorizer
            This object.
        """
        self._fit(list(self._tokenize(X, self.teacher is not None)), y)
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> Floats:
        """Train a model on the documents, and return their vectors.

        Parameters
        ----------
        X : iterable of str, or of lists of tokens
            The documents. They are read only once, so a generator works.
        y : array-like of shape (n_documents,), optional
            As for :meth:`fit`.

        Returns
        -------
        numpy.ndarray of shape (n_documents, vector_size)
        """
        texts = list(self._tokenize(X, self.teacher is not None))
        self._fit(texts, y)
        return self._infer_vectors(texts, X)

    def transform(self, X: Iterable[Any]) -> Floats:
        """Return the vectors of some documents.

        Parameters
        ----------
        X : iterable of str, or of lists of tokens
            The documents.

        Returns
        -------
        numpy.ndarray of shape (n_documents, vector_size)
            A float32 row for each document.
        """
        check_is_fitted(self)
        return self._infer_vectors(self._tokenize(X), X)
