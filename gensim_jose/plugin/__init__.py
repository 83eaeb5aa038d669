"""The gensim plugin: the class ``JoSE``, with its training, inference and storage.

Start reading at ``jose.py``. The class is built in three layers on top of gensim's ``Doc2Vec``:
``model.base.BaseModel`` (attributes and vocabulary), ``persistence.StoredModel`` (saving and
loading) and ``jose.JoSE`` (the constructor, training and inference).

Collections, topics, search and the command line use the plugin only through ``interface`` and
``texts``.
"""
