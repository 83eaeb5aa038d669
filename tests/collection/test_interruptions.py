"""Commands that are killed, run out of room or run at once lose and double no row."""

import json
import os

import pytest
from helpers import needs_posix, run_python
from tickets import FAST, tickets

pytestmark = needs_posix("fork")

# Commands run in forks of one process, since each would take seconds to import its libraries.
FORKING = (
    f"""
    import os, resource, signal, time
    from tickets import stored_files, text
    from gensim_jose import Collection
    from gensim_jose.cli import add, index, remove, retrain, topics, train
    from gensim_jose.cli.main import main
    from gensim_jose.topics import TopicModel

    COMMANDS = [
        "add work/model new.csv",
        "add work/model many.csv",
        "remove work/model 7 20",
        "retrain work/model",
        "train old.csv new.csv -o work/model {" ".join(map(str, FAST))}",
        "index work/model old.csv new.csv -o work/second",
        "topics work/model --load work/topics.json --refit --split 1 --save work/topics.json",
    ]
"""
    + """
    def start(command, prepare=lambda: None):
        if not (child := os.fork()):
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
            prepare()
            os._exit(main([*command.split(), "-q"]))
        return child

    def status(child):
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def reset():
        shutil.rmtree("work", ignore_errors=True)
        shutil.copytree("made", "work")

    def rows():
        collection = Collection.open("work/model")
        hits = collection.search("s0w1", 999)
        return collection.to_frame()["text"].to_dict(), hits, collection.model.dv.vectors.tobytes()

    def everything(command):
        model = None if command.startswith("train") else JoSE.load("work/model")
        labels = TopicModel.load("work/topics.json", model).labels_.tolist()
        holders = [name for name, data in stored_files("work").items() if b"code7x" in data]
        return rows(), labels, sorted(os.listdir("work")), holders
"""
)
ONE_THREAD = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.fixture(autouse=True)
def made(run):
    """Without ids, since rows are then the easiest to double."""
    for name, numbers in (("old", range(40)), ("new", range(40, 50)), ("many", range(40, 100))):
        tickets(numbers).to_csv(f"{name}.csv", index=False)
    os.mkdir("made")
    run("train", "old.csv", "-o", "made/model", *FAST)
    run("topics", "made/model", "-k", 4, "--save", "made/topics.json")


def test_six_commands_at_once_all_count():
    for number in range(4):
        tickets(range(100 + 15 * number, 115 + 15 * number)).to_csv(f"{number}.csv", index=False)
    code = """
    commands = [f"add work/model {n}.csv" for n in (0, 1, 2, 2)]
    commands += ["remove work/model 7", "retrain work/model"]
    for _ in range(3):
        reset()
        children = list(map(start, commands))
        assert list(map(status, children)) == [0] * 6
        texts, hits, _ = rows()
        assert sorted(texts.values()) == sorted(map(text, {*range(40), *range(100, 145)} - {7}))
        assert len(hits) == len(texts)
    """
    run_python(FORKING + code, env=ONE_THREAD)


@pytest.mark.slow
def test_a_killed_command_that_is_run_again_ends_as_if_it_had_run_once():
    code = """
    def die_at_rename(number, is_after):
        replace, calls = os.replace, iter(range(number, -99, -1))

        def dying(*paths):
            is_last = next(calls) == 0
            if is_after or not is_last:
                replace(*paths)
            if is_last:
                os.kill(os.getpid(), signal.SIGKILL)

        os.replace = dying

    random, kills, midway = np.random.default_rng(0), 0, 0
    for command in COMMANDS:
        reset()
        before, files, started = rows(), stored_files("work"), time.perf_counter()
        assert status(start(command)) == 0
        seconds, once = time.perf_counter() - started, everything(command)
        # The writes are a small part of the time, so kills at each rename follow the random ones.
        renames = [(number, is_after) for number in range(3) for is_after in (False, True)]
        moments = [None] * 15
        while moments or renames:
            reset()
            if moments:
                child = start(command)
                time.sleep(random.uniform(0, seconds))
                os.kill(child, signal.SIGKILL)
            else:
                place = renames.pop()
                child = start(command, lambda: die_at_rename(*place))
            if status(child) == -signal.SIGKILL:
                kills, moments = kills + bool(moments), moments[1:]
                midway += stored_files("work") != files
            assert rows() in (before, once[0]), command
            assert status(start(command)) == 0
            assert everything(command) == once, command
    print(json.dumps([kills, midway]))
    """
    kills, midway = json.loads(run_python(FORKING + code, env=ONE_THREAD))
    assert kills >= 100
    assert midway >= 25


@pytest.mark.slow
def test_a_full_disk_changes_nothing_and_the_command_completes_later():
    code = """
    def limit(size):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))

    failures = 0
    for command in COMMANDS:
        reset()
        before = rows()
        assert status(start(command)) == 0
        once = everything(command)
        for size in (1000, 8000, 20_000, 33_000, 45_000, 60_000):
            reset()
            code = status(start(command, lambda: limit(size)))
            assert (code, rows()) in ((1, before), (0, once[0])), (command, size, code)
            failures += code
            assert status(start(command)) == 0
            assert everything(command) == once, (command, size)
    print(failures)
    """
    assert int(run_python(FORKING + code, env=ONE_THREAD)) >= 20
