"""JoSE, Spherical Text Embedding, as a drop-in replacement for gensim's Doc2Vec."""

from __future__ import annotations

import importlib
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gensim_jose.collection import Collection
    from gensim_jose.corpus.encoded import EncodedCorpus
    from gensim_jose.corpus.tables.corpus import TableCorpus
    from gensim_jose.plugin.jose import JoSE

__version__ = "0.4.0"
__all__ = ["Collection", "EncodedCorpus", "JoSE", "TableCorpus"]

# Imported on first use: gensim takes a second, which the command line's help should not.
_HOMES = {
    "Collection": "gensim_jose.collection",
    "EncodedCorpus": "gensim_jose.corpus.encoded",
    "JoSE": "gensim_jose.plugin.jose",
    "TableCorpus": "gensim_jose.corpus.tables.corpus",
    "Space": "gensim_jose.plugin.migration",
    "new_model": "gensim_jose.plugin.persistence",
}
# Users' pickles from before version 0.4 look for JoSE and the last two names in these modules.
for _old_module in ("jose", "persistence", "model", "model.space"):
    sys.modules[f"{__name__}.{_old_module}"] = sys.modules[__name__]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
