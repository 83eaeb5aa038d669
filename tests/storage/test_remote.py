"""Corpora and models over S3 and HTTP, against real servers on loopback."""

import gzip
import pickle

import pytest
import urllib3
from helpers import assert_same_model, copy_old_model, small_model

from gensim_jose import JoSE, TableCorpus
from gensim_jose.cli.main import main


def test_shards_on_s3(s3, corpus, model):
    lines = corpus.splitlines(keepends=True)
    s3.put_object(Bucket="bucket", Key="a.txt.gz", Body=gzip.compress(b"".join(lines[:9])))
    s3.put_object(Bucket="bucket", Key="b.txt", Body=b"".join(lines[9:]))
    shards = ["s3://bucket/a.txt.gz", "s3://bucket/b.txt"]
    assert_same_model(small_model(corpus_file=shards, transport_params={"client": s3}), model)


@pytest.mark.parametrize("key", ["absent.txt", "cut.txt.gz"])
def test_a_bad_object_on_s3_is_named(s3, corpus, key):
    s3.put_object(Bucket="bucket", Key="cut.txt.gz", Body=gzip.compress(corpus)[:-20])
    with pytest.raises(OSError, match=f"cannot read s3://bucket/{key}"):
        small_model(corpus_file=f"s3://bucket/{key}", transport_params={"client": s3})


@pytest.mark.parametrize("name", ["model", "model.gz"])
def test_a_model_on_s3_is_one_object_that_a_failed_save_leaves_alone(s3, model, documents, name):
    url, params = f"s3://bucket/{name}/{name}", {"client": s3}
    model.save(url, sep_limit=0, transport_params=params)
    assert s3.list_objects_v2(Bucket="bucket", Prefix=f"{name}/")["KeyCount"] == 1
    other = small_model(documents, vector_size=2000)
    other.note = lambda: "cannot be pickled"
    with pytest.raises((pickle.PicklingError, AttributeError)):
        other.save(url, transport_params=params)
    assert_same_model(JoSE.load(url, transport_params=params), model)


@pytest.mark.parametrize(
    ("settings", "reads"), [({}, 1), ({"shuffle": False}, 1), ({"max_vocab_size": 99}, 2)], ids=str
)
def test_a_remote_corpus_is_read_at_most_twice(http, corpus, documents, settings, reads):
    found = small_model(corpus_file=f"{http.url}/corpus.txt.gz?signature=1", **settings)
    assert_same_model(found, small_model(documents, **settings))
    assert len(http.requests) == reads


@pytest.mark.parametrize("enforced", [True, False], ids=["urllib3 2", "as urllib3 1"])
@pytest.mark.parametrize("name", ["cut/corpus.txt", "cut/corpus.txt.gz", "absent.txt"])
def test_a_cut_connection_is_an_error_that_names_the_source(
    http, corpus, name, enforced, monkeypatch
):
    monkeypatch.setattr(
        urllib3.HTTPResponse,
        "enforce_content_length",
        property(lambda _: enforced, lambda *_: None),
        raising=False,
    )
    with pytest.raises(OSError, match=f"cannot read {http.url}/{name}") as caught:
        small_model(corpus_file=f"{http.url}/{name}?signature=secret")
    assert "secret" not in str(caught.value)


def test_a_model_and_its_side_files_load_over_http(http, model, tmp_path):
    model.save(tmp_path / "model")
    assert_same_model(JoSE.load(f"{http.url}/model"), model)
    with pytest.raises(OSError, match="cut/model"):
        JoSE.load(f"{http.url}/cut/model")
    old, side_file = copy_old_model(tmp_path)
    assert_same_model(JoSE.load(f"{http.url}/{old.name}"), JoSE.load(old))
    side_file.unlink()
    with pytest.raises(OSError, match=r"syn1neg\.npy"):
        JoSE.load(f"{http.url}/{old.name}")


def test_the_command_line_reads_a_folder_and_writes_a_model_on_s3(s3, corpus, aws_settings):
    s3.put_object(Bucket="bucket", Key="posts/a.txt", Body=corpus)
    s3.put_object(Bucket="bucket", Key="posts/b.txt.gz", Body=gzip.compress(corpus))
    assert (
        main(["train", "s3://bucket/posts/", "-o", "s3://bucket/cli.model", "--epochs", "1"]) == 0
    )
    assert JoSE.load("s3://bucket/cli.model").dv.index_to_key == ["a.txt", "b.txt.gz"]


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.csv.gz"])
@pytest.mark.parametrize("server", ["http", "s3"])
def test_a_table_by_url_is_the_same_table(request, documents, tmp_path, name, server):
    pd, _, _ = map(pytest.importorskip, ("pandas", "pyarrow", "openpyxl"))
    frame = pd.DataFrame([(f"0{n}", " ".join(words)) for words, (n,) in documents])
    frame.columns = ["id", "text"]
    write = {"t.parquet": frame.to_parquet, "t.xlsx": frame.to_excel}.get(name, frame.to_csv)
    write(tmp_path / name, index=False)
    served, params = request.getfixturevalue(server), None
    if server == "s3":
        served.upload_file(str(tmp_path / name), "bucket", name)
        url, params = f"s3://bucket/{name}", {"client": served}
    else:
        url = f"{served.url}/{name}?signature=1"
        with pytest.raises(OSError, match=f"cannot read .*{name}"):
            small_model(TableCorpus(f"{served.url}/cut/{name}"))
    remote = small_model(TableCorpus(url, id="id", transport_params=params))
    assert_same_model(remote, small_model(TableCorpus(frame, id="id")))
