"""A model together with its documents' texts. The commands are a thin layer over this."""

from gensim_jose.collection.collection import Collection

__all__ = ["Collection"]
