"""Real Ray, on two nodes of this host."""

import gzip
import json
import logging
import os
import shutil
import signal
import sys

import local_ray  # before ray
import numpy as np
import pytest

pytest.importorskip("ray")

import ray
from helpers import (
    assert_as_released,
    assert_on_sphere,
    assert_same_model,
    each_release,
    released,
    run_python,
    small_model,
    topic_purity,
    topical_documents,
    train,
    write_lines,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE, distributed
from gensim_jose.core.batch import Batch
from gensim_jose.distributed import checkpoints, driver, merging, partitioning
from gensim_jose.distributed.checkpoints import Checkpoint
from gensim_jose.plugin.kernel.jose_inner import merge_rows, pack_rows, take_over_rows
from gensim_jose.plugin.model import vocabulary

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="Ray has no local multi-node cluster here"),
    pytest.mark.xdist_group("ray"),
]
DOCUMENTS = topical_documents(201, 40)


@pytest.fixture(scope="module")
def cluster():
    with local_ray.local_cluster(nodes=2, cpus=1) as started:
        yield started


def our_actors():
    """Ray Data keeps a few of its own."""
    actors = ray._private.state.actors().values()
    return [actor for actor in actors if actor["ActorClassName"] == "Worker"]


@pytest.fixture(autouse=True)
def no_actor_left():
    yield
    if ray.is_initialized():
        assert {actor["State"] for actor in our_actors()} <= {"DEAD"}


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    parts = DOCUMENTS[:3], [], DOCUMENTS[3:190], DOCUMENTS[190:]
    return [write_lines(folder / f"{number}.txt", part) for number, part in enumerate(parts)]


def new_model():
    return small_model(batch_words=100, epochs=3)


@pytest.fixture(scope="module")
def undisturbed(cluster, shards):
    return distributed.train(new_model(), shards)


@given(st.integers(1, 7), st.integers(0, 60))
def test_every_line_is_dealt_to_one_row_of_one_worker(workers, total):
    numbers = np.arange(total + 1)
    batch = Batch(numbers[:-1].astype(np.int32), numbers, numbers[:-1], numbers)
    parts = partitioning.partition(batch, workers)
    for worker, part in enumerate(parts):
        assert_array_equal(partitioning.lines_of(worker, workers, total), part.tokens)
        assert_array_equal(part.tags, np.arange(len(part)))
    assert sorted(np.concatenate([part.tokens for part in parts])) == list(range(total))
    assert np.ptp([len(part) for part in parts]) <= 1


@pytest.mark.parametrize("workers", [2, 4])
def test_every_other_line_blank_leaves_no_worker_idle(workers):
    for worker in range(workers):
        assert 0.45 < np.mean(partitioning.lines_of(worker, workers, 4000) % 2) < 0.55


def version(rows, is_sent):
    return merging.RowUpdate(np.array(is_sent), pack_rows(np.float32(rows), np.arange(len(rows))))


def test_the_merge_adds_orthogonal_changes_and_averages_equal_ones():
    pole, x, y, z = np.eye(4, dtype=np.float32) * np.float32([[1], [0.02], [0.02], [0.02]])
    base = np.tile(pole, (5, 1))
    versions = [
        version(pole + np.array([x, x]), [True, True, False]),
        version(pole + np.array([y, x]), [True, True, False]),
        version(pole + np.array([z, y]), [True, False, True]),
    ]
    merged = merge_rows(base, np.array([0, 1, 3]), versions)
    assert_allclose(base[:, 1:], np.array([x + y + z, x, 0 * x, y, 0 * x])[:, 1:], atol=1e-4)
    assert_array_equal(merged, pack_rows(base, np.array([0, 1, 3])))


@pytest.mark.parametrize("order", [1, -1])
def test_a_row_that_was_only_rounded_leaves_another_worker_s_change_whole(order):
    base, trained = np.float32([[[np.cos(turn), np.sin(turn), 0]] for turn in (0.3, 0.5)])
    versions = [version(row, [True]) for row in (trained, base)]
    merge_rows(base, np.array([0]), versions[::order])
    assert_allclose(base, trained, atol=5e-5, rtol=0)


def test_a_late_merge_keeps_what_was_learned_meanwhile():
    rows, first = np.float32([[1, 0.02, 0]]), np.array([0])
    sent, merged = (pack_rows(np.float32([row]), first) for row in ([1, 0, 0], [1, 0, 0.02]))
    take_over_rows(rows, first, merged, sent)
    assert_allclose(rows, [[1, 0.02, 0.02]], atol=1e-3)


def test_a_common_row_is_merged_often_and_every_row_at_the_end():
    kept = merging.TOKENS_PER_MERGE * np.array([9, 2, 0.1])
    due = [merging.due_rows(kept, done, 4).tolist() for done in (1, 2, 3, 4)]
    assert due == [[0], [0, 1], [0], [0, 1, 2]]


def test_the_result_is_an_ordinary_model(undisturbed, shards, tmp_path):
    alone = small_model(corpus_file=shards)
    assert undisturbed.wv.index_to_key == alone.wv.index_to_key
    assert undisturbed.dv.index_to_key == list(range(201))
    assert_array_equal(undisturbed.dv.expandos["word_count"], alone.dv.expandos["word_count"])
    assert not undisturbed.dv.expandos["is_wordless"].any()
    assert_on_sphere(undisturbed)
    assert topic_purity(undisturbed.dv.vectors) == 1
    assert np.sum(undisturbed.infer_vectors(DOCUMENTS) * undisturbed.dv.vectors, axis=1).min() > 0.9
    assert len(undisturbed.epoch_losses) == 3
    event = undisturbed.lifecycle_events[-1]
    assert (event["workers"], event["merges"], event["restarts"]) == (2, 12, 0)
    assert len({actor["Address"]["NodeID"] for actor in our_actors()}) == 2
    undisturbed.save(tmp_path / "model")
    train(JoSE.load(tmp_path / "model"), DOCUMENTS)


def test_a_worker_killed_mid_epoch_changes_nothing(undisturbed, shards, monkeypatch, caplog):
    exchange, rounds = driver._Job.exchange, []

    def with_a_death(job, send, *arguments):
        rounds.extend([send] * (send == "end_round"))
        if len(rounds) == 7 and send == "end_round":
            os.kill(
                ray.get(job.actors[1].__ray_call__.remote(lambda _: os.getpid())), signal.SIGKILL
            )
        return exchange(job, send, *arguments)

    monkeypatch.setattr(driver._Job, "exchange", with_a_death)
    assert_same_model(distributed.train(new_model(), shards), undisturbed)
    assert "lost a worker" in caplog.text
    assert len(rounds) == 12 + 3  # only the second epoch was begun again


def test_a_new_driver_resumes_and_can_leave_the_documents_as_shards(
    undisturbed, shards, tmp_path, monkeypatch, caplog
):
    commit, model = Checkpoint.commit, new_model()

    def die_before_the_third(checkpoint, losses, states):
        if len(losses) == 3:
            raise KeyboardInterrupt
        commit(checkpoint, losses, states)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "commit", die_before_the_third)
        distributed.train(model, shards, checkpoint_dir=tmp_path / "run")
    assert len(model.wv) == 0
    with caplog.at_level(logging.INFO, "gensim_jose"):
        distributed.train(
            model, shards, checkpoint_dir=tmp_path / "run", documents_url=f"file://{tmp_path}/out"
        )
    assert caplog.text.count("checkpoint taken") == 1
    assert (len(model.dv), model.epoch_losses) == (0, undisturbed.epoch_losses)
    assert_array_equal(model.wv.vectors, undisturbed.wv.vectors)
    lines, vectors = (
        np.concatenate([np.load(file) for file in sorted(tmp_path.glob(f"out/*.{kind}.npy"))])
        for kind in ("lines", "vectors")
    )
    assert_array_equal(vectors[lines.argsort()], undisturbed.dv.vectors)


@pytest.mark.parametrize("change", ["shuffle", "margin", "corpus"])
def test_a_checkpoint_of_another_run_is_refused(cluster, tmp_path, change):
    shard = write_lines(tmp_path / "shard.txt", DOCUMENTS)
    distributed.train(small_model(epochs=1), shard, num_workers=1, checkpoint_dir=tmp_path / "run")
    if change == "corpus":  # the same words, first seen in the same order, and as many lines
        write_lines(shard, [*DOCUMENTS[:-2], DOCUMENTS[-1], DOCUMENTS[-2]])
    other = small_model(
        epochs=1, shuffle=change != "shuffle", margin=0.5 if change == "margin" else JoSE().margin
    )
    with pytest.raises(
        ValueError, match="other settings" if change == "margin" else f"another {change}"
    ):
        distributed.train(other, shard, num_workers=1, checkpoint_dir=tmp_path / "run")


@each_release
def test_a_release_s_checkpoint_resumes(release, cluster, tmp_path, caplog):
    folder = shutil.copytree(release / "checkpoint", tmp_path / "checkpoint")
    model = JoSE(tokenizer="words", **released(release)["settings"])
    with caplog.at_level(logging.INFO, "gensim_jose"):
        distributed.train(model, release / "corpus.txt", checkpoint_dir=folder)
    assert caplog.text.count("checkpoint taken") == 2
    assert_as_released(model, release, "resumed on ray", atol=1e-3)  # rows now travel in 16 bits


def test_a_large_file_is_counted_by_all_actors_as_if_by_one(cluster, tmp_path, monkeypatch):
    shard, jobs, distribute = tmp_path / "large.txt", [], driver._Job.distribute_lines
    padded = [
        f"{' '.join(words)} once{n}{' ' * 30_000}\n" for n, (words, _) in enumerate(DOCUMENTS)
    ]
    shard.write_text("".join(padded))
    monkeypatch.setattr(
        driver._Job, "distribute_lines", lambda job: jobs.append(job) or distribute(job)
    )
    model = distributed.train(small_model(epochs=1), shard, checkpoint_dir=tmp_path / "new")
    assert [each.part.reader for each in jobs[0].counted] == [0, 1]
    alone = small_model(corpus_file=shard, epochs=1)
    assert model.wv.index_to_key == alone.wv.index_to_key
    assert_array_equal(model.dv.hashes, alone.dv.hashes)
    assert topic_purity(model.dv.vectors) > 0.95

    with monkeypatch.context() as patch:  # as format 2 was written
        patch.setattr(checkpoints, "FORMAT_VERSION", 2)
        distributed.train(small_model(epochs=1), shard, checkpoint_dir=tmp_path / "old")
    (packed := tmp_path / "large.txt.gz").write_bytes(gzip.compress(shard.read_bytes(), 1))
    for file, folder in ((shard, "old"), (packed, "new")):
        resumed = distributed.train(small_model(epochs=1), file, checkpoint_dir=tmp_path / folder)
        assert (len(jobs[-1].counted), resumed.lifecycle_events[-1]["merges"]) == (1, 0)

    shard.write_bytes("".join(padded).encode().replace(b"once199", b"once\xff"))
    with pytest.raises(ValueError, match=r"large\.txt, line 200:"):
        distributed.train(small_model(epochs=1), shard)


def test_the_actors_sums_add_up_to_one_machines(cluster, shards):
    model = distributed.train(small_model(epochs=1, refine=False), shards, num_workers=2)
    learned = model.wv.expandos["concentration"].copy()
    for vectors in (model.wv, model.dv):
        vectors.vectors_lockf = np.zeros(1, np.float32)
    train(model, DOCUMENTS)
    assert_allclose(model.wv.expandos["concentration"], learned, atol=1e-5)


def test_trained_and_inferred_documents_lie_in_one_space(undisturbed):
    assert undisturbed.wv.get_vecattr("w0_0", "concentration") > 0.3
    inferred = undisturbed.infer_vectors(DOCUMENTS)
    assert np.sum(inferred * undisturbed.dv.vectors, axis=1).min() > 0.95


def test_words_alone_and_subwords(cluster, shards):
    model = distributed.train(small_model(epochs=1, document_vectors=False, subwords=True), shards)
    assert (len(model.dv), model.corpus_count) == (0, 201)
    assert model.wv.expandos["is_blended"].all()
    assert model.wv.most_similar("w2_77")[0][0].startswith("w2_")


def test_an_unreadable_shard_stops_the_job_with_its_name(cluster, shards, tmp_path):
    (tmp_path / "cut.txt.gz").write_bytes(b"\x1f\x8b\x08")
    with pytest.raises(OSError, match=r"^cannot read .*cut\.txt\.gz"):
        distributed.train(new_model(), [*shards, tmp_path / "cut.txt.gz"])


def test_documents_that_do_not_fit_the_driver_need_a_url(cluster, shards, monkeypatch):
    monkeypatch.setattr(vocabulary, "_memory_bytes", lambda: 10_000)
    with pytest.raises(MemoryError, match="documents_url="):
        distributed.train(new_model(), shards, num_workers=1)


def test_a_cluster_with_no_free_cpu_is_an_error_and_not_a_hang(cluster, shards, monkeypatch):
    monkeypatch.setattr(driver.cluster, "WAIT_SECONDS", 1)
    group = ray.util.placement_group([{"CPU": 1}])
    ray.get(group.ready())
    with pytest.raises(TimeoutError, match="CPUs"):
        distributed.train(new_model(), shards)
    ray.util.remove_placement_group(group)


def test_mistakes_are_refused_before_ray_is_reached(model, shards):
    with pytest.raises(ValueError, match="new JoSE"):
        distributed.train(model, shards)
    with pytest.raises(ValueError, match="num_workers"):
        distributed.train(new_model(), shards, num_workers=0)


def test_infer_equals_infer_vectors(undisturbed):
    texts = [[], *(words for words, _ in DOCUMENTS[:30])]
    rows = [{"n": n, "text": " ".join(words), "tokens": words} for n, words in enumerate(texts)]
    dataset = distributed.infer(undisturbed, ray.data.from_items(rows, override_num_blocks=3))
    dataset = distributed.infer(
        undisturbed, dataset, column="tokens", output_column="again", epochs=5
    )
    found = sorted(dataset.take_all(), key=lambda row: row["n"])
    assert_array_equal([row["vector"] for row in found], undisturbed.infer_vectors(texts))
    assert_array_equal([row["again"] for row in found], undisturbed.infer_vectors(texts, epochs=5))


def test_infer_takes_columns_of_numpy_tokens(undisturbed):
    texts = np.array([words[:5] for words, _ in DOCUMENTS[:4]])
    dataset = ray.data.range(1).map_batches(lambda _: {"text": texts})
    found = distributed.infer(undisturbed, dataset).take_all()
    assert_array_equal([row["vector"] for row in found], undisturbed.infer_vectors(texts.tolist()))


def test_the_command_line_starts_a_cluster_of_its_own_on_loopback(tmp_path):
    (tmp_path / "raw.txt").write_text(
        "".join(", ".join(words).upper().replace("_", "x") + "\n" for words, _ in DOCUMENTS)
    )
    code = """
        import ipaddress, psutil
        from gensim_jose.cli.main import main
        from gensim_jose.distributed import driver

        def run_and_look(*arguments, run=driver._run):
            run(*arguments)
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            sockets = [each for process in family for each in process.net_connections("tcp")]
            ends = [end.ip for each in sockets for end in (each.laddr, each.raddr) if end]
            addresses = {ipaddress.ip_address(ip.removeprefix("::ffff:")) for ip in ends}
            assert addresses and all(each.is_loopback for each in addresses), sockets

        driver._run = run_and_look
        sys.exit(main(sys.argv[1:]))
    """
    flags = ["--num-workers", 3, "--workers", 1, "--sample", 0, "--epochs", 2, "--json"]
    with local_ray.private_ray():
        printed = run_python(code, "train", "raw.txt", "-o", "model", *flags, cwd=tmp_path)
    assert json.loads(printed)["documents"] == 201
    model = JoSE.load(tmp_path / "model")
    assert "w1x1" in model.wv
    assert topic_purity(model.dv.vectors) == 1


@pytest.mark.slow
def test_two_local_clusters_and_then_the_users_own_start_in_one_process():
    code = """
    from local_ray import private_ray
    import ray
    from gensim_jose.distributed import cluster

    with private_ray():
        for _ in range(2):
            with cluster.connected(None):
                assert ray.get(ray.remote(lambda: 1).remote()) == 1
        ray.init(include_dashboard=False)
        assert ray.get(ray.remote(lambda: 2).remote()) == 2
        ray.shutdown()
    """
    run_python(code, env={**os.environ, "RAY_AUTH_MODE": "token"})
