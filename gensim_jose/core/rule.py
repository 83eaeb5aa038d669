"""What the kernel needs to know: the rule's numbers, and the arrays that it acts on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gensim_jose.core.batch import Floats

# In pooling, a word that a document repeats counts by this power of its repeats.
REPEAT_POWER = 0.5


class BlockRule(NamedTuple):
    """The block step's own numbers."""

    negatives: int  # for each block; a multiple of 4
    pair_weight: float
    damping: float  # a positive's multiplier is 1 - damping * its score
    fading: float  # a pair weighs 1 / (1 + fading * the words between the two)
    short_length: float  # a document with fewer kept tokens gets a wider margin


class Rule(NamedTuple):
    """The constants in the equations of docs/how-it-works/training.md."""

    window: int
    shrink_windows: bool
    share_negatives: bool
    negatives: int  # for each window when shared, else for each positive
    fresh_negatives: int  # how many of the shared ones each step replaces
    pair_weight: float
    margin: float
    cosine_negatives: bool
    negative_rate: float  # a negative's learning rate, relative to a positive's
    document_weight: float  # in the anchor
    pooled_weight: float  # against 1 for the trained vector, in a finished document
    repeat_power: float  # a word that stands n times in a document is pooled n^power times
    block: BlockRule | None = None  # without it, so does training
    bag_size: int = 0  # kept tokens are shuffled within runs of this many


class Weights(NamedTuple):
    """C-ordered arrays. A rate scales the learning rate of one row; 0 freezes it."""

    # Written by training; only read by inference.
    words: Floats
    contexts: Floats
    documents: Floats
    # Only ever read.
    word_rates: Floats
    context_rates: Floats
    document_rates: Floats
    document_lengths: NDArray[np.int64]  # the number of tokens that carry the tag
    keep: NDArray[np.uint32]  # a token is kept if 32 random bits are at most this
    alias: NDArray[np.uint32]
    pool_weights: Floats
    centre: Floats  # the mean word vector, which pooling subtracts
