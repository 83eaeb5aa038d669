"""Exporting a model as a folder that Model2Vec and sentence-transformers can load.

Those libraries average the rows of a static table. The exported table is the pooling table, with
the mean word vector subtracted and the pooling weights multiplied in.
"""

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
_UNKNOWN_TOKEN = "[UNK] "  # the space prevents a clash with any token from the tokenizer
# The largest acceptable share of the corpus's tokens that the exported tokenizer cannot produce.
_MAX_UNSUPPORTED_SHARE = 0.01
_MODULES = [
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {
        "idx": 1,
        "name": "1",
        "path": "1_Normalize",
        "type": "sentence_transformers.models.Normalize",
    },
]


def _replace_step(pattern: str, content: str) -> dict[str, Any]:
    """Return a Hugging Face normalizer that replaces matches of `pattern` with `content`."""
    return {"type": "Replace", "pattern": {"Regex": pattern}, "content": content}


def _tokenizer_config(name: str, words: list[str]) -> dict[str, Any]:
    """Return the Hugging Face tokenizer.json that imitates this package's tokenizer `name`."""
    steps, token_pattern = [], r"[^\s\x1c-\x1f]+"
    if name != "spaces":
        steps = [_replace_step(tokenizers.INVISIBLE, ""), {"type": "NFKC"}]
        # Imitate str.lower, which converts a capital sigma at the end of a word to the final form.
        steps += [_replace_step(r"(?<=\p{L})\u03a3(?!\p{L})", "\u03c2"), {"type": "Lowercase"}]
        steps.append(_replace_step("i\u0307", "i"))
        letter = rf"[\p{{L}}\p{{N}}&&[^{tokenizers.UNSPACED}]]"
        token_pattern = rf"{letter}(?:{letter}|\p{{M}})*"
    if name == "web":
        # The library cannot decode HTML entities, so all except apostrophes become spaces.
        entities = [
            _replace_step("&(?:apos|rsquo|#0*39|#x27|#8217);", "'"),
            _replace_step(markup.ENTITY, " "),
        ]
        steps = [_replace_step(markup.MARKUP, " "), *entities, *steps]
    if name in ("text", "web"):
        after_latin, word_end = r"(?<=[a-z\u00c0-\u024f\u0300-\u036f])", r"(?![\p{L}\p{N}])"
        steps += [_replace_step("\u2019", "'"), _replace_step(f"{after_latin}'s{word_end}", " ")]
        token_pattern += f"(?:{after_latin}(?:(?<=n)'t|'[md]|'ve|'ll|'re){word_end})*"
    vocabulary = {word: row for row, word in enumerate([*words, _UNKNOWN_TOKEN])}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": steps},
        "pre_tokenizer": {
            "type": "Split",
            "pattern": {"Regex": token_pattern},
            "behavior": "Removed",
            "invert": True,
        },
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": _UNKNOWN_TOKEN},
    }


def _check_exportable(model: BaseModel, words: list[Any]) -> None:
    """Raise ValueError if the format cannot represent the model."""
    embedding, settings = model.embedding, Settings.of(model)
    if embedding.tokenizer is None:
        raise ValueError(NEEDS_TOKENIZER)
    if not all(isinstance(word, str) for word in words):
        raise ValueError("Model2Vec reads text, and some of this model's words are not strings")
    if not settings.refine:
        raise ValueError(
            "Model2Vec only averages word vectors, but this model has refine=False and infers by "
            "gradient steps. Train a model with refine=True, which is the default."
        )
    counts = embedding.word_counts()
    is_unsupported = [
        embedding.tokenizer != "spaces" and tokenizers.is_unspaced(word) for word in words
    ]
    if (share := counts[is_unsupported].sum() / counts.sum()) > _MAX_UNSUPPORTED_SHARE:
        raise ValueError(
            f"{share:.0%} of this model's tokens are overlapping pairs of characters from "
            "Chinese, Japanese or Thai text, which Model2Vec's tokenizers cannot produce. Split "
            "the text into words first, and train with tokenizer='spaces'."
        )
    if settings.subwords:
        logger.warning(
            "the exported model will ignore unseen words, because the format has no subwords"
        )


def _safetensors_chunks(matrix: Floats) -> list[Any]:
    """Return the byte chunks of a safetensors file that contains only `matrix`."""
    entry = {"dtype": "F32", "shape": matrix.shape, "data_offsets": [0, matrix.nbytes]}
    header = json.dumps({"embeddings": entry}).encode()
    header += b" " * (-len(header) % 8)
    return [struct.pack("<Q", len(header)), header, np.ascontiguousarray(matrix, "<f4").data]


def write(model: BaseModel, folder: Location, params: TransportParams) -> None:
    """Implement ``JoSE.save_model2vec_format``."""
    # Reading model.space also runs any pending pooling.
    space, embedding = model.space, model.embedding
    weights = embedding.inference_weights(Settings.of(model))
    words = model.wv.index_to_key[: len(weights.words)]
    _check_exportable(model, words)
    table = np.zeros((len(words) + 1, model.vector_size), np.float32)
    # A word that occurs n times has the weight n in Model2Vec, but sqrt(n) in JoSE. Correct each
    # word for its expected n in a document that contains it.
    counts = embedding.word_counts()
    repeats = 1 + embedding.mean_length * counts / counts.sum()
    scales = weights.pool_weights * repeats ** (REPEAT_POWER - 1)
    np.multiply(weights.words - weights.centre, scales.astype(np.float32)[:, None], out=table[:-1])
    config = {"model_type": "model2vec", "hidden_dim": model.vector_size, "normalize": True}
    config |= {"max_length": None, "embedding_dtype": "float32", "jose_space": space}
    json_files = config, _MODULES, _tokenizer_config(model.tokenizer, words)
    contents = [[json.dumps(content).encode()] for content in json_files] + [
        _safetensors_chunks(table)
    ]
    targets = [extended(folder, f"/{name}") for name in FILES]
    for target in targets:
        kinds.refuse_other_kind(target, None, params)
    if path := local_path(folder):
        path.mkdir(exist_ok=True)
        (path / "1_Normalize").mkdir(exist_ok=True)
    # No file is replaced until all have been written.
    with contextlib.ExitStack() as stack:
        for target, parts in zip(targets, contents):
            stream = stack.enter_context(files.writing(target, params))
            stream.writelines(parts)
            stream.flush()
