"""Loading a teacher, and letting it encode a sample of the corpus."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gensim.models.doc2vec import Doc2Vec

from gensim_jose.core import arguments, extras, progress, sphere
from gensim_jose.core.batch import Floats
from gensim_jose.corpus.originals import READ_TWICE, text_of
from gensim_jose.corpus.sources import Source
from gensim_jose.corpus.tokenizers import FOR_RAW_TEXT, tokenizer_named

Encode = Callable[[list[str]], Any]

USUAL_DOCUMENTS = 5000
# A loaded model has this in place of a teacher that was an object or an array.
UNSAVED = "<not saved>"
_TEXTS_AT_ONCE = 256


class TeacherSample(NamedTuple):
    teacher: Any
    limit: int | None  # the model's ``teacher_documents`` at the time
    documents: list[list[Any]]  # their tokens
    vectors: Floats  # the teacher's, of length 1


def _matrix(given: Any, source: str) -> Floats:
    try:
        vectors = np.asarray(given, np.float32)
    except (TypeError, ValueError):
        vectors = np.empty(0, np.float32)
    if vectors.ndim != 2 or not vectors.shape[1]:
        shape = getattr(given, "shape", None)
        found = f"has the shape {shape}" if shape else f"is a {type(given).__name__}"
        raise ValueError(f"{source} must be a matrix with a row for each text, but {found}")
    return vectors


def is_array(teacher: Any) -> bool:
    return teacher is not None and not hasattr(teacher, "encode")


def checked(teacher: Any) -> Any:
    """Return a teacher as a name, an absolute path, an object with ``encode`` or a matrix."""
    if isinstance(teacher, (str, os.PathLike)):
        if not os.fspath(teacher):
            raise ValueError("the teacher's name is empty; give a name, or leave it out")
        is_folder = isinstance(teacher, os.PathLike) or os.path.isdir(teacher)
        return os.path.abspath(teacher) if is_folder else teacher
    if not is_array(teacher):
        return teacher
    if not hasattr(teacher, "__len__"):
        raise TypeError(
            "teacher must be the name or folder of a sentence-transformers model, an object with "
            f"encode(texts), or an array with a row for each document, not {teacher!r}"
        )
    vectors = _matrix(teacher, "an array given as the teacher")
    if (row := sphere.first_bad_row(vectors)) is not None:
        raise ValueError(f"row {row} of the teacher's array holds NaN or infinity; replace it")
    return vectors


def to_store(teacher: Any) -> str | None:
    """Return what a saved model records of its teacher."""
    if isinstance(teacher, (str, os.PathLike)):
        return os.fspath(teacher)
    return None if teacher is None else UNSAVED


def check_model(model: Doc2Vec) -> None:
    if not (model.document_vectors and model.refine and model.pooling == "concentration"):
        raise ValueError(
            "a teacher changes how documents are pooled, so it needs the default values of "
            "document_vectors, refine and pooling. Leave those out, or the teacher."
        )


def check_rows(vectors: Floats, documents: int) -> None:
    if len(vectors) != documents:
        raise ValueError(
            f"the teacher's array has {len(vectors):,} rows, but the corpus has {documents:,} "
            "documents. Give a row for each document, in the same order."
        )


def load(teacher: Any) -> Encode:
    """Return the function that encodes texts. A model with this name is downloaded if need be."""
    if not isinstance(teacher, str):
        return teacher.encode  # type: ignore[no-any-return]
    if teacher == UNSAVED:
        raise ValueError(
            "this model's teacher was an object or an array, which is not saved with it. Set "
            "model.teacher again, or to None to train without one."
        )
    with extras.needs("teacher"):
        from sentence_transformers import SentenceTransformer
    try:
        encoder = SentenceTransformer(teacher, trust_remote_code=False)
    except (OSError, ValueError, ImportError) as error:
        raise ValueError(
            f"cannot load the teacher {teacher!r}. Give the name or the folder of a "
            "sentence-transformers model that needs no code of its own. The library says: "
            + str(error).partition("\n")[0]
        ) from error
    return lambda texts: encoder.encode(texts, show_progress_bar=False)


def _encode(encode: Encode, texts: list[str], shows_progress: bool | None) -> Floats:
    # Texts of like length need little padding in a transformer's batch.
    order = np.argsort([-len(text) for text in texts], kind="stable")
    parts: list[Floats] = []
    with progress.bar(shows_progress, "Teacher", len(texts), " documents") as advance:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = [texts[place] for place in order[start : start + _TEXTS_AT_ONCE]]
            parts.append(vectors := _matrix(encode(batch), "what the teacher's encode returns"))
            if vectors.shape != (len(batch), parts[0].shape[1]):
                raise ValueError(
                    f"the teacher gave {len(batch)} texts vectors of the shape {vectors.shape}. "
                    "Its encode must return a row for each text, always of the same size."
                )
            if (row := sphere.first_bad_row(vectors)) is not None:
                raise ValueError(
                    f"the teacher's vector of {batch[row][:60]!r} holds NaN or infinity; mend the "
                    "teacher, or leave that text out"
                )
            advance(len(batch))
    return np.concatenate(parts)[np.argsort(order)] if parts else np.empty((0, 1), np.float32)


def has_sample(model: Doc2Vec) -> bool:
    sample: TeacherSample | None = model.teacher_sample
    if sample is None:
        return False
    is_same = sample.teacher is model.teacher and sample.limit == model.teacher_documents
    return bool(is_same)


def read_sample(model: Doc2Vec, source: Source, count: int | None) -> TeacherSample:
    """Let the model's teacher encode a random sample of a corpus of `count` documents."""
    check_model(model)
    teacher = checked(model.teacher)
    limit = arguments.checked(teacher_documents=model.teacher_documents)["teacher_documents"]
    split = tokenizer_named(model.embedding.tokenizer or FOR_RAW_TEXT)
    count = sum(1 for _ in source.originals()) if count is None else count
    if is_array(teacher):
        check_rows(teacher, count)
    encode = None if is_array(teacher) else load(teacher)
    # The seed is fixed, so that a teacher that caches its vectors sees the same texts again.
    chosen = np.random.default_rng(0).permutation(count)[:limit]
    is_chosen = np.zeros(count, bool)
    is_chosen[chosen] = True
    found = {
        place: (split(each) if isinstance(each, str) else list(each), text_of(each))
        for place, each in itertools.compress(enumerate(source.originals()), is_chosen.tolist())
    }
    if len(found) < len(chosen):
        raise ValueError(f"the corpus was shorter when it was read again; {READ_TWICE}")
    places = [place for place in chosen.tolist() if found[place][0]]
    texts = [found[place][1] for place in places]
    vectors = _encode(encode, texts, model.progress) if encode else teacher[places]
    has_direction = ~sphere.zero_rows(vectors)
    vectors = vectors[has_direction]
    sphere.normalise(vectors)
    documents = [found[place][0] for place in itertools.compress(places, has_direction)]
    return TeacherSample(model.teacher, limit, documents, vectors)
