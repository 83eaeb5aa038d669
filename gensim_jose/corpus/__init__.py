"""Turns a corpus argument into batches of token ids.

1. ``sources`` checks the argument, and chooses one of the readers in ``readers``.
2. The reader splits raw text (``tokenizers``), numbers the words and tags (``lexicon``), and yields
   batches. Files and tables go through the compiled scanner (``scanning``), and other Python
   iterables through ``documents``.
3. ``counts`` counts the batches to build a vocabulary, and ``encoded`` stores them, so that
   training can read them repeatedly and in random order.
"""
