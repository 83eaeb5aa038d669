"""The defaults, with one difference from the paper undone at a time."""

from __future__ import annotations

from typing import Any
from unittest import mock

import common

from gensim_jose import JoSE
from gensim_jose.model import settings as constants
from gensim_jose.model import weights

CORPORA = ("20news", "movies", "r8", "wiki")
EVEN = weights.Scale(1, 0)
# Lower-case names are JoSE's arguments, upper-case ones the constants in model/.
CHANGES: dict[str, dict[str, Any]] = {
    "none: the defaults": {},
    "no pooled finish": {"POOLED_WEIGHT": 0},
    "one learning rate for all rows": {"WORD_SCALE": EVEN, "DOCUMENT_SCALE": EVEN},
    "start anywhere on the sphere": {"POLE": 0},
    "negative rate and document weight 1": {"NEGATIVE_RATE": 1, "DOCUMENT_WEIGHT": 1},
    "cosine multiplier for negatives": {"negative_step": "cosine"},
    "margin 0.15": {"margin": 0.15},
    "window 10": {"window": 10},
    "sample 1e-3": {"sample": 1e-3},
    "ns_exponent 0.75, negative 2": {"ns_exponent": 0.75, "negative": 2},
    "negatives not shared": {"share_negatives": False},
}


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    common.print_machine()
    common.print_header("Change", *CORPORA)
    for name, change in CHANGES.items():
        settings = {key: value for key, value in change.items() if key.islower()}
        cells = []
        patches = {key: change[key] for key in change.keys() - settings}
        with mock.patch.dict(vars(weights), patches), mock.patch.dict(vars(constants), patches):
            for corpus_name in CORPORA:
                corpus = common.load(options.data, corpus_name)
                model = JoSE(
                    corpus.documents, epochs=corpus.epochs, workers=options.workers, **settings
                )
                cells.append(
                    common.slashed(common.scores(options.data, corpus_name, model).values())
                )
        common.print_row(name, *cells)


if __name__ == "__main__":
    main()
