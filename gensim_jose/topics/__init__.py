"""Topics: clusters of a model's documents, described by their most distinctive words.

``TopicModel`` (in ``topic_model``) is the entry point. ``fitting`` outlines the steps of a first
fit, and ``refitting`` those of every later fit. All that a fit learns is in a ``State``.

The modules of this package share these terms:

- A *row* is an index into ``model.dv``. A *position* is an index into a list of rows, usually into
  ``DocumentSnapshot.rows``.
- A *serial number* identifies a document even when its row changes. Newer documents have higher
  serial numbers.
- A *leaf* is a cluster in the tree of centroids (see ``tree``). Each document is assigned to a
  leaf, and a topic consists of one or more leaves.
- To *place* a document is to assign it to an existing leaf, or to decide that it is an *outlier*,
  which belongs to no topic.
- A *new subject* is a group of similar new documents that no earlier documents resemble.
- A *pinned* document may not move into a new subject. A fit that assigns all documents afresh
  pins them all, and a refit pins those that it moves.
- The *space* of a model is the coordinate system of its vectors. Retraining changes the space.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from gensim_jose.topics.topic import Topic

if TYPE_CHECKING:
    from gensim_jose.topics.topic_model import TopicModel, find_topics

__all__ = ["Topic", "TopicModel", "find_topics"]


def __getattr__(name: str) -> Any:
    """Import ``topic_model`` on first use, so that ``add`` works without scikit-learn."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("gensim_jose.topics.topic_model"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
