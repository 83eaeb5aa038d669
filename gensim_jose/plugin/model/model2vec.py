"""The pooling table as a folder that Model2Vec and sentence-transformers load."""

from __future__ import annotations

import contextlib
import json
import logging
import struct
from typing import Any

import numpy as np

from gensim_jose.core.batch import Floats
from gensim_jose.core.rule import REPEAT_POWER
from gensim_jose.corpus import markup, tokenizers
from gensim_jose.plugin.model.base import BaseModel
from gensim_jose.plugin.model.reading import NEEDS_TOKENIZER
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.storage import files, kinds
from gensim_jose.storage.locations import Location, TransportParams, extended, local_path

logger = logging.getLogger(__name__)

FILES = "config.json", "modules.json", "tokenizer.json", "model.safetensors"
_UNKNOWN = "[UNK] "  # no token holds a space
# Words that the format cannot produce may make up this share of the corpus's tokens.
_MOST_LOST = 0.01
_MODULES = [
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {
        "idx": 1,
        "name": "1",
        "path": "1_Normalize",
        "type": "sentence_transformers.models.Normalize",
    },
]


def _replacing(pattern: str, content: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _tokenizer(name: str, words: list[str]) -> dict[str, Any]:
    """Describe one of this package's tokenizers in the terms of Hugging Face's library."""
    steps, token = [], r"[^\s\x1c-\x1f]+"
    if name != "spaces":
        steps = [_replacing(tokenizers.INVISIBLE, ""), {"type": "NFKC"}]
        # Python gives a sigma at the end of a word its final form.
        steps += [_replacing(r"(?<=\p{L})\u03a3(?!\p{L})", "\u03c2"), {"type": "Lowercase"}]
        steps.append(_replacing("i\u0307", "i"))
        letter = rf"[\p{{L}}\p{{N}}&&[^{tokenizers.UNSPACED}]]"
        token = rf"{letter}(?:{letter}|\p{{M}})*"
    if name == "web":  # the library cannot decode entities, so all but the apostrophe part words
        entities = [
            _replacing("&(?:apos|rsquo|#0*39|#x27|#8217);", "'"),
            _replacing(markup.ENTITY, " "),
        ]
        steps = [_replacing(markup.MARKUP, " "), *entities, *steps]
    if name in ("text", "web"):
        latin, end = r"(?<=[a-z\u00c0-\u024f\u0300-\u036f])", r"(?![\p{L}\p{N}])"
        steps += [_replacing("\u2019", "'"), _replacing(f"{latin}'s{end}", " ")]
        token += f"(?:{latin}(?:(?<=n)'t|'[md]|'ve|'ll|'re){end})*"
    vocabulary = {word: row for row, word in enumerate([*words, _UNKNOWN])}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": token},
            "behavior": "Removed",
            "invert": True,
        },
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": _UNKNOWN},
    }


def _check(model: BaseModel, words: list[Any]) -> None:
    embedding, settings = model.embedding, Settings.of(model)
    if embedding.tokenizer is None:
        raise ValueError(NEEDS_TOKENIZER)
    if not all(isinstance(word, str) for word in words):
        raise ValueError("Model2Vec reads text, and some of this model's words are not strings")
    if not settings.refine:
        raise ValueError(
            "Model2Vec only averages words, and this model infers by gradient steps alone. Train "
            "one with refine=True, which is the default."
        )
    counts = embedding.word_counts()
    is_lost = [embedding.tokenizer != "spaces" and tokenizers.is_unspaced(word) for word in words]
    if (share := counts[is_lost].sum() / counts.sum()) > _MOST_LOST:
        raise ValueError(
            f"{share:.0%} of this model's tokens are overlapping pairs of characters, as Chinese, "
            "Japanese and Thai are split, and Model2Vec's tokenizers cannot make those. Split the "
            "text into words first, and train with tokenizer='spaces'."
        )
    if settings.subwords:
        logger.warning("the exported model ignores unseen words, where this one guesses them")


def _safetensors(matrix: Floats) -> list[Any]:
    entry = {"dtype": "F32", "shape": matrix.shape, "data_offsets": [0, matrix.nbytes]}
    header = json.dumps({"embeddings": entry}).encode()
    header += b" " * (-len(header) % 8)
    return [struct.pack("<Q", len(header)), header, np.ascontiguousarray(matrix, "<f4").data]


def write(model: BaseModel, folder: Location, params: TransportParams) -> None:
    space, embedding = model.space, model.embedding  # this pools any documents that are waiting
    weights = embedding.inference_weights(Settings.of(model))
    words = model.wv.index_to_key[: len(weights.words)]
    _check(model, words)
    table = np.zeros((len(words) + 1, model.vector_size), np.float32)
    # Model2Vec counts n repeats n times, where pooling takes the root. Make up for the usual n.
    counts = embedding.word_counts()
    repeats = 1 + embedding.mean_length * counts / counts.sum()
    scales = weights.pool_weights * repeats ** (REPEAT_POWER - 1)
    np.multiply(weights.words - weights.centre, scales.astype(np.float32)[:, None], out=table[:-1])
    config = {"model_type": "model2vec", "hidden_dim": model.vector_size, "normalize": True}
    config |= {"max_length": None, "embedding_dtype": "float32", "jose_space": space}
    descriptions = config, _MODULES, _tokenizer(model.tokenizer, words)
    contents = [[json.dumps(each).encode()] for each in descriptions] + [_safetensors(table)]
    targets = [extended(folder, f"/{name}") for name in FILES]
    for target in targets:
        kinds.refuse_other_kind(target, None, params)
    if path := local_path(folder):
        path.mkdir(exist_ok=True)
        (path / "1_Normalize").mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:  # no file is replaced before all are written
        for target, parts in zip(targets, contents):
            stream = stack.enter_context(files.writing(target, params))
            stream.writelines(parts)
            stream.flush()
