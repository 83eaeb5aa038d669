"""Validating and loading a teacher, and encoding a sample of the corpus with it.

``training.distillation`` then fits the pooling table to the sample's vectors.
"""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gensim.models.doc2vec import Doc2Vec

from gensim_jose.core import arguments, extras, progress, sphere
from gensim_jose.core.batch import Floats
from gensim_jose.corpus.originals import READ_TWICE_MESSAGE, text_of
from gensim_jose.corpus.sources import Source
from gensim_jose.corpus.tokenizers import DEFAULT_TOKENIZER, get_tokenizer

Encode = Callable[[list[str]], Any]

# The default number of documents that the teacher encodes.
DEFAULT_TEACHER_DOCUMENTS = 5000
# The value that is saved instead of a teacher that is an object or an array.
UNSAVED = "<not saved>"
_BATCH_TEXTS = 256


class TeacherSample(NamedTuple):
    """A random sample of documents, with the teacher's vectors for them."""

    teacher: Any  # the model's ``teacher`` when the sample was taken
    limit: int | None  # the model's ``teacher_documents`` when the sample was taken
    documents: list[list[Any]]  # each document's tokens
    vectors: Floats  # a row of length 1 for each document


def _as_matrix(value: Any, description: str) -> Floats:
    """Convert `value` to a float32 matrix, or raise a ValueError that names `description`."""
    try:
        vectors = np.asarray(value, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or not vectors.shape[1]:
        shape = getattr(value, "shape", None)
        problem = f"has the shape {shape}" if shape else f"is a {type(value).__name__}"
        raise ValueError(f"{description} must be a matrix with a row for each text, but {problem}")
    return vectors


def is_array(teacher: Any) -> bool:
    """Return whether the teacher is an array of vectors. Call ``checked`` on a path first."""
    return teacher is not None and not hasattr(teacher, "encode")


def checked(teacher: Any) -> Any:
    """Validate a teacher, and return it as a name, an absolute path, an encoder or a matrix.

    None and False both mean no teacher, and give None.
    """
    if teacher is False:
        return None
    if isinstance(teacher, (str, os.PathLike)):
        if not os.fspath(teacher):
            raise ValueError("the teacher's name is empty; give a name, or omit the teacher")
        is_folder = isinstance(teacher, os.PathLike) or os.path.isdir(teacher)
        return os.path.abspath(teacher) if is_folder else teacher
    if not is_array(teacher):
        return teacher
    if not hasattr(teacher, "__len__"):
        raise TypeError(
            "teacher must be the name or folder of a sentence-transformers model, an object with "
            f"encode(texts), or an array with a row for each document, not {teacher!r}"
        )
    vectors = _as_matrix(teacher, "an array given as the teacher")
    if (row := sphere.first_bad_row(vectors)) is not None:
        raise ValueError(f"row {row} of the teacher's array contains NaN or infinity; replace it")
    return vectors


def to_store(teacher: Any) -> str | None:
    """Return the value to save for a teacher: its name or path, ``UNSAVED`` or None."""
    if isinstance(teacher, (str, os.PathLike)):
        return os.fspath(teacher)
    return None if teacher is None else UNSAVED


def check_model(model: Doc2Vec) -> None:
    """Raise ValueError if the model's settings are incompatible with a teacher."""
    if not (model.document_vectors and model.refine and model.pooling == "concentration"):
        raise ValueError(
            "a teacher changes how documents are pooled, so it needs the default values of "
            "document_vectors, refine and pooling. Omit those arguments, or omit the teacher."
        )


def check_rows(vectors: Floats, documents: int) -> None:
    """Raise ValueError unless the teacher's array has a row for each document."""
    if len(vectors) != documents:
        raise ValueError(
            f"the teacher's array has {len(vectors):,} rows, but the corpus has {documents:,} "
            "documents. Give a row for each document, in the same order."
        )


def load(teacher: Any) -> Encode:
    """Return the teacher's function for encoding texts, downloading a named model if needed."""
    if not isinstance(teacher, str):
        return teacher.encode  # type: ignore[no-any-return]
    if teacher == UNSAVED:
        raise ValueError(
            "this model's teacher was an object or an array, which is not saved with it. Set "
            "model.teacher again, or set it to None to train without one."
        )
    with extras.needs("teacher"):
        from sentence_transformers import SentenceTransformer
    try:
        encoder = SentenceTransformer(teacher, trust_remote_code=False)
    except (OSError, ValueError, ImportError) as error:
        raise ValueError(
            f"cannot load the teacher {teacher!r}. Give the name or the folder of a "
            "sentence-transformers model that does not need custom code. The library reported: "
            + str(error).partition("\n")[0]
        ) from error
    return lambda texts: encoder.encode(texts, show_progress_bar=False)


def _encode_in_batches(encode: Encode, texts: list[str], shows_progress: bool | None) -> Floats:
    """Encode the texts and validate the results. Return the vectors in the order of `texts`."""
    # Sort by length, because a batch of similar lengths needs little padding in a transformer.
    order = np.argsort([-len(text) for text in texts], kind="stable")
    parts: list[Floats] = []
    with progress.bar(shows_progress, "Teacher", len(texts), " documents") as advance:
        for start in range(0, len(texts), _BATCH_TEXTS):
            batch = [texts[index] for index in order[start : start + _BATCH_TEXTS]]
            parts.append(vectors := _as_matrix(encode(batch), "what the teacher's encode returns"))
            if vectors.shape != (len(batch), parts[0].shape[1]):
                raise ValueError(
                    f"the teacher returned the shape {vectors.shape} for {len(batch)} texts. "
                    "Its encode must return a row for each text, always of the same size."
                )
            if (row := sphere.first_bad_row(vectors)) is not None:
                raise ValueError(
                    f"the teacher's vector of {batch[row][:60]!r} contains NaN or infinity; fix "
                    "the teacher, or omit that text"
                )
            advance(len(batch))
    return np.concatenate(parts)[np.argsort(order)] if parts else np.empty((0, 1), np.float32)


def has_sample(model: Doc2Vec) -> bool:
    """Return whether the model's cached sample was made with its current teacher settings."""
    sample: TeacherSample | None = model.teacher_sample
    if sample is None:
        return False
    is_same = sample.teacher is model.teacher and sample.limit == model.teacher_documents
    return bool(is_same)


def read_sample(model: Doc2Vec, source: Source, count: int | None) -> TeacherSample:
    """Encode a random sample of a corpus with the model's teacher.

    `count` is the number of documents in the corpus, or None to count them here. Documents without
    tokens, and those whose vectors are zeros, are dropped from the sample.
    """
    check_model(model)
    teacher = checked(model.teacher)
    limit = arguments.checked(teacher_documents=model.teacher_documents)["teacher_documents"]
    split = get_tokenizer(model.embedding.tokenizer or DEFAULT_TOKENIZER)
    count = sum(1 for _ in source.originals()) if count is None else count
    if is_array(teacher):
        if model.used_teacher_array is model.teacher:
            raise ValueError(
                "the teacher's array has a row for each document of an earlier corpus. Set "
                "model.teacher to a new array for this corpus, or to None to train without one."
            )
        check_rows(teacher, count)
        model.used_teacher_array = model.teacher
    encode = None if is_array(teacher) else load(teacher)
    # The seed is fixed, so that a teacher that caches its vectors sees the same texts again.
    chosen = np.random.default_rng(0).permutation(count)[:limit]
    is_chosen = np.zeros(count, bool)
    is_chosen[chosen] = True
    # The tokens and the text of each sampled document, by its index in the corpus.
    sampled = {
        index: (split(document) if isinstance(document, str) else list(document), text_of(document))
        for index, document in itertools.compress(enumerate(source.originals()), is_chosen.tolist())
    }
    if len(sampled) < len(chosen):
        raise ValueError(f"the corpus was shorter when it was read again; {READ_TWICE_MESSAGE}")
    indices = [index for index in chosen.tolist() if sampled[index][0]]
    texts = [sampled[index][1] for index in indices]
    vectors = _encode_in_batches(encode, texts, model.progress) if encode else teacher[indices]
    is_nonzero = ~sphere.zero_rows(vectors)
    vectors = vectors[is_nonzero]
    sphere.normalise(vectors)
    documents = [sampled[index][0] for index in itertools.compress(indices, is_nonzero)]
    return TeacherSample(model.teacher, limit, documents, vectors)
