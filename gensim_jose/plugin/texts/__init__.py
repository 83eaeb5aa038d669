"""``MODEL.texts``: the SQLite database beside a model's file that stores its documents' texts.

``database`` has the schema and the queries. ``finding`` locates a model's database, ``reading``
opens it, and ``writing`` changes or replaces it safely. ``info`` is what the model's own file
records about its collection. ``counting``, ``forms`` and ``word_counts`` produce the word counts
that the database stores for keyword search.

A `store` is ``model.dv`` or a snapshot of it, and a *row* is an index into the store. Rows shift
when documents are removed, so the database identifies each document by its *serial number*, which
never changes and is never reused.
"""
