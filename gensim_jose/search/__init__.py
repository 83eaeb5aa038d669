"""Search by meaning and by keywords together. A language needs the extra ``search``."""

from gensim_jose.search.index import SearchIndex

__all__ = ["SearchIndex"]
