"""Reads and writes local files and URLs.

``files`` is the entry point for bytes, ``text`` for lines of text, and ``plain`` for this package's
own file formats. A truncated transfer raises an error, and a failed write leaves the old file
intact. ``atomic`` ensures that for local files, and ``transports`` for remote ones.
"""
