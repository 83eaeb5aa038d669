"""The gensim plugin: the class ``JoSE``, with its training, inference and files.

Collections, topics, search and the command line use it only through ``interface`` and ``texts``.
"""
