"""The commands keep a model, its previews, its index and its topics together."""

import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import RELEASE_2, needs_posix, previews_of, run_python, small_model, topical_documents

from gensim_jose import JoSE
from gensim_jose.search import SearchIndex

FAST = ["--vector-size", "16", "--min-count", "2", "--sample", "0", "--workers", "1"]
SECRETS = [b"T-007", b"Secretword", b"secretword", b"hidden-shop"]


@pytest.fixture
def frame(run):
    texts = [" ".join(words).replace("_", "x") for words, _ in topical_documents(60)]
    texts[7] = f"Secretword {texts[7]}"
    frame = pd.DataFrame({"Ticket": [f"T-{n:03}" for n in range(60)], "Body": texts, "shop": "a"})
    frame.loc[7, "shop"] = "hidden-shop"
    for name, part in (("old", frame[:40]), ("new", frame[40:50]), ("newer", frame[50:])):
        part.to_csv(f"{name}.csv", index=False, sep="^")
    Path("made").mkdir()
    columns = ["--id-column", "Ticket", "--text-column", "Body", "--keep-column", "shop"]
    run("train", "old.csv", "-o", "made/model", "--separator", "^", *columns, *FAST)
    run("index", "made/model", "old.csv", "-o", "made/index")
    run("topics", "made/model", "-k", 4, "--documents", 20, "--save", "made/topics.json")
    return frame


def indexed(folder="made"):
    return len(SearchIndex.load(f"{folder}/index", JoSE.load(f"{folder}/model")))


def secrets_in(folder):
    stored = b"".join(path.read_bytes() for path in Path(folder).iterdir())
    return [secret for secret in SECRETS if secret in stored]


def test_the_model_remembers_how_its_table_was_read(run, frame):
    assert run("add", "made/model", "new.csv", "--json")["added"] == 10
    assert run("add", "made/model", "new.csv", "--id-column", "Ticket", "--json")["added"] == 0
    assert JoSE.load("made/model").dv.index_to_key == frame["Ticket"][:50].tolist()
    assert indexed() == 50
    frame[40:50].assign(Other=range(10)).to_csv("other.csv", sep="^")
    assert "other ids" in run("add", "made/model", "other.csv", "--id-column", "Other", status=1)
    frame[50:].drop(columns="Ticket").to_csv("other.csv", sep="^")
    assert "'Ticket'" in run("add", "made/model", "other.csv", status=1)
    frame[50:].rename(columns={"Body": "text"}).to_json("other.jsonl", orient="records", lines=True)
    assert run("add", "made/model", "other.jsonl", "--json")["documents"] == 60


def test_a_file_that_has_grown_adds_its_end(run):
    lines = [" ".join(words) + "\n" for words, _ in topical_documents(1100, 4, words=99)]
    Path("lines.txt").write_text("".join(lines[:1000]))
    run("train", "lines.txt", "-o", "model", *FAST, "--epochs", 1)
    run("index", "model", "lines.txt", "-o", "index")
    for content, count in (
        (lines, 1100),
        (lines, 1100),
        (["thanks\n"], 1101),
        (["thanks\n"], 1101),
    ):
        Path("lines.txt").write_text("".join(content))
        assert run("add", "model", "lines.txt", "--json")["documents"] == indexed(".") == count


def test_raw_text_needs_a_tokenizer_for_a_model_of_tokens(run):
    small_model([["red", "sky"], ["blue", "sea"]] * 5).save("model")
    Path("raw.txt").write_text("Red sky!\nBlue, blue sea.\n")
    Path("split.txt").write_text("red sky\n")
    for command in (["add"], ["infer"], ["index", "-o", "index"]):
        assert "--tokenizer" in run(command[0], "model", "raw.txt", *command[1:], status=1)
    run("index", "model", "split.txt", "-o", "index")
    assert "--tokenizer" in run("add", "model", "split.txt", status=1)
    run("add", "model", "raw.txt", "--tokenizer", "words")
    model = JoSE.load("model")
    assert model.dv.hashes[10] == model.dv.hashes[0]


@pytest.mark.parametrize("before", ["nothing", "moving", "training again"])
def test_a_removed_document_is_gone_from_every_file(run, frame, before):
    folder = "made"
    if before == "moving":
        os.rename("made", folder := "moved")
    if before == "training again":
        flags = ["--id-column", "Ticket", "--text-column", "Body", "--separator", "^", "--seed", 2]
        run("train", "old.csv", "-o", "made/model", "--keep-column", "shop", *flags, *FAST)
    assert secrets_in(folder) == SECRETS
    for count in (1, 0):
        assert run("remove", f"{folder}/model", "T-007", "--json")["removed"] == count
        assert secrets_in(folder) == []
    assert "T-777" in run("remove", f"{folder}/model", "T-777", status=1)


def test_a_removed_document_stays_out(run, frame):
    run("remove", "made/model", "T-007")
    for command in (
        ["index", "made/model", "old.csv", "-o", "made/index"],
        ["add", "made/model", "old.csv"],
    ):
        run(*command)
        assert "removed" in run.warnings[0]
        assert (indexed(), secrets_in("made")) == (39, [])


def test_a_document_that_only_the_index_has_can_be_removed(run, frame):
    run("index", "made/model", "old.csv", "new.csv", "-o", "made/index")
    (hit,) = run("search", "made/model", "made/index", frame["Body"][45], "-n", 1, "--json")
    assert (hit["id"], hit["preview"]) == ("T-045", frame["Body"][45][:160])
    run("remove", "made/model", "T-045")
    run("index", "made/model", "old.csv", "new.csv", "-o", "made/index")
    assert indexed() == 49
    assert run("add", "made/model", "new.csv", "--json")["documents"] == indexed() == 49


def test_a_copy_of_the_model_leaves_the_original_s_files_alone(run, frame):
    shutil.copy("made/model", "made/copy")
    run("remove", "made/copy", "T-007")
    run("remove", "made/model", "T-008", "-o", "made/other")
    assert indexed() == 40
    assert previews_of("made/other")["T-009"]


def test_only_the_file_of_previews_holds_text(run, frame):
    start = frame["Body"][3][:20].encode()
    assert [path.name for path in Path("made").iterdir() if start in path.read_bytes()] == [
        "model.texts"
    ]
    Path("made/model.texts").unlink()
    assert run("search", "made/model", "made/index", "w1x1", "--json")[0]["preview"] == ""
    run("add", "made/model", "new.csv")
    assert not Path("made/model.texts").exists()


@pytest.mark.parametrize(
    "command",
    [
        "index made/model old.csv -o made/topics.json",
        "add made/model new.csv -o made/topics.json",
        "export made/model -o made/index",
        "export made/model -o made/model.texts",
        "train old.csv -o made/index",
        "topics made/model --csv made/index",
        "place made/model made/topics.json new.csv -o made/other.json",
    ],
)
def test_a_file_of_another_kind_is_never_replaced(run, frame, command):
    shutil.copy("made/topics.json", "made/other.json")
    before = {path: path.read_bytes() for path in Path("made").iterdir()}
    assert "would destroy" in run(*command.split(), status=1)
    assert {path: path.read_bytes() for path in Path("made").iterdir()} == before


def test_an_add_that_stops_between_its_writes_completes(run, frame, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gensim_jose.search.stored.write", lambda *_: open("absent"))  # noqa: SIM115
        run("add", "made/model", "new.csv", "--index", "made/index", status=1)
    assert (len(JoSE.load("made/model").dv), indexed()) == (50, 40)
    run("add", "made/model", "new.csv", "--index", "made/index")
    assert indexed() == 50


# Commands run in forks of one process, since each would take seconds to import its libraries.
FORKING = """
    import os, signal, time, zipfile
    from gensim_jose.cli import add, index, remove, topics
    from gensim_jose.cli.main import main

    def start(command):
        if not (child := os.fork()):
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os._exit(main([*command.split(), "-q"]))
        return child

    def finish(child):
        assert os.waitpid(child, 0)[1] == 0
"""
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@needs_posix("fork")
def test_two_adds_at_once_both_count(frame):
    code = """
    save = JoSE.save
    JoSE.save = lambda *arguments: (time.sleep(0.3), save(*arguments))
    for child in [start(f"add made/model new{end}.csv --index made/index") for end in ("", "er")]:
        finish(child)
    """
    run_python(FORKING + code, env=ONE_THREAD)
    assert len(JoSE.load("made/model").dv) == indexed() == 60


@needs_posix("fork")
@pytest.mark.slow
def test_a_killed_command_that_is_run_again_ends_as_if_it_had_run_once(frame):
    code = """
    COMMANDS = [
        "add work/model new.csv",
        "remove work/model T-007 T-020",
        "index work/model old.csv new.csv -o work/second",
        "topics work/model -k 3 --save work/second.json",
        "topics work/model --load work/topics.json --refit --split 1 --save work/topics.json",
    ]

    def reset():
        shutil.rmtree("work", ignore_errors=True)
        shutil.copytree("made", "work")

    def contents():
        found = {path.name: path.is_dir() or path.read_bytes() for path in Path("work").iterdir()}
        with zipfile.ZipFile("work/model") as archive:  # all of it, less the times of day
            found["model"] = {name: archive.read(name) for name in archive.namelist()}
        header = found["model"]["header.json"] = json.loads(found["model"]["header.json"])
        del header["attributes"]["lifecycle_events"], header["attributes"]["total_train_time"]
        return found

    random, stages = np.random.default_rng(0), {}
    for command in COMMANDS:
        reset()
        before, started = contents(), time.perf_counter()
        finish(start(command))
        seconds, once = time.perf_counter() - started, contents()
        for number in range(20):
            reset()
            # The writes are a small part of the time, so half of the kills follow one of them.
            replace, calls = os.replace, iter(range(int(random.integers(3)), -99, -1))

            def dying(*paths):
                is_last = number % 2 and next(calls) == 0
                if not (is_last and number % 4 == 1):
                    replace(*paths)
                if is_last:
                    os.kill(os.getpid(), signal.SIGKILL)

            os.replace = dying
            child = start(command)
            os.replace = replace
            time.sleep(random.uniform(0, seconds) + seconds * (number % 2))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            stage = "start" if contents() == before else "end" if contents() == once else "middle"
            stages[stage] = stages.get(stage, 0) + 1
            finish(start(command))
            found = contents()
            changed = [name for name in found | once if found.get(name) != once.get(name)]
            assert not changed, (command, number, changed)
    print(json.dumps(stages))
    """
    stages = json.loads(run_python(FORKING + code, env=ONE_THREAD))
    assert sum(stages.values()) == 100
    assert stages["middle"] >= 15


@pytest.fixture
def lines(run):
    texts = [" ".join(words) + "\n" for words, _ in topical_documents(60)]
    for name, part in (("a", texts[:40]), ("ab", texts[:50]), ("c", texts[50:])):
        Path(f"{name}.txt").write_text("".join(part))
    run("train", "a.txt", "-o", "model", *FAST)


def test_an_index_s_own_numbers_are_not_the_model_s(run, lines):
    run("index", "model", "c.txt", "-o", "index")
    run("remove", "model", 3)
    assert indexed(".") == 10
    run("index", "model", "ab.txt", "-o", "index")
    run("remove", "model", 45)
    run("index", "model", "ab.txt", "-o", "index")
    assert indexed(".") == 48
    run("add", "model", "c.txt")
    assert (
        len({hit["id"] for hit in run("search", "model", "index", "w0", "-n", 99, "--json")}) == 58
    )


def test_a_copy_in_another_folder_leaves_a_shared_index_alone(run, frame):
    run("index", "made/model", "old.csv", "-o", "index")
    shutil.copytree("made", "copy")
    run("remove", "copy/model", "T-007")
    assert (len(SearchIndex.load("index", JoSE.load("made/model"))), indexed("copy")) == (40, 39)


def test_a_renamed_model_keeps_its_files(run, frame):
    os.rename("made/model", "made/renamed")
    run("remove", "made/renamed", "T-007")
    assert secrets_in("made") == []
    assert previews_of("made/renamed")["T-008"]


def test_an_earlier_release_s_files_beside_the_model_are_found(run):
    shutil.copytree(RELEASE_2, "old")
    run("remove", "old/table.model", 3)
    assert json.loads(Path("old/topics.json").read_text())["leaves"][3] == -1
    assert b'"version": 2' in Path("old/search.index").read_bytes()
