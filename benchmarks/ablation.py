"""The defaults, with one of their parts undone at a time."""

from __future__ import annotations

import contextlib
from typing import Any
from unittest import mock

import common
import numpy as np

from gensim_jose import JoSE
from gensim_jose.plugin.model import pooling, settings, weights
from gensim_jose.plugin.training import final_pooling

EVEN = weights.Scale(1, 0)
# Lower-case names are JoSE's arguments, upper-case ones the constants of these modules.
MODULES = (settings, weights, pooling, final_pooling)
POOLING: dict[str, dict[str, Any]] = {
    "no final pooling": {"POOLED_WEIGHT": 0},
    "pooling by frequency": {"pooling": "frequency"},
    "one round": {"ROUNDS": 1},
    "no levelling off": {"KNEE": 1000, "LONG_DOCUMENTS_FLOOR": 0},
    "no count^0.1": {"COUNT_POWER": 0},
    "no floor for long documents": {"LONG_DOCUMENTS_FLOOR": 0},
    "sample 1e-4": {"sample": 1e-4},
}
TRAINING: dict[str, dict[str, Any]] = {
    "none: the defaults": {},
    "no damping": {"DAMPING": 0},
    "no fading": {"FADING": 0, "PAIR_WEIGHT": 0.6},
    "one margin for all lengths": {"SHORT_LENGTH": 0},
    "one learning rate for all rows": {"WORD_SCALE": EVEN, "DOCUMENT_SCALE": EVEN},
    "start anywhere on the sphere": {"START_BIAS": 0},
    "negative rate and document weight 1": {"NEGATIVE_RATE": 1, "DOCUMENT_WEIGHT": 1},
}
CHANGES = TRAINING | POOLING


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=CHANGES, metavar="NAME")
    options = parser.parse_args()

    def scores(name: str, arguments: dict[str, Any]) -> list[float]:
        corpus = common.load(options.data, name)
        model = JoSE(corpus.documents, epochs=corpus.epochs, workers=options.workers, **arguments)
        return list(common.scores(options.data, name, model).values())

    common.print_machine()
    common.print_header("Change", "Tuning half", "Movies", "Words")
    for name in options.changes:
        change = CHANGES[name]
        arguments = {key: value for key, value in change.items() if key.islower()}
        with contextlib.ExitStack() as stack:
            for key in change.keys() - arguments:
                (module,) = (each for each in MODULES if hasattr(each, key))
                stack.enter_context(mock.patch.object(module, key, change[key]))
            half = np.mean([scores(corpus, arguments) for corpus in common.TUNING], axis=0)
            words = scores("wiki", arguments) if name in TRAINING else []
            cells = half, scores(common.MOVIES, arguments), words
        common.print_row(name, *map(common.slashed, cells))


if __name__ == "__main__":
    main()
