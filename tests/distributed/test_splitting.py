"""Cutting shards into parts for the actors to count."""

import codecs
import gzip

import local_ray  # noqa: F401 - before ray
import numpy as np
import pytest

pytest.importorskip("ray")

from helpers import temporary_folder
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.readers import FileReader, ReadOptions
from gensim_jose.distributed import splitting

# A byte-order mark within a file is part of a word, and a CR is a space.
TEXTS = st.lists(
    st.sampled_from(["a", "bé", " ", "\n", "\r\n", "\r", "\ufeff", "\n\n"]), max_size=40
)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(splitting, "MIN_PART_BYTES", 1)


def lines_of(parts, encoding=None):
    lexicon, lines = Lexicon(), []
    for part in parts:
        reader = FileReader([part.location], ReadOptions(encoding), True, span=part.span)
        for batch in reader.read(lexicon):
            lines += [each.tolist() for each in np.split(batch.tokens, batch.offsets[1:])[:-1]]
    return lexicon.words, lines


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(TEXTS, min_size=1, max_size=3), st.integers(2, 9))
def test_the_parts_hold_the_shards_own_lines(texts, actors):
    with temporary_folder() as folder:
        locations = [str(folder / f"{number}.txt") for number in range(len(texts))]
        for number, text in enumerate(texts):
            (folder / f"{number}.txt").write_bytes("".join(text).encode())
        parts = splitting.split(locations, actors, None)
        assert lines_of(parts) == lines_of(splitting.whole_shards(locations))
    assert {part.shard for part in parts} == set(range(len(texts)))
    assert {part.reader for part in parts} <= {None, *range(actors)}


@pytest.mark.parametrize("sizes", [[900], [300, 300, 300], [10, 0, 800, 90]])
@pytest.mark.parametrize("actors", [2, 4])
def test_every_actor_gets_about_as_many_lines(tmp_path, sizes, actors):
    paths = [tmp_path / f"{number}.txt" for number in range(len(sizes))]
    for path, size in zip(paths, sizes):
        path.write_bytes(codecs.BOM_UTF8 * bool(size) + b"red apples\r\n" * size)
    parts = splitting.split(list(map(str, paths)), actors, None)
    for actor in range(actors):
        _, lines = lines_of([part for part in parts if part.reader == actor])
        assert len(lines) == pytest.approx(900 / actors, abs=2)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("a.txt.gz", gzip.compress(b"red\n" * 99, 0, mtime=0), None),
        ("a.txt", "red\n".encode("utf-16") * 99, None),
        ("a.txt", "red\n".encode("utf-16-le") * 99, "utf-16-le"),
        ("a.txt", b"red\n" * 99, "latin-1"),
        ("a.txt", b"red\r" * 99, None),
    ],
    ids=["compressed", "marked UTF-16", "UTF-16", "Latin-1", "CR"],
)
def test_a_file_that_must_be_read_from_its_start_stays_whole(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content)
    locations = [str(tmp_path / name)]
    assert splitting.split(locations, 2, encoding) == splitting.whole_shards(locations)
