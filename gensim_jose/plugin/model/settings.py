"""A model's settings, checked, and the kernel's ``Rule`` that follows from them.

docs/how-it-works/training.md gives the measured effect of each constant.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from gensim_jose.core import arguments
from gensim_jose.core.rule import REPEAT_POWER, BlockRule, Rule
from gensim_jose.storage.locations import Location

NEGATIVES_SHARED = 2  # shared negatives a window, for each unit of `negative`
START_BIAS = 3.0  # rows start at a random direction plus this times the first axis
NEGATIVE_RATE = 0.85
DOCUMENT_WEIGHT = 0.75
POOLED_WEIGHT = 4.0
# A window wider than this is a bag: its words are shuffled, and then seen through a narrow one.
WIDEST_WINDOW = 50
WINDOW_IN_A_BAG = 15

# Constants of the block step.
PAIR_WEIGHT = 1.15
DAMPING = 0.7
FADING = 0.8
SHORT_LENGTH = 48

Kind = TypeVar("Kind", bound="Settings")


@dataclass(frozen=True)
class Settings:
    """What decides the vectors, in training and in inference."""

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
    def read(cls: type[Kind], attributes: Mapping[str, object]) -> Kind:
        """Check a model's attributes, which users may have set to anything since it was made."""
        given = {name: attributes[name] for name in cls.__dataclass_fields__}
        return cls(**arguments.checked(**given))

    @classmethod
    def of(cls: type[Kind], model: Any) -> Kind:
        """Return a model's settings. Checking them anew would be most of one inference's time."""
        tables = model.embedding.tables
        if tables and isinstance(tables.settings, cls) and tables.settings.equal_to(vars(model)):
            return tables.settings
        return cls.read(vars(model))

    def equal_to(self, attributes: Mapping[str, object]) -> bool:
        """Whether a model's attributes are still these settings, without checking each again."""
        return all(attributes[name] is value for name, value in vars(self).items())

    @property
    def start_bias(self) -> float:
        return START_BIAS if self.refine else 0

    def _block_rule(self) -> BlockRule | None:
        if not (self.share_negatives and self.negative_step == "plain"):
            return None
        negatives = 4 * math.ceil(self.negative * NEGATIVES_SHARED / 4)
        # More negatives give a less noisy step, which can be longer by the root of their number.
        pair_weight = PAIR_WEIGHT * math.sqrt(self.negative) / negatives
        return BlockRule(
            negatives=negatives,
            pair_weight=pair_weight,
            damping=DAMPING,
            fading=FADING if self.shrink_windows else 0,
            short_length=SHORT_LENGTH if self.refine else 0,
        )

    def rule(self) -> Rule:
        shared = NEGATIVES_SHARED if self.share_negatives else 1
        is_bag = self.window > WIDEST_WINDOW
        return Rule(
            window=WINDOW_IN_A_BAG if is_bag else self.window,
            bag_size=min(self.window + 1, 2**31 - 1) if is_bag else 0,
            shrink_windows=self.shrink_windows,
            share_negatives=self.share_negatives,
            negatives=self.negative * shared,
            fresh_negatives=self.negative,
            pair_weight=1 / shared,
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
    """The settings above, and those that say how a run is carried out."""

    workers: int
    repeatable: bool
    batch_words: int
    shuffle: bool
    progress: bool | None
    temp_dir: Location | None
