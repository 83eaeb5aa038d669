"""What a model remembers of its corpus and of its training."""

from __future__ import annotations

from typing import Any, Optional

from gensim_jose.model.views import Attribute, View


class History(View):
    corpus_count = Attribute[int]()
    corpus_total_words = Attribute[int]()
    effective_min_count = Attribute[float]()
    raw_vocab = Attribute[dict[Any, int]]()
    scanned_tags = Attribute[Optional[dict[str, Any]]]("_scanned_tags")  # the fields of a ``Tags``

    alpha = Attribute[float]()
    min_alpha = Attribute[float]()
    epochs = Attribute[int]()
    unfinished = Attribute[Optional[dict[str, Any]]]("_unfinished")  # the fields of a ``Schedule``
    stop_training = Attribute[bool]()

    epoch_losses = Attribute[list[float]]()
    running_training_loss = Attribute[float]()
    min_alpha_yet_reached = Attribute[float]()
    train_count = Attribute[int]()

    lifecycle_events = Attribute[Optional[list[dict[str, Any]]]]()

    def was_updated(self) -> bool:
        """Whether the vocabulary has grown, in which case the corpus's size is the last one's."""
        messages = (str(event.get("msg")) for event in self.lifecycle_events or ())
        return any(message.startswith("added ") for message in messages)

    def forget_training(self) -> None:
        self.epoch_losses = []
        self.train_count = 0
        self.min_alpha_yet_reached = self.alpha
