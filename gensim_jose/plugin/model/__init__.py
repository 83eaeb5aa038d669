"""The data structures of a model.

- ``base`` has the model's base class, and ``vocabulary`` the steps that build a vocabulary.
- ``embedding`` has the word and context vectors, and all else that inference needs.
- ``documents`` has ``model.dv``, whose read-only base class is in ``document_rows``. ``tagging``
  matches a corpus against it, and ``placement`` assigns rows to new tags.
- ``settings`` and ``weights`` derive the kernel's parameters and lookup tables.
- ``pooling`` and ``concentration`` compute each word's weight in a document vector.
"""
