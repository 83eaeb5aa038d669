"""Topics: clusters of documents, described by their telling words."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from gensim_jose.topics.topic import Topic

if TYPE_CHECKING:
    from gensim_jose.topics.topic_model import TopicModel, find_topics

__all__ = ["Topic", "TopicModel", "find_topics"]


def __getattr__(name: str) -> Any:
    """These need scikit-learn, which placing new documents in stored topics does not."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gensim_jose.topics.topic_model"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
