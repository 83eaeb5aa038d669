"""What differs between systems: paths, pipes, limits and the size of an int."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from helpers import assert_same_model, run_python, small_model, write_lines

from gensim_jose import EncodedCorpus, JoSE
from gensim_jose.cli import parser
from gensim_jose.core import limits
from gensim_jose.storage.locations import is_same, local_path

COMMAND = [sys.executable, "-m", "gensim_jose"]
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="needs drive letters")


def test_names_in_any_script_and_either_slash(documents, model, tmp_path):
    (folder := tmp_path / "données 数据").mkdir()
    corpus = write_lines(folder / "корпус.txt", documents)
    for spelt in (str, lambda path: path.as_posix(), lambda path: path.as_uri()):
        small_model(corpus_file=spelt(corpus)).save(spelt(folder / "模型"))
        assert_same_model(JoSE.load(spelt(folder / "模型"), mmap="r"), model)
        with EncodedCorpus.build(spelt(folder / "ids"), corpus_file=spelt(corpus)) as encoded:
            assert len(encoded) == 60


@windows_only
@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("C://a/b?.txt", r"C:\a\b?.txt"),
        (r"C:\a@b\c", r"C:\a@b\c"),
        ("file:///C:/a%20b/c", r"C:\a b\c"),
        (r"file://C:\a\c", r"C:\a\c"),
    ],
)
def test_a_drive_letter_is_no_scheme(given, meant):
    assert str(local_path(given)) == meant


def test_an_output_that_is_the_input_under_another_name_is_refused(run, documents, tmp_path):
    """A hard link stands for a name in another case, where the system ignores that."""
    corpus = write_lines(tmp_path / "corpus.txt", documents)
    if not (tmp_path / "CORPUS.TXT").exists():
        os.link(corpus, tmp_path / "CORPUS.TXT")
    assert "is the input" in run("train", "corpus.txt", "-o", "CORPUS.TXT", status=1)


def test_patterns_are_expanded_where_the_shell_does_not(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("b[1].csv", "a[1].csv", "a1.csv"):
        (tmp_path / name).touch()
    monkeypatch.setattr(sys, "platform", "win32")
    others = ["a[1].csv", "http://127.0.0.1/a?b=c", "-"]
    found = parser.parse(["train", "?[1].csv", *others, "-o", "model"]).inputs
    assert found == ["a[1].csv", "b[1].csv", *others]
    assert parser.parse(["evaluate", "model", "--word-pairs", "a1*"]).word_pairs == ["a1.csv"]
    with pytest.raises(SystemExit):
        parser.parse(["train", "none*", "-o", "model"])
    assert "no file matches none*" in capsys.readouterr().err


def test_a_drive_that_numbers_no_files(tmp_path, monkeypatch):
    first, second, stat = tmp_path / "first", tmp_path / "second", Path.stat
    for file in (first, second):
        file.touch()

    def unnumbered(path, **options):
        mode, _, *rest = stat(path, **options)
        return os.stat_result((mode, 0, *rest))

    monkeypatch.setattr(Path, "stat", unnumbered)
    assert is_same(first, first)
    assert not is_same(first, second)


def test_text_in_any_script_goes_through_a_pipe(tmp_path):
    small_model([["мир", "北京", "café"]] * 3).save(tmp_path / "model")
    plain = {name: value for name, value in os.environ.items() if "PYTHONIO" not in name}
    similar = [*COMMAND, "similar", tmp_path / "model"]
    assert "北京" in subprocess.check_output([*similar, "мир"], env=plain).decode()
    failed = subprocess.run([*similar, "ёж"], capture_output=True, env=plain)
    assert "ёж" in failed.stderr.decode()


def test_a_reader_that_leaves_early_causes_no_error(model, documents, tmp_path):
    model.save(tmp_path / "model")
    corpus = write_lines(tmp_path / "corpus.txt", documents * 100)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "infer", tmp_path / "model", corpus, "-q"], **pipes) as child:
        assert child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode == 141


def test_the_memory_is_the_machine_s(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "GROUPS", tmp_path)
    assert limits.memory_bytes() == pytest.approx(psutil.virtual_memory().total, rel=0.05)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS cannot tie a process to cores")
def test_workers_follow_the_process_s_cores():
    code = """
        import psutil
        process = psutil.Process()
        process.cpu_affinity(process.cpu_affinity()[:1])
        print(JoSE().workers)
    """
    assert run_python(code).strip() == "1"


@pytest.mark.parametrize("trim_rule", [None, lambda *_: 0])
def test_counts_and_tags_past_32_bits(documents, trim_rule):
    model = small_model(trim_rule=trim_rule)
    model.build_vocab_from_freq({"w0_0": 2**31 - 1, "w0_1": 2**31 - 2})
    model.build_vocab_from_freq({"w0_0": 2**32}, update=True)
    assert model.wv.expandos["count"].tolist() == [2**32 + 2**31 - 1, 2**31 - 2]
    tags = [2**31, 2**32 + 1, 1, 2**62]
    model = small_model([doc._replace(tags=[tag]) for doc, tag in zip(documents, tags)], seed=2**31)
    assert sorted(model.dv.index_to_key) == sorted(tags)
    assert not np.array_equal(model.dv[2**32 + 1], model.dv[1])
