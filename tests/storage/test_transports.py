"""What each transport guarantees: FTP, S3 and HTTP on real servers, and the others on mocks."""

import contextlib
import gzip
import io
import json
import os
import pickle
import shutil
import tempfile
from types import SimpleNamespace

import pytest
import smart_open
from helpers import assert_same_model, copy_old_model, small_model
from numpy.testing import assert_array_equal

from gensim_jose import JoSE

FAST = ["--vector-size", "8", "--min-count", "1", "--epochs", "1"]


def test_corpus_and_model_over_ftp(ftp, corpus, model):
    (ftp.folder / "corpus.txt").write_bytes(corpus)
    small_model(corpus_file=f"{ftp.url}/corpus.txt").save(f"{ftp.url}/model.gz")
    assert_same_model(JoSE.load(f"{ftp.url}/model.gz"), model)


def test_a_download_that_ftp_breaks_off_is_an_error(ftp, corpus):
    (ftp.folder / "cut.txt").write_bytes(corpus)
    with pytest.raises(OSError, match=r"cut\.txt.*426"):
        small_model(corpus_file=f"{ftp.url}/cut.txt")


def test_a_save_that_fails_while_pickling_leaves_the_model_on_ftp(ftp, model, documents):
    model.save(ftp.folder / "model")
    other = small_model(documents, seed=2)
    other.note = lambda: "cannot be pickled"
    with pytest.raises((pickle.PicklingError, AttributeError)):
        other.save(f"{ftp.url}/model")
    assert_same_model(JoSE.load(f"{ftp.url}/model"), model)


@pytest.mark.parametrize("url", ["sftp://host/m", "webhdfs://host/m", "gs://bucket/m"])
def test_no_transport_is_opened_before_the_model_is_serialised(model, monkeypatch, url):
    opened = []
    monkeypatch.setattr(smart_open, "open", lambda *_, **__: opened.append(url) or io.BytesIO())
    model.note = lambda: "cannot be pickled"
    with pytest.raises((pickle.PicklingError, AttributeError)):
        model.save(url)
    assert not opened


def test_the_hdfs_command_s_failures_are_errors(hdfs, corpus, model, tmp_path):
    small_model(corpus_file="hdfs:///corpus.txt").save("hdfs:///model")
    assert_same_model(JoSE.load("hdfs:///model"), model)
    (tmp_path / "cut.txt").write_bytes(corpus)
    with pytest.raises(OSError, match=r"cannot read hdfs:///cut\.txt.*status 1"):
        small_model(corpus_file="hdfs:///cut.txt")
    with pytest.raises(OSError, match=r"cannot write hdfs:///cut\.model.*status 1"):
        model.save("hdfs:///cut.model")


def start_checkpoint(folder, params=None):
    pytest.importorskip("ray")
    from gensim_jose.distributed.checkpoints import Checkpoint

    return Checkpoint(folder, "job", 1, params)


def test_a_new_checkpoint_folder_starts_and_resumes(ftp, hdfs, s3, tmp_path):
    (ftp.folder / "run").mkdir()
    for folder, params in [
        ("hdfs:///run", None),
        (f"{ftp.url}/run", None),
        ("s3://bucket/run", {"client": s3}),
    ]:
        start_checkpoint(folder, params).commit([0.5], [None])
        assert start_checkpoint(folder, params).epoch_losses == [0.5]
    (tmp_path / "run").rename(tmp_path / "cut")
    with pytest.raises(OSError, match="status 1"):
        start_checkpoint("hdfs:///cut")  # a failure is not an absence


@pytest.mark.parametrize(
    ("name", "fields", "is_absent"),
    [
        ("NotFound", {"code": 404}, True),
        ("ResourceNotFoundError", {"status_code": None}, True),
        ("WebHdfsException", {"status_code": 404}, True),
        ("ServiceUnavailable", {"code": 503}, False),
    ],
)
def test_each_client_s_word_for_not_found(monkeypatch, name, fields, is_absent):
    def fail(*arguments, **options):
        raise type(name, (Exception,), fields)("no")

    monkeypatch.setattr(smart_open, "open", fail)
    if is_absent:
        assert start_checkpoint("gs://bucket/run").epoch_losses == []
    else:
        with pytest.raises(OSError, match=name):
            start_checkpoint("gs://bucket/run")


def test_a_question_mark_in_a_key(s3, corpus, model):
    s3.put_object(Bucket="bucket", Key="why?.txt.gz", Body=gzip.compress(corpus))
    found = small_model(corpus_file="s3://bucket/why?.txt.gz", transport_params={"client": s3})
    assert_same_model(found, model)


def test_pretrained_takes_the_transport_s_parameters(s3, model, documents):
    params = {"client": s3}
    with smart_open.open("s3://bucket/words.txt", "w", transport_params=params) as file:
        file.write("1 16\nw0_0 1" + " 0" * 15)
    started = small_model(pretrained="s3://bucket/words.txt", transport_params=params)
    started.build_vocab(documents)
    assert_array_equal(started.wv["w0_0"], [1] + [0] * 15)


def test_side_files_behind_a_signature(http, tmp_path):
    old, _ = copy_old_model(tmp_path)
    assert_same_model(JoSE.load(f"{http.url}/{old.name}?sig=abcd"), JoSE.load(old))
    assert [path.partition("?")[2] for path in http.requests] == ["sig=abcd"] * 2


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(JoSE, "train", lambda *_, **__: pytest.fail("it trained"))


def test_a_bad_target_on_s3_is_refused_before_training(
    run, corpus, aws_settings, monkeypatch, no_training
):
    boto3 = pytest.importorskip("boto3")

    arguments = ["train", "corpus.txt", *FAST, "-o"]
    assert "NoSuchBucket" in run(*arguments, "s3://absent/model", status=1)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setattr(boto3, "DEFAULT_SESSION", None)
    assert "Unable to locate credentials" in run(*arguments, "s3://bucket/model", status=1)


def test_a_bad_login_on_ftp_is_refused_before_training(run, corpus, ftp, no_training):
    target = ftp.url.replace("hunter2", "wrong") + "/model"
    assert "530" in run("train", "corpus.txt", *FAST, "-o", target, status=1)
    assert "550" in run("train", "corpus.txt", *FAST, "-o", f"{ftp.url}/no/model", status=1)


def test_checking_a_target_changes_nothing(run, s3, aws_settings, tmp_path):
    s3.put_object(Bucket="bucket", Key="kept", Body=b"old")
    (tmp_path / "empty.txt").write_text("")
    run("train", "empty.txt", "-o", "s3://bucket/kept", status=1)
    assert s3.get_object(Bucket="bucket", Key="kept")["Body"].read() == b"old"
    assert not s3.list_multipart_uploads(Bucket="bucket", Prefix="kept").get("Uploads")


def test_a_model_whose_last_write_fails_is_kept_locally(run, corpus, ftp, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    message = run("train", "corpus.txt", *FAST, "-o", f"{ftp.url}/cut.model", status=1)
    assert len(JoSE.load(message.partition("The model is kept at ")[2]).dv) == 60


def test_vectors_and_their_keys_go_to_ftp(run, model, ftp):
    model.save("model")
    run("export", "model", "-o", f"{ftp.url}/words.npy")
    assert json.loads((ftp.folder / "words.keys.json").read_text()) == model.wv.index_to_key


@pytest.mark.parametrize("name", ["cut.model", "windows-cut"])
def test_an_upload_that_ftp_breaks_off_leaves_the_old_file(ftp, model, documents, name):
    model.save(ftp.folder / name)
    with pytest.raises(OSError, match="cannot write"):
        small_model(documents, seed=2).save(f"{ftp.url}/{name}")
    assert_same_model(JoSE.load(ftp.folder / name), model)
    assert os.listdir(ftp.folder) == [name]


def test_a_save_succeeds_if_ftp_cannot_delete_the_old_file(ftp, model, caplog):
    (ftp.folder / "windows-undeletable").write_text("old")
    model.save(f"{ftp.url}/windows-undeletable")
    assert_same_model(JoSE.load(ftp.folder / "windows-undeletable"), model)
    assert next(ftp.folder.glob("*.old")).name in caplog.text


@pytest.mark.parametrize("name", ["words", "windows"])
def test_ftp_replaces_and_appends(ftp, model, name):
    for append in (False, False, True):
        model.wv.save_word2vec_format(f"{ftp.url}/{name}", write_header=False, append=append)
    assert len((ftp.folder / name).read_text().splitlines()) == 2 * len(model.wv)
    assert os.listdir(ftp.folder) == [name]


@pytest.fixture
def sftp(tmp_path, monkeypatch):
    """Serves the temporary folder as sftp://host/."""

    def local(function):
        return lambda *paths: function(*(tmp_path / path[1:] for path in paths))

    class Remote(io.FileIO):
        is_cut = False
        sftp = SimpleNamespace(
            posix_rename=local(shutil.copy), stat=local(os.stat), remove=lambda path: None
        )

        def chmod(self, mode):
            os.chmod(self.name, mode)

        def write(self, data):
            if self.is_cut:
                raise EOFError("the connection closed")
            return super().write(data)

    monkeypatch.setattr(
        smart_open, "open", lambda url, mode, **_: Remote(tmp_path / url[12:], mode)
    )
    monkeypatch.setattr(smart_open, "parse_uri", lambda url: SimpleNamespace(uri_path=url[11:]))
    return Remote


@pytest.mark.parametrize("is_cut", [False, True])
def test_sftp_renames_only_a_whole_copy(model, tmp_path, sftp, is_cut):
    sftp.is_cut = is_cut
    (tmp_path / "m").write_text("old")
    with pytest.raises(OSError, match="closed") if is_cut else contextlib.nullcontext():
        model.save("sftp://host/m")
    assert ((tmp_path / "m").read_bytes() == b"old") is is_cut


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_sftp_keeps_a_file_private(model, tmp_path, sftp):
    (tmp_path / "m").touch(0o600)
    model.save("sftp://host/m")
    assert (tmp_path / "m").stat().st_mode & 0o777 == 0o600


def test_a_missing_sftp_folder_is_found_before_training(run, sftp, monkeypatch):
    monkeypatch.delattr("gensim_jose.JoSE.train")
    with open("texts.txt", "w") as file:
        file.write("red sky\n" * 9)
    assert "absent/m" in run("train", "texts.txt", "-o", "sftp://host/absent/m", status=1)


def test_webhdfs_replaces_no_file(model, monkeypatch):
    modes = []
    monkeypatch.setattr(
        smart_open, "open", lambda _, mode, **__: modes.append(mode) or io.BytesIO(b"old")
    )
    with pytest.raises(OSError, match="WebHDFS"):
        model.save("webhdfs://host/m")
    assert modes == ["rb"]
