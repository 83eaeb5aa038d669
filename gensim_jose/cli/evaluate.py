"""``gensim-jose evaluate``: score a model against labels or word pairs."""

from __future__ import annotations

import itertools
import logging
from argparse import Namespace
from typing import Any

import numpy as np

from gensim_jose import evaluation
from gensim_jose.cli import labels, models, output
from gensim_jose.corpus.tables.layout import Column
from gensim_jose.plugin.interface import JoSE
from gensim_jose.storage.locations import display_name

logger = logging.getLogger(__name__)


def _read_labelled_vectors(model: JoSE, options: Namespace) -> tuple[Any, list[str], Any]:
    """Return the labelled documents' vectors, their labels, and a mask of the training documents.

    The mask is None without --split-column.
    """
    split_column = [Column(options.split_column, "split_column")] if options.split_column else []
    rows, records = labels.read_labels(model, options.labels, options, *split_column)
    is_wordless = model.dv.is_wordless[rows]
    if is_wordless.any():
        logger.warning("left out %i documents that have no known word", is_wordless.sum())
    rows, records = rows[~is_wordless], list(itertools.compress(records, ~is_wordless))
    if len(rows) < 5:
        raise ValueError(f"only {len(rows)} documents have a label; at least 5 are needed")
    is_train = None
    if options.split_column:
        splits = [record[1].lower() for record in records]
        if set(splits) != {"train", "test"}:
            raise ValueError(
                "the split column must contain both train and test and nothing else, "
                f"not {sorted(set(splits))[:5]}"
            )
        is_train = np.array(splits) == "train"
    return model.dv.vectors[rows], [record[0] for record in records], is_train


def run(options: Namespace) -> None:
    if not options.labels and not options.word_pairs:
        raise ValueError("give --labels, --word-pairs or both")
    model = models.load(options)
    word_scores = {
        display_name(file): evaluation.word_similarity(
            model.wv, evaluation.read_word_pairs(file, options.encoding)
        )
        for file in options.word_pairs
    }
    document_scores = {}
    if options.labels:
        vectors, classes, is_train = _read_labelled_vectors(model, options)
        document_scores["clustering"] = evaluation.clustering(vectors, classes)
        document_scores["classification"] = evaluation.classification(vectors, classes, is_train)
    lines = (
        f"{task}: " + ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
        for task, scores in (*document_scores.items(), *word_scores.items())
    )
    result = {**document_scores, **({"word_similarity": word_scores} if word_scores else {})}
    output.print_result(options, result, lines)
