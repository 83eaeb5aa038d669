"""``corpus_file``: the same model as ``TaggedLineDocument``, however the file was saved."""

import bz2
import codecs
import gzip
import lzma
import os
import sys
import threading
from collections import Counter
from unittest import mock

import numpy as np
import pytest
import smart_open
from gensim.models import Doc2Vec
from gensim.models.doc2vec import TaggedDocument, TaggedLineDocument
from helpers import assert_same_model, small_model, topical_documents, write_lines
from hypothesis import given, settings
from hypothesis import strategies as st
from read_back import read_back

from gensim_jose import EncodedCorpus
from gensim_jose.core import batch
from gensim_jose.plugin.training import jobs as workers
from gensim_jose.storage import text

SPACES = [chr(code) for code in range(sys.maxunicode + 1) if chr(code).isspace()]
CLEAN = "".join(
    " ".join(words) + " café\n" * (1 + (n == 5)) + "\n" * (n == 9)
    for words, (n,) in topical_documents(20)
)


@pytest.fixture(params=[text.CHUNK_BYTES, 61], ids=["one chunk", "many chunks"])
def any_chunks(request, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", request.param)


@pytest.fixture
def file_of(tmp_path):
    def write(data, name="corpus.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return write


@pytest.fixture
def clean_model(file_of):
    return small_model(TaggedLineDocument(str(file_of(CLEAN, "clean.txt"))))


letters = st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from(
    [*SPACES, *"ab\n ‐¢ᚁ、"]
)


@settings(max_examples=300)
@given(st.text(letters), st.integers(4, 40))
def test_any_text_is_split_as_str_split_does(tmp_path_factory, content, chunk_bytes):
    content = f"x\n{content}\n"
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(content.encode())
    with (
        mock.patch.object(text, "CHUNK_BYTES", chunk_bytes),
        mock.patch("gensim_jose.corpus.scanning._SEEN_WORDS", 5),
    ):
        assert read_back(path) == [words for words, _ in TaggedLineDocument(str(path))]


def test_every_character_is_a_space_or_not_as_in_python(file_of):
    content = "".join(f"a{chr(code)}b " for code in range(0x10000) if not 0xD800 <= code < 0xE000)
    assert read_back(file_of(content)) == [line.split() for line in content.split("\n")]


def test_long_words_that_differ_only_in_the_middle_or_by_nul(file_of):
    words = [f"{'x' * 9}{n}{'x' * 9}" for n in range(3000)] + ["\0a", "a", "a\0"]
    assert read_back(file_of(" ".join(words * 2))) == [words * 2]


@pytest.mark.parametrize("options", [{}, {"max_vocab_size": 200}, {"min_count": 2}], ids=str)
def test_the_vocabulary_is_doc2vecs(lee, tmp_path, options):
    path = write_lines(tmp_path / "lee.txt", lee)
    ours, theirs = small_model(workers=3, **options), Doc2Vec(**{"min_count": 1, **options})
    ours.build_vocab(corpus_file=path)
    theirs.build_vocab(corpus_file=str(path))
    assert ours.wv.index_to_key == theirs.wv.index_to_key
    assert ours.wv.expandos["count"].tolist() == theirs.wv.expandos["count"].tolist()
    assert (ours.corpus_count, ours.corpus_total_words) == (300, theirs.corpus_total_words)


SAVED = {
    "clean": CLEAN,
    "utf-8 mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16 le": codecs.BOM_UTF16_LE + CLEAN.replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16 be": codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "stray cr": CLEAN.replace(" ", "\r", 3).replace(" caf", "\rcaf"),
    "tabs": CLEAN.replace(" ", "\t"),
    "trailing spaces": CLEAN.replace("\n", "  \n"),
    "no final newline": CLEAN[:-1],
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(file_of, clean_model, data, any_chunks):
    assert_same_model(small_model(corpus_file=file_of(data)), clean_model)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-8-sig", "gb18030"])
def test_another_encoding(file_of, clean_model, encoding, any_chunks):
    path = file_of(CLEAN.encode(encoding))
    assert_same_model(small_model(corpus_file=path, encoding=encoding), clean_model)
    stepwise = small_model()
    stepwise.build_vocab(corpus_file=path, encoding=encoding)
    stepwise.train(corpus_file=path, epochs=4, encoding=encoding)
    assert_same_model(stepwise, clean_model)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_compressed_files_whole_and_truncated(tmp_path, clean_model, suffix):
    path = tmp_path / f"corpus.txt{suffix}"
    with smart_open.open(path, "wb") as stream:
        stream.write(CLEAN.encode())
    assert_same_model(small_model(corpus_file=f"file://{path}"), clean_model)
    os.truncate(path, path.stat().st_size - 3)
    with pytest.raises(OSError, match=f"cannot read .*{path.name}"):
        small_model(corpus_file=path)


def test_lines_are_numbered_across_a_list_of_files(file_of, clean_model, any_chunks, caplog):
    lines = CLEAN.splitlines(keepends=True)
    shards = [
        file_of("".join(lines[:3])[:-1], "a.txt"),
        file_of("", "b.txt"),
        str(file_of(gzip.compress("".join(lines[3:]).encode("utf-16")), "c.txt.gz")),
    ]
    assert_same_model(small_model(corpus_file=shards), clean_model)
    assert "b.txt is empty" in caplog.text


def test_blank_lines_keep_their_rows(file_of):
    model = small_model(corpus_file=file_of("a b\n\nc d\n \n"))
    assert model.dv.expandos["word_count"].tolist() == [2, 0, 2, 0]


@pytest.mark.parametrize("length", [20_000, 25_001])
def test_a_long_line_is_shared_out_and_trained_in_full(tmp_path, monkeypatch, length):
    monkeypatch.setattr(text, "CHUNK_BYTES", 7001)
    documents = [
        TaggedDocument(topical_documents(1, length)[0].words, [0]),
        *topical_documents(4)[1:],
    ]
    path = write_lines(tmp_path / "long.txt", documents)
    model = small_model(corpus_file=path, epochs=1)
    assert_same_model(model, small_model(documents, epochs=1))
    sizes, run = [], workers.Job.run

    def measured(job):
        sizes.append(job.tokens)
        return run(job)

    monkeypatch.setattr(workers.Job, "run", measured)
    model.workers, before = 2, model.dv.vectors.copy()
    assert model.train(corpus_file=path, epochs=1) == (length + 90, length + 90)
    assert max(sizes) < 2 * batch.PIECE_TOKENS
    assert (model.dv.vectors != before).any(axis=1).all()


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once(tmp_path, clean_model):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_same_model(small_model(corpus_file=pipe), clean_model)


BAD = {
    "latin-1": (b"fine\n" * 40 + b"caf\xe9 au lait\n", {}, r"line 41: b'\\xe9'.*encoding="),
    "cut character": (b"fine\rfine\rcaf\xc3", {}, r"line 3: b'\\xc3'"),
    "not cp1252": (b"fine\n" * 40 + b"a \x81\n", {"encoding": "cp1252"}, r"line 41: b'\\x81'"),
    "cut utf-16": (("fine\n" * 40).encode("utf-16") + b"a", {}, "line 41"),
    "unmarked utf-16": (CLEAN.encode("utf-16-le"), {}, "binary.*utf-16"),
    "unnamed gzip": (gzip.compress(CLEAN.encode(), mtime=0), {}, "binary.*suffix"),
    "unnamed xz": (lzma.compress(CLEAN.encode()), {}, "binary.*suffix"),
    "unnamed bzip2": (bz2.compress(CLEAN.encode()), {}, "binary.*suffix"),
    "zeros": (bytes(1000), {}, "binary"),
    "empty": (b"", {}, "is empty"),
    "blank": (codecs.BOM_UTF8 + b" \r\n\r\n", {}, "is empty"),
}


@pytest.mark.parametrize(("data", "options", "message"), BAD.values(), ids=BAD)
def test_a_bad_file_is_named_with_the_remedy(
    file_of, data, options, message, any_chunks, no_thread_left
):
    with pytest.raises(ValueError, match=f"corpus.txt.*{message}"):
        small_model(corpus_file=file_of(data), workers=2, **options)


def test_an_error_gives_the_line_within_its_own_file(file_of):
    with pytest.raises(ValueError, match=r"second\.txt, line 2"):
        small_model(corpus_file=[file_of(CLEAN), file_of(b"a\n\xff\n", "second.txt")])


@pytest.mark.parametrize("length", [text.MAX_TOKEN_BYTES + 1, 3 * text.CHUNK_BYTES])
def test_the_limit_on_a_token(file_of, length):
    assert len(read_back(file_of("x" * text.MAX_TOKEN_BYTES))[0]) == 1
    with pytest.raises(ValueError, match=r"line 2.*token"):
        small_model(corpus_file=file_of("a b\nc " + "x" * length))


def test_other_mistakes(file_of, tmp_path):
    with pytest.raises(IsADirectoryError, match="folder"):
        small_model(corpus_file=tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        small_model(corpus_file=[file_of(CLEAN), tmp_path / "absent"])
    with pytest.raises(RuntimeError, match="min_count=999"):
        small_model(corpus_file=file_of(CLEAN), min_count=999)
    with pytest.raises(TypeError, match="corpus_file="):
        small_model(str(file_of(CLEAN)))


def test_an_update_from_the_earlier_files_and_a_new_one_adds_the_new(file_of, clean_model):
    before = clean_model.dv.vectors.copy()
    clean_model.build_vocab(
        corpus_file=[file_of(CLEAN), file_of("new words", "new.txt")], update=True
    )
    assert np.array_equal(clean_model.dv.vectors[:-1], before)


@pytest.mark.parametrize(("module", "suffix"), [(gzip, ".gz"), (bz2, ".bz2"), (lzma, ".xz")])
def test_every_stream_of_an_archive_is_read_or_named(file_of, module, suffix):
    stream = module.compress(CLEAN.encode())
    assert read_back(file_of(stream + bytes(4) + stream, f"a{suffix}")) == 2 * read_back(
        file_of(CLEAN)
    )
    damaged = stream[:30] + bytes([stream[30] ^ 255]) + stream[31:]
    with pytest.raises(OSError, match="cannot read"):
        read_back(file_of(stream + damaged, f"a{suffix}"))


def test_cr_line_ends_beside_an_lf_get_a_warning(file_of, caplog):
    assert len(read_back(file_of(CLEAN.replace("\n", "\r") + "\n"))) == 1
    assert "one kind of line end" in caplog.text


def test_raw_text_is_split_by_the_model_s_tokenizer(file_of, tmp_path, any_chunks):
    path = file_of("Hello, WORLD!\n\n(world)\n" * 9)
    model = small_model(corpus_file=path, tokenizer="words")
    assert (model.wv.index_to_key, len(model.dv)) == (["world", "hello"], 27)
    corpus = EncodedCorpus.build(tmp_path / "ids", corpus_file=path, tokenizer="words")
    assert_same_model(small_model(corpus, tokenizer="words"), model)
    assert small_model(corpus).tokenizer == "words"
    with pytest.raises(ValueError, match="tokenizer='words'"):
        small_model(corpus, tokenizer="spaces")


@pytest.mark.parametrize("letters", ["北京大学的猫", "北京猫，", "กขคงั้ิ", "abc,"])
def test_a_long_line_with_no_space_is_split_as_a_short_one_is(file_of, letters, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 1 << 12)
    monkeypatch.setattr(text, "MAX_TOKEN_BYTES", 1 << 12)
    line = "".join(np.random.default_rng(0).choice(list(letters), 90_000))
    model = small_model(tokenizer="words")
    model.scan_vocab(corpus_file=file_of(line))
    assert model.raw_vocab == Counter(model.tokenize(line))


def test_a_line_of_chinese_may_be_longer_than_a_token(file_of):
    model = small_model(tokenizer="words")
    model.scan_vocab(corpus_file=file_of("北京猫" * 300_000))
    assert model.raw_vocab == {"北京": 300_000, "京猫": 300_000, "猫北": 299_999}
