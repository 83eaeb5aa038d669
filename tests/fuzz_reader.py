"""Fuzz the file reader against ``str.split``. docs/development.md has the command."""

import codecs
import sys
import tempfile
from pathlib import Path

import atheris
from read_back import read_back

from gensim_jose.storage import text


def expected_lines(data):
    content = data.decode("utf-8-sig")
    lines = content.split("\n" if "\n" in content else "\r")
    return [line.split() for line in (lines if lines[-1] else lines[:-1])]


def check(data):
    if not data:
        return
    text.CHUNK_BYTES, data = 4 + data[0] ** 2, data[1:]
    path.write_bytes(data)
    try:
        found = read_back(path)
    except ValueError as error:
        found = error
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        return
    try:
        expected = expected_lines(data)
    except UnicodeDecodeError:
        assert isinstance(found, ValueError), data
    else:
        assert found == expected or (b"\0" in data and "binary" in str(found)), data


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.txt")
        atheris.Setup(sys.argv, check)
        atheris.Fuzz()
