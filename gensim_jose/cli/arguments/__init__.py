"""The commands' arguments and help texts, from which docs/reference/commands.rst is generated.

These modules import neither NumPy nor gensim, so that ``--help`` is fast. In a help text, write a
percent sign as ``%%``, and avoid characters that are markup in reStructuredText.
"""
