"""The ``gensim-jose`` command. Its modules are not public API."""
