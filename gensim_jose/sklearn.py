"""JoSE as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from gensim_jose.core import arguments, extras
from gensim_jose.core.batch import Floats, Indices
from gensim_jose.core.limits import usable_cores
from gensim_jose.corpus.originals import SplitText
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT, Tokenizer, tokenizer_named
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.model import concentration
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.model.teacher import USUAL_DOCUMENTS
from gensim_jose.plugin.training import distillation

with extras.needs("sklearn"):
    from sklearn import get_config
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import check_is_fitted, column_or_1d

__all__ = ["JoSEVectorizer"]

_PASSED_ON = (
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

    ``fit_transform`` infers its vectors as ``transform`` does, so a classifier can mix
    them. A document with no known word gives zeros.

    Parameters
    ----------
    vector_size, window, epochs, min_count, alpha, sample, negative, margin : optional
        As for :class:`~gensim_jose.JoSE`, whose defaults stand in for None.
    supervised : bool
        Whether to weigh each word by how well it tells the classes in `y` apart. The word
        vectors are trained without them either way.
    teacher, teacher_documents : optional
        As for :class:`~gensim_jose.JoSE`. The teacher is needed only by ``fit``.
    tokenizer : {"web", "text", "words+chars", "words", "spaces"} or callable
        How to split a string: as for :class:`~gensim_jose.JoSE`, or by your function. Lists of
        tokens are used as they are.
    n_jobs : int, optional
        Threads; -1 means every usable core, and -2 all but one. By default 1.
    random_state : int, RandomState or None
        An int gives the same vectors in every run with the same `n_jobs`.
    jose_params : dict, optional
        Any other arguments of :class:`~gensim_jose.JoSE`.

    Attributes
    ----------
    model_ : JoSE
        The trained model. Its documents are tagged with their positions.
    """

    # A vectorizer that an earlier version pickled lacks these attributes.
    supervised = False
    teacher = None
    teacher_documents: int | None = USUAL_DOCUMENTS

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
        teacher_documents: int | None = USUAL_DOCUMENTS,
        tokenizer: str | Tokenizer = FOR_RAW_TEXT,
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

    def _tokens(self, X: Iterable[Any], keeps_texts: bool = False) -> Iterator[list[str]]:
        if isinstance(X, (str, bytes, Mapping)) or len(getattr(X, "shape", [0])) != 1:
            raise ValueError(
                "X must be a sequence of documents, not one string or a table; "
                "pass a list, or one column such as frame['text']"
            )
        split = self.tokenizer if callable(self.tokenizer) else tokenizer_named(self.tokenizer)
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
        if self.n_jobs is None:
            return 1
        jobs = arguments.integer("n_jobs", self.n_jobs, -4096, 4096)
        if jobs == 0:
            raise ValueError("n_jobs must not be 0; -1 means every usable core")
        return jobs if jobs > 0 else max(usable_cores() + 1 + jobs, 1)

    def _vectors(self, texts: Iterable[list[str]], X: Iterable[Any]) -> Floats:
        workers = (self.jose_params or {}).get("workers", self._workers())
        vectors = Inferrer(self.model_).of_tokens(texts, workers)
        # scikit-learn 1.6 keeps the index of a frame, but not that of a Series.
        output = getattr(self, "_sklearn_output_config", {}).get("transform")
        if (output or get_config()["transform_output"]) == "pandas":
            import pandas

            if isinstance(X, pandas.Series):
                return pandas.DataFrame(vectors, index=X.index)  # type: ignore[no-any-return]
        return vectors

    def _classes(self, y: Any, count: int) -> Indices:
        others = self.jose_params or {}
        if others.get("pooling") == "frequency" or not others.get("refine", True):
            raise ValueError(
                "supervised=True learns the weights of pooling; leave pooling and refine out of "
                "jose_params"
            )
        if y is None:
            raise ValueError("supervised=True requires y to be passed, but the target y is None")
        if (kind := type_of_target(y, "y")) not in ("binary", "multiclass"):
            raise ValueError(f"supervised=True needs one class for each document, but y is {kind}")
        names, classes = np.unique(column_or_1d(y), return_inverse=True)
        if len(classes) != count:
            raise ValueError(f"X has {count} documents but y has {len(classes)} labels")
        if len(names) < 2:
            raise ValueError("supervised=True needs at least two classes, but y has one class")
        return classes

    def _supervise(self, texts: list[list[str]], classes: Indices) -> None:
        model = self.model_
        counter = CountVectorizer(analyzer=list, vocabulary=model.wv.key_to_index, binary=True)
        holds = counter.transform(texts)
        concentration.learn_from_labels(model.embedding, holds, classes, Settings.of(model))
        if model.teacher_sample:  # the new weights have made another table
            distillation.fit_table(model.embedding, model.teacher_sample, Settings.of(model))
        # The stored documents move to the space that new ones are inferred into.
        has_words = np.diff(holds.tocsr().indptr) > 0
        if model.document_vectors:
            model.dv.pooled_vectors = None
            model.dv.vectors[has_words] = model.infer_vectors(texts)[has_words]

    def _fit(self, texts: list[list[str]], y: Any) -> None:
        is_supervised = arguments.flag("supervised", self.supervised)
        classes = self._classes(y, len(texts)) if is_supervised else None
        settings = {
            name: getattr(self, name) for name in _PASSED_ON if getattr(self, name) is not None
        }
        if isinstance(self.tokenizer, str):
            settings["tokenizer"] = self.tokenizer
        settings.update(workers=self._workers(), teacher_documents=self.teacher_documents)
        settings["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        self.model_ = JoSE(
            texts,
            **{
                "progress": False if self.teacher is None else None,
                **settings,
                **(self.jose_params or {}),
            },
        )
        if classes is not None:
            self._supervise(texts, classes)
        self._n_features_out = self.model_.vector_size

    def fit(self, X: Iterable[Any], y: Any = None) -> JoSEVectorizer:
        """Train on the documents. `y`, a class for each, is ignored unless `supervised`."""
        self._fit(list(self._tokens(X, self.teacher is not None)), y)
        return self

    def fit_transform(self, X: Iterable[Any], y: Any = None) -> Floats:
        """Train on the documents, and return their vectors. `X` is read once."""
        texts = list(self._tokens(X, self.teacher is not None))
        self._fit(texts, y)
        return self._vectors(texts, X)

    def transform(self, X: Iterable[Any]) -> Floats:
        """Return a float32 row for each document."""
        check_is_fitted(self)
        return self._vectors(self._tokens(X), X)
