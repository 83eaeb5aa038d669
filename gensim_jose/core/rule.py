"""The inputs of the compiled kernel: the constants of the update rule, and the model's arrays.

docs/how-it-works/training.md explains the block step and the window step. "Kept" tokens are those
that remain after subsampling.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats

# A word that occurs n times in a document has the weight n ** REPEAT_POWER in pooling.
REPEAT_POWER = 0.5


class BlockRule(NamedTuple):
    """The constants that only the block step uses."""

    negatives: int  # negative samples in each step; a multiple of 4
    pair_weight: float  # the weight of one active (positive, negative) pair
    damping: float  # a positive's multiplier is 1 - damping * its score
    fading: float  # a pair's weight is divided by 1 + fading * the number of words between them
    short_length: float  # a document with fewer kept tokens gets a wider margin


class Rule(NamedTuple):
    """The constants in the equations of docs/how-it-works/training.md."""

    window: int
    shrink_windows: bool
    share_negatives: bool
    negatives: int  # per window if `share_negatives`, otherwise per positive
    fresh_negatives: int  # how many of the shared negatives each window step replaces
    pair_weight: float  # the weight of one active (positive, negative) pair in the window step
    margin: float
    cosine_negatives: bool  # whether a negative's step is scaled by its cosine to the anchor
    negative_rate: float  # a negative's learning rate, relative to a positive's
    document_weight: float  # an anchor is context + document_weight * document
    pooled_weight: float  # final pooling gives unit(trained + pooled_weight * pooled)
    repeat_power: float  # see REPEAT_POWER
    block: BlockRule | None = None  # if None, training uses the window step, as inference does
    bag_size: int = 0  # if positive, kept tokens are shuffled within groups of this size


class Weights(NamedTuple):
    """A model's arrays, all C-contiguous.

    Each of the "rates" multiplies the learning rate of one row. A rate of 0 freezes the row.
    """

    # Training writes to these three matrices. Inference only reads them.
    words: Floats
    contexts: Floats
    documents: Floats
    # The kernel never writes to the remaining arrays.
    word_rates: Floats
    context_rates: Floats
    document_rates: Floats
    document_lengths: NDArray[np.int64]  # the total number of tokens under each tag
    keep: NDArray[np.uint32]  # a token is kept if a random uint32 is at most its word's value
    alias: NDArray[np.uint32]  # the table for drawing negatives, from ``alias_table``
    pool_weights: Floats  # each word's weight in pooling
    centre: Floats  # the mean word vector, which pooling subtracts
