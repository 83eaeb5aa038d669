"""``encode`` against its export in the real Model2Vec and sentence-transformers, and MiniLM."""

from __future__ import annotations

import functools
import logging
import tempfile
from pathlib import Path

import common
import numpy as np
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer

from gensim_jose import JoSE

ENGLISH = [name for name in common.SUITE if "-" not in name] + [common.MOVIES]
KINDS = {"Titles": "stackoverflow", "Leads": "agnews8k", "Abstracts": "ohsumed"}


def speed(data: Path) -> None:
    """Run this on one core, as with ``taskset -c 0``."""
    minilm = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    common.print_header("Texts a second", "`encode`", "Model2Vec", "Ratio", "MiniLM")
    for kind, name in KINDS.items():
        texts = common.load(data, name).raw_texts
        model = JoSE(texts, workers=1)
        with tempfile.TemporaryDirectory() as folder:
            model.save_model2vec_format(folder)
            other = functools.partial(
                StaticModel.from_pretrained(folder).encode, use_multiprocessing=False
            )
        runs = np.array(
            [[common.seconds(each, texts) for each in (model.encode, other)] for _ in range(7)]
        )
        rates = [*len(texts) / np.median(runs, 0), 256 / common.seconds(minilm.encode, texts[:256])]
        ours, theirs, slow = (f"{float(f'{rate:.2g}'):,.0f}" for rate in rates)
        ratio = common.median_and_range(runs[:, 1] / runs[:, 0], 1)
        common.print_row(kind, ours, theirs, ratio, slow)


def agreement(data: Path) -> None:
    common.print_header(
        "Mean cosine to `encode`", "Model2Vec", "sentence-transformers", "On eight words"
    )
    for name in ENGLISH:
        texts = common.load(data, name).raw_texts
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


def main() -> None:
    parts = {"speed": speed, "agreement": agreement}
    parser = common.parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    common.print_machine()
    logging.disable(logging.WARNING)
    for name in options.only:
        parts[name](options.data)


if __name__ == "__main__":
    main()
