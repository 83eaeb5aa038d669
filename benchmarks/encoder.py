"""The exported encoder in the real Model2Vec and sentence-transformers, against ``encode``."""

from __future__ import annotations

import logging
import tempfile

import common
import numpy as np
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer

from gensim_jose import JoSE

ENGLISH = [name for name in common.SUITE if "-" not in name] + [common.MOVIES]


def main() -> None:
    options = common.parser(__doc__).parse_args()
    common.print_machine()
    logging.disable(logging.WARNING)
    common.print_header(
        "Mean cosine to `encode`", "Model2Vec", "sentence-transformers", "On eight words"
    )
    for name in ENGLISH:
        texts = common.load(options.data, name).raw_texts
        model = JoSE(texts)
        with tempfile.TemporaryDirectory() as folder:
            model.save_model2vec_format(folder)
            others = StaticModel.from_pretrained(folder), SentenceTransformer(folder)
        sample = texts[:: 1 + len(texts) // 2000]
        ours = model.encode(sample)
        cosines = [np.sum(ours * each.encode(sample), 1)[ours.any(1)].mean() for each in others]
        starts = [" ".join(text.split()[:8]) for text in sample]
        ours = model.encode(starts)
        cosines.append(np.sum(ours * others[0].encode(starts), 1)[ours.any(1)].mean())
        common.print_row(name, *(f"{cosine:.3f}" for cosine in cosines))


if __name__ == "__main__":
    main()
