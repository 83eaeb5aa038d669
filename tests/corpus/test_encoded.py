"""The store of token ids, temporary and kept."""

import os
import pickle
import sys
from collections import Counter

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import (
    EachEpoch,
    assert_same_model,
    run_python,
    small_model,
    topical_documents,
    train,
    write_lines,
)

from gensim_jose import EncodedCorpus
from gensim_jose.corpus import encoded, store
from gensim_jose.plugin.training import feed


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(store, "BLOCK_TOKENS", 100)
    monkeypatch.setattr(feed, "GROUP_BLOCKS", 5)


@pytest.mark.parametrize("tag", [int, np.int64, str, lambda n: -n])
@pytest.mark.parametrize("settings", [{}, {"min_count": 40, "shuffle": False}], ids=str)
def test_it_trains_as_its_documents_do(tmp_path, tag, settings):
    documents = topical_documents(tag=tag)
    EncodedCorpus.build(tmp_path / "ids", iter(documents)).close()
    with pickle.loads(pickle.dumps(EncodedCorpus(tmp_path / "ids"))) as corpus:
        assert (len(corpus), corpus.total_words) == (60, 1800)
        assert_same_model(small_model(corpus, **settings), small_model(documents, **settings))


def test_it_is_remapped_to_another_vocabulary(documents, tmp_path):
    corpus = EncodedCorpus.build(
        tmp_path / "ids", corpus_file=write_lines(tmp_path / "txt", documents)
    )
    other = topical_documents(30, seed=5)[::-1] + topical_documents(5, prefix="other")
    direct, remapped = (small_model(other, min_count=18) for _ in range(2))
    train(direct, [words for words, _ in documents])
    remapped.train(corpus, epochs=4)
    assert_same_model(remapped, direct)


def test_the_first_release_s_corpus_opens_whole():
    """Never regenerate this file: it stands for what users have stored."""
    corpus = EncodedCorpus(os.path.join(os.path.dirname(__file__), "data", "format-1.ids"))
    documents = [
        TaggedDocument(["é", "b", "é"], [0, "x"]),
        TaggedDocument([], [1]),
        TaggedDocument(["b", "c"], [2]),
    ]
    assert_same_model(small_model(corpus), small_model(documents))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-5], "truncated"),
        (lambda data: data[:20], "truncated"),
        (lambda data: b"a line of plain text", "not an encoded corpus"),
        (lambda data: data[:8] + b"\3" + data[9:], "version 3.*upgrade"),
        (lambda data: data[:2000] + b"\7\7" + data[2002:], "damaged at byte"),
    ],
)
def test_a_bad_file_is_named(documents, tmp_path, change, message):
    EncodedCorpus.build(path := tmp_path / "ids", documents).close()
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=f"ids .*{message}"):
        small_model(EncodedCorpus(path))


def test_a_failed_build_keeps_the_old_file(documents, tmp_path):
    path = write_lines(tmp_path / "corpus.txt", documents)
    before = path.read_bytes()
    with pytest.raises(ValueError, match="is the input"):
        EncodedCorpus.build(path, corpus_file=path)
    with pytest.raises(TypeError, match=r"str.*int"):
        EncodedCorpus.build(path, [TaggedDocument(["a"], [("post", 1)])])
    assert (os.listdir(tmp_path), path.read_bytes()) == (["corpus.txt"], before)


def test_groups_of_blocks_mix_a_sorted_corpus_and_lose_nothing(small_blocks, tmp_path):
    corpus = EncodedCorpus.build(tmp_path / "ids", topical_documents(400))
    source, random = feed.Feed(small_model(corpus), corpus), np.random.default_rng(0)
    epochs = [[batch.tags for batch in source.batches(random)] for _ in range(2)]
    for groups in epochs:
        assert Counter(np.concatenate(groups)) == Counter(range(400))
        assert max(map(len, groups)) <= 20
        assert np.mean([np.ptp(group) for group in groups]) > 200
    assert not np.array_equal(epochs[0][0], epochs[1][0])


@pytest.mark.skipif(sys.platform != "linux", reason="finds nameless files through /proc")
@pytest.mark.parametrize("ending", [None, ZeroDivisionError, KeyboardInterrupt])
def test_a_large_corpus_moves_to_temp_dir_and_is_removed(
    documents, tmp_path, monkeypatch, small_blocks, ending
):
    def files_there():
        links = (f"/proc/self/fd/{number}" for number in os.listdir("/proc/self/fd"))
        return sum(os.path.realpath(link).startswith(str(tmp_path)) for link in links)

    def check(model):
        assert files_there() == 1
        if ending:
            raise ending

    in_memory = small_model(documents)
    monkeypatch.setattr(encoded, "MEMORY_BYTES", 1000)
    if ending:
        with pytest.raises(ending) as _caught:  # keeps the frames, and what they hold, alive
            small_model(documents, temp_dir=tmp_path, callbacks=[EachEpoch(check)])
    else:
        assert_same_model(
            small_model(documents, temp_dir=tmp_path, callbacks=[EachEpoch(check)]), in_memory
        )
    assert (files_there(), os.listdir(tmp_path)) == (0, [])


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_is_explained():
    code = """
        import resource
        from gensim_jose.corpus import encoded

        encoded.MEMORY_BYTES = 1000
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, -1))
        try:
            small_model(topical_documents())
        except OSError as error:
            print(error)
    """
    assert "choose another folder (temp_dir=" in run_python(code)
