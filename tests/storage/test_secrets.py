"""A password or a signature reaches no message, chained error, log or stored file."""

import logging
import pickle
import socket
from pathlib import Path

import pytest
from gensim.models import KeyedVectors
from helpers import small_model

from gensim_jose import EncodedCorpus, JoSE

PARTS = ("hunter2", "s3kr", "3tpart")


@pytest.fixture(autouse=True)
def clean_log(caplog):
    caplog.set_level(logging.DEBUG)
    yield
    # The servers of these tests log in this process too.
    records = [r for r in caplog.get_records("call") if not r.name.startswith(("pyftp", "werk"))]
    assert_clean("\n".join(map(logging.Formatter().format, records)))


def assert_clean(text):
    assert not [part for part in PARTS if part in text], text


def chain_of(error):
    if error is None:
        return ""
    return f"{error} {error!r} {chain_of(error.__cause__)} {chain_of(error.__context__)}"


@pytest.fixture
def refusing():
    """A port of our own on which nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


CALLS = {
    "corpus_file": lambda url, model: small_model(corpus_file=url),
    "pretrained": lambda url, model: JoSE(pretrained=url),
    "load": lambda url, model: JoSE.load(url),
    "save": lambda url, model: model.save(url),
    "wv.save": lambda url, model: model.wv.save(url),
    "export": lambda url, model: model.save_word2vec_format(url),
    "append": lambda url, model: model.wv.save_word2vec_format(url, append=True),
    "encoded": lambda url, model: EncodedCorpus(url),
    "temp_dir": lambda url, model: JoSE(temp_dir=url),
}
URLS = [
    "http://{}/x?sig=hunter2",
    "http://user:hunter2@{}/x.gz",
    "http://hunter2@{}/x",
    "ftp://user:hunter2@{}/x",
    "ftp://127.0.0.1:s3kr/3tpart@{}/x",  # a user of that name: the slash makes it read as the host
]


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("url", URLS)
def test_a_refused_connection(call, url, refusing, model):
    with pytest.raises((OSError, ValueError), match=refusing) as caught:
        call(url.format(refusing), model)
    assert_clean(chain_of(caught.value))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_secret_key_with_a_slash(call, aws_settings, model):
    with pytest.raises((OSError, ValueError), match="s3://absent/x") as caught:
        call("s3://key:s3kr/3tpart@absent/x", model)
    assert_clean(chain_of(caught.value))


@pytest.mark.parametrize("call", ["corpus_file", "pretrained", "load"])
@pytest.mark.parametrize("name", ["absent", "cut/corpus.txt.gz", "bad"])
def test_a_bad_answer(call, name, http, corpus, tmp_path):
    (tmp_path / "bad").write_bytes(b"\xff\xfa\n")
    with pytest.raises((OSError, ValueError), match=name) as caught:
        CALLS[call](f"{http.url}/{name}?sig=hunter2", None)
    assert_clean(chain_of(caught.value))


@pytest.mark.parametrize("spoil", [Path, " {}".format])
def test_an_invalid_url(spoil):
    with pytest.raises(ValueError, match="URL") as caught:
        small_model(corpus_file=spoil("http://user:hunter2@127.0.0.1/x?sig=s3kr"))
    assert_clean(chain_of(caught.value))


def test_a_header_among_the_transport_s_parameters(http):
    params = {"headers": {"Authorization": "Bearer hunter2\n"}}
    # requests refuses it, or in older versions http.client.
    with pytest.raises(OSError, match=r"InvalidHeader|Invalid header") as caught:
        small_model(corpus_file=f"{http.url}/x", transport_params=params)
    assert_clean(chain_of(caught.value))


def test_stored_files(http, ftp, model, tmp_path):
    model.wv.save_word2vec_format(tmp_path / "words")
    theirs = KeyedVectors(16)
    theirs.add_lifecycle_event("load", log_level=None, msg="from http://host/x?sig=hunter2")
    for given in (f"{http.url}/words?sig=hunter2", theirs):
        assert_clean(str(pickle.dumps(small_model(pretrained=given))))
    assert_clean(str(pickle.dumps(small_model(dv=theirs))))
    for owner in (model, model.wv):
        owner.save(f"{ftp.url}/saved")
        assert_clean(str((ftp.folder / "saved").read_bytes()) + str(pickle.dumps(model)))


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("train URL -o model", 1),
        ("train corpus.txt -o URL", 1),
        ("train corpus.txt -o ftp://user:hunter2@HOST/folder/", 1),
        ("train corpus.txt -o model --pretrained URL", 1),
        ("train corpus.txt -o model --epochs URL", 2),
        ("topics model URL", 2),
        ("similar URL word", 1),
    ],
)
def test_the_command_line(run, corpus, refusing, arguments, status):
    arguments = arguments.replace("URL", "http://user:hunter2@HOST/x?sig=s3kr")
    message = run(*arguments.replace("HOST", refusing).split(), status=status)
    assert refusing in message
    assert_clean(message)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("s3://key:12/34@bucket/x", "s3://bucket/x"),
        ("s3://bucket/a:b@c", "s3://bucket/a:b@c"),
        ("s3://bucket/why?.txt", "s3://bucket/why?.txt"),
        ("azure://box/x?sig=1", "azure://box/x"),
        ("https://host:8080/@name/x#key", "https://host:8080/@name/x"),
        ("ftp://me@mail.org:p@ss@host/x", "ftp://host/x"),
        ("http://host:80?user=a@b.c&sig=1", "http://host:80"),
        ("what?.txt", "what?.txt"),
    ],
)
def test_names(url, shown):
    from gensim_jose.storage.locations import display_name

    assert display_name(url) == shown
