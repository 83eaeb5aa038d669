"""Damaged files give a clear error, or the right result."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import needs_posix, run_python
from tickets import FAST, stored_files, tickets

from gensim_jose import Collection, JoSE

NEED_TEXTS = [
    "search model s0w1",
    "add model old.csv",
    "remove model 1001",
    "retrain model",
    "index model old.csv -o index",
]
NEED_NONE = [
    "similar model --document 1001",
    "infer model --text s0w1",
    "topics model -k 4",
    "export model -o words.txt",
]


def flip(path, place):
    data = bytearray(Path(path).read_bytes())
    data[place] ^= 4
    Path(path).write_bytes(data)


@pytest.mark.parametrize("matrix", ["wv", "dv"])
def test_a_flipped_bit_in_the_vectors_is_an_error(run, named, matrix):
    row = getattr(JoSE.load("model"), matrix).vectors[5]
    flip("model", Path("model").read_bytes().index(row.tobytes()))
    for command in NEED_TEXTS + NEED_NONE:
        assert "damaged" in run(*command.split(), status=1)


@pytest.mark.parametrize("size", [0, 10, 100, 4096, 9000, -4096, -1])
def test_what_needs_no_text_outlives_a_truncated_database(run, named, trained, size):
    Path("model.texts").write_bytes(Path("model.texts").read_bytes()[:size])
    before = stored_files()
    for command in NEED_TEXTS:
        message = run(*command.split(), status=1)
        assert "model.texts is truncated or damaged" in message
        assert "--keep-texts" in message
    assert stored_files() == before
    for command in NEED_NONE:
        run(*command.split())
    trained(named)
    run("search", "model", "s0w1")


def test_no_flipped_bit_in_the_database_gives_another_result(named):
    def read():
        collection = Collection.open("model")
        return collection.search("s0w1 code9x"), collection.to_frame()["text"].tolist()

    expected, errors = read(), 0
    used = np.flatnonzero(np.fromfile("model.texts", np.uint8))
    for place in [*range(0, 100, 3), *np.random.default_rng(0).choice(used, 120)]:
        flip("model.texts", place)
        try:
            assert read() == expected
        except (ValueError, OSError) as error:
            errors += 1
            assert "model.texts" in str(error)
        flip("model.texts", place)
    assert errors > 80


def test_another_model_s_database_is_neither_read_nor_changed(run, named):
    tickets(range(100, 140), "id").to_csv("other.csv", index=False)
    run("train", "other.csv", "-o", "other", *FAST)
    shutil.copy("other.texts", "model.texts")
    for command in NEED_TEXTS:
        assert "another model" in run(*command.split(), status=1)
    assert Path("other.texts").read_bytes() == Path("model.texts").read_bytes()


def test_a_file_that_has_the_database_s_name_is_not_replaced(run):
    tickets(range(40)).to_csv("old.csv")
    Path("model.texts").write_text("my notes")
    assert "in the way" in run("train", "old.csv", "-o", "model", *FAST, status=1)


@needs_posix("accounts")
@pytest.mark.skipif(sys.platform == "win32" or os.getuid() != 0, reason="needs to change account")
def test_a_second_account_can_add_in_a_shared_folder(named):
    tickets(range(60, 70), "id", "date").assign(shop="south").to_csv("new.csv", index=False)
    code = """
        import os
        from gensim_jose.cli.main import main
        assert main(["add", "model", "new.csv", "-o", "first"]) == 0  # this imports all it needs
        os.chdir(sys.argv[1])
        os.setgid(65534), os.setuid(65534)
        assert main(["add", "model", "new.csv"]) == 0
    """
    with tempfile.TemporaryDirectory() as shared:
        for name in ("model", "model.texts", ".model.lock", "new.csv"):
            Path(shutil.copy(name, shared)).chmod(0o644)
        os.chmod(shared, 0o777)
        run_python(code, shared)
        assert Collection.open(Path(shared, "model")).to_frame()["text"].notna().sum() == 70
