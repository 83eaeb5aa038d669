"""A model's validated settings, and the kernel's ``Rule`` that is derived from them.

docs/how-it-works/training.md explains the constants, and benchmarks/ablation.py measures the effect
of most of them.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gensim_jose.core import arguments
from gensim_jose.core.rule import REPEAT_POWER, BlockRule, Rule
from gensim_jose.storage.locations import Location

# When negative samples are shared, `negative` times this many are drawn.
SHARED_NEGATIVES_FACTOR = 2

# These four apply only with refine=True.
START_BIAS = 3.0  # an initial vector is a random direction plus this times the first axis
NEGATIVE_RATE = 0.85  # a negative sample's learning rate, relative to a positive word's
DOCUMENT_WEIGHT = 0.75  # the document's weight in an anchor, relative to the context's
POOLED_WEIGHT = 4.0  # the pooled vector's weight in final pooling, relative to the trained one's

# A wider window than the first number is treated as a bag of words. Its tokens are shuffled, and
# then trained with a window of the second number.
MAX_ORDERED_WINDOW = 50
SHUFFLED_WINDOW = 15

# Constants of the block step.
PAIR_WEIGHT = 1.15  # scales the weight of every pair
DAMPING = 0.7  # shortens the step of a positive word that is already close to its anchor
FADING = 0.8  # how quickly a pair's weight falls with the distance between its words
SHORT_LENGTH = 48  # a document with fewer tokens after subsampling gets a larger margin

SettingsT = TypeVar("SettingsT", bound="Settings")


@dataclass(frozen=True)
class Settings:
    """The validated attributes of a model that affect its vectors, in training and inference."""

    window: int
    shrink_windows: bool
    negative: int
    share_negatives: bool
    negative_step: str
    ns_exponent: float
    margin: float
    sample: float
    refine: bool
    seed: int
    pooling: str
    subwords: bool

    @classmethod
    def read(cls: type[SettingsT], attributes: Mapping[str, object]) -> SettingsT:
        """Validate a model's attributes, which the user may have changed since construction."""
        values = {name: attributes[name] for name in cls.__dataclass_fields__}
        return cls(**arguments.checked(**values))

    @classmethod
    def of(cls: type[SettingsT], model: Any) -> SettingsT:
        """Return a model's settings, reusing the cached settings if the attributes are unchanged.

        Validating them in every call would dominate the time to infer one document.
        """
        tables = model.embedding.lookup_tables
        if tables and isinstance(tables.settings, cls) and tables.settings.equal_to(vars(model)):
            return tables.settings
        return cls.read(vars(model))

    def equal_to(self, attributes: Mapping[str, object]) -> bool:
        """Return whether a model's attributes are still the same objects as these settings."""
        return all(attributes[name] is value for name, value in vars(self).items())

    @property
    def start_bias(self) -> float:
        return START_BIAS if self.refine else 0

    def _block_rule(self) -> BlockRule | None:
        """Return the block step's parameters, or None if the settings need the window step."""
        if not (self.share_negatives and self.negative_step == "plain"):
            return None
        negatives = 4 * math.ceil(self.negative * SHARED_NEGATIVES_FACTOR / 4)
        # More negatives make the gradient less noisy, so the step grows with the square root of
        # their number.
        pair_weight = PAIR_WEIGHT * math.sqrt(self.negative) / negatives
        return BlockRule(
            negatives=negatives,
            pair_weight=pair_weight,
            damping=DAMPING,
            fading=FADING if self.shrink_windows else 0,
            short_length=SHORT_LENGTH if self.refine else 0,
        )

    def rule(self) -> Rule:
        """Return the parameters of the kernel's update rule."""
        factor = SHARED_NEGATIVES_FACTOR if self.share_negatives else 1
        is_bag = self.window > MAX_ORDERED_WINDOW
        return Rule(
            window=SHUFFLED_WINDOW if is_bag else self.window,
            bag_size=min(self.window + 1, 2**31 - 1) if is_bag else 0,
            shrink_windows=self.shrink_windows,
            share_negatives=self.share_negatives,
            negatives=self.negative * factor,
            fresh_negatives=self.negative,
            pair_weight=1 / factor,
            margin=self.margin,
            cosine_negatives=self.negative_step == "cosine",
            negative_rate=NEGATIVE_RATE if self.refine else 1,
            document_weight=DOCUMENT_WEIGHT if self.refine else 1,
            pooled_weight=POOLED_WEIGHT if self.refine else 0,
            repeat_power=REPEAT_POWER,
            block=self._block_rule(),
        )


@dataclass(frozen=True)
class TrainingSettings(Settings):
    """``Settings``, plus the attributes that control how a training run is executed."""

    workers: int
    repeatable: bool
    batch_words: int
    shuffle: bool
    progress: bool | None
    temp_dir: Location | None
