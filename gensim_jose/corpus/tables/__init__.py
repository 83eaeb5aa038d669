"""Reads and writes tables: CSV, TSV, JSON, JSON Lines, Parquet, xlsx and data frames.

Reading has these steps:

1. ``corpus`` (for ``TableCorpus``) or ``inputs`` (for commands and collections) turns the user's
   options into a ``Layout`` and a list of ``Column``, which ``layout`` defines.
2. ``table`` lists the files, and passes each to the reader of its format: ``delimited``,
   ``sheets``, ``json_objects`` or ``frames``. Each reader yields runs of consecutive rows, as
   ``RowBatch``.
3. ``records`` selects the requested columns, converts their cells with ``cells``, and checks the
   ids.

``writing`` is the entry point for writing a table.
"""
