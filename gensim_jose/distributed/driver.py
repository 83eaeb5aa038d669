"""The driver of a distributed run. It passes references between actors, never rows."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import itertools
import json
import logging
import math
import os
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError, RayError, RayTaskError
from ray.util import ActorPool

from gensim_jose.core import arguments
from gensim_jose.core.batch import Floats, Hashes
from gensim_jose.core.compat import strict_zip
from gensim_jose.corpus.lexicon import Lexicon
from gensim_jose.corpus.tables.inputs import warn_if_table
from gensim_jose.distributed import checkpoints, cluster, splitting
from gensim_jose.distributed.checkpoints import SPLITS_SINCE, Checkpoint, as_folder, read_index
from gensim_jose.distributed.worker import Counted
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.migration import DEFAULTS_BY_FORMAT
from gensim_jose.plugin.model import vocabulary
from gensim_jose.plugin.model.documents import NewRows
from gensim_jose.plugin.model.reading import reading_of
from gensim_jose.plugin.model.settings import Settings, TrainingSettings
from gensim_jose.plugin.training import final_pooling
from gensim_jose.plugin.training.schedule import OnProgress, Schedule, progress_bar
from gensim_jose.storage.locations import Location, local_path

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# The more workers there are, the less of the corpus each sees between merges.
ROUNDS_OF_TWO_WORKERS = 4
ROUNDS_OF_MORE_WORKERS = 16
MAX_LOSSES_AN_EPOCH = 3
# On a large corpus there are more merges, so that workers do not drift further apart.
TOKENS_BETWEEN_MERGES = 50_000_000
_LOSSES = (RayActorError, ObjectLostError, OutOfMemoryError)


def _dismiss(references: list[Any]) -> None:
    """Collect calls that a failure has doomed, or Ray would log each as an unhandled error."""
    for reference in references:
        with contextlib.suppress(RayError):
            ray.get(reference)


class _Job:
    def __init__(self, model: JoSE, actors: list[Any]) -> None:
        self.model, self.actors = model, actors
        self.counted: list[Counted] = []
        self.hashes: list[Hashes] = []  # of each part's lines
        self.failures = self.failures_at_checkpoint = 0
        # For each merge: the seconds beyond training, and the bytes between workers.
        self.merges: list[tuple[float, int]] = []

    def call(self, method: str, *arguments: Any) -> list[Any]:
        return [getattr(actor, method).remote(*arguments) for actor in self.actors]

    def exchange(self, send: str, receive: str, *arguments: Any) -> tuple[list[Any], list[Any]]:
        """Give each actor what every actor's `send` returned for it, after a report."""
        returns = len(self.actors) + 1
        sent = [
            getattr(a, send).options(num_returns=returns).remote(*arguments) for a in self.actors
        ]
        reports, *inboxes = strict_zip(*sent)
        pairs = strict_zip(self.actors, inboxes)
        received = [getattr(actor, receive).remote(*inbox) for actor, inbox in pairs]
        try:
            return ray.get(list(reports)), received
        except (*_LOSSES, RayTaskError):
            _dismiss(received)
            raise

    def despite_failures(self, work: Callable[[], Result]) -> Result:
        """Run `work` again when an actor is lost, once Ray has restarted it."""
        while True:
            try:
                cluster.wait_for(self.actors)
                return work()
            except _LOSSES as error:
                self.failures += 1
                if self.failures - self.failures_at_checkpoint > MAX_LOSSES_AN_EPOCH:
                    raise RuntimeError(
                        f"gave up after losing {self.failures} workers: {error}"
                    ) from error
                logger.warning(
                    "lost a worker (%s); going back to the last checkpoint", type(error).__name__
                )
            except RayTaskError as error:
                raise error.cause from error
            except RayError as error:
                raise RuntimeError(f"Ray failed: {error}") from error

    def count(self, locations: list[str], may_split: bool, wants_hashes: bool) -> dict[str, int]:
        """Count every shard. Merged in the files' order, the counts are one machine's."""
        limit, lexicon, line = self.model.max_vocab_size, Lexicon(), 0
        parts = splitting.whole(locations)
        if may_split and len(self.actors) > 1:
            parts = ray.get(self.actors[0].split.remote(locations))

        def start(actor: Any, part: splitting.Part) -> Any:
            return actor.census.remote(part, limit, wants_hashes)

        found: Iterable[Any]
        if placed := [start(self.actors[p.reader], p) for p in parts if p.reader is not None]:
            found = map(ray.get, placed)
        else:
            found = ActorPool(self.actors).map(start, parts)
        self.counted, self.hashes = [], []
        for words, counts, hashes, counted in found:
            self.hashes.append(hashes)
            lexicon.encode_words(words, counts)
            self.counted.append(counted._replace(first_line=line))
            line += counted.lines
        return dict(strict_zip(lexicon.words, lexicon.counts.tolist()))

    def fingerprint(self, **changes: object) -> str:
        """Identify the run. Stored checkpoints hold this, so its recipe must not change."""
        model = self.model
        names = ["vector_size", "window", "negative", "margin", "sample", "ns_exponent", "seed"]
        names += ["alpha", "min_alpha", "epochs", "share_negatives", "negative_step", "refine"]
        shards = itertools.groupby(self.counted, lambda each: each.part.shard)
        sizes = [
            np.sum([(p.lines, p.tokens) for p in parts], axis=0).tolist() for _, parts in shards
        ]
        facts = (
            [changes.get(name, getattr(model, name)) for name in names],
            sizes,
            len(self.actors),
            model.wv.index_to_key,
        )
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def take_up_earlier_defaults(self, fingerprint: str, version: int) -> None:
        """A stored run may have begun with defaults that have changed since."""
        model, sample = self.model, vocabulary.automatic_sample(self.model.corpus_total_words)
        defaults = JoSE(sample=sample, document_vectors=model.document_vectors)
        choices = {
            name: {getattr(model, name), old}
            for name, old in DEFAULTS_BY_FORMAT.get(version, {}).items()
            if getattr(model, name) == getattr(defaults, name)
        }
        for values in itertools.product(*choices.values()):
            changes = dict(strict_zip(choices, values))
            if self.fingerprint(**changes) == fingerprint:
                changes |= {"pooling": "frequency"} if version == 1 else {}
                for name, value in changes.items():
                    setattr(model, name, value)
                logger.info("resuming a run of format %i, with %s", version, changes)
                return

    def details(self, version: int) -> dict[str, object]:
        """Return what else must be the same for a run to be resumed."""
        # Each line's hash times its number, which does not depend on where the files were cut.
        placed = (c.placed_hash_sum + (c.first_line + 1) * c.hash_sum for c in self.counted)
        checksum = sum(placed) % 2**64
        if version < SPLITS_SINCE:
            checksum = zlib.crc32(json.dumps([each.checksum for each in self.counted]).encode())
        return {
            "shuffle": bool(self.model.shuffle),
            "shrink_windows": bool(self.model.shrink_windows),
            "document_vectors": bool(self.model.document_vectors),
            "corpus checksum": checksum,
        }

    def deal(self) -> None:
        """Have each actor hand the lines that it counted to those that train them."""
        model, lines = ray.put(self.model), self.model.corpus_count
        ray.get(
            [
                actor.set_up.remote(model, [c for c in self.counted if c.part.reader == n], lines)
                for n, actor in enumerate(self.actors)
            ]
        )
        more = [True]
        while any(more):
            more, received = self.exchange("deal", "receive")
            ray.get(received)

    def restore(self, checkpoint: Checkpoint) -> None:
        pairs = strict_zip(self.actors, checkpoint.states)
        try:
            ray.get([actor.restore.remote(state) for actor, state in pairs])
        except ObjectLostError:
            logger.warning("the checkpoint was lost with its node; checkpoint_dir would keep it")
            checkpoint.forget()
            raise
        ray.get(self.call("apply", *self.call("owned_rows")))

    def epoch(self, schedule: Schedule, on_progress: OnProgress) -> float:
        tokens = self.model.corpus_total_words
        rounds = math.ceil(tokens / (len(self.actors) * TOKENS_BETWEEN_MERGES))
        fewest = ROUNDS_OF_MORE_WORKERS if len(self.actors) > 2 else ROUNDS_OF_TWO_WORKERS
        rounds = max(fewest, rounds) if len(self.actors) > 1 else 1
        started, reports = time.perf_counter(), []
        merged: list[Any] = []
        ray.get(self.call("begin_epoch", schedule, rounds))
        for done in range(1, rounds + 1):
            its_reports, merged = self.exchange("end_round", "merge", done, *merged)
            reports.append(its_reports)
            on_progress(0, tokens // rounds)
        ray.get(self.call("apply", *merged))
        losses, pairs, seconds, sent = np.transpose(reports)  # each by worker and round
        waited = time.perf_counter() - started - seconds.sum(axis=1).max()
        self.merges += [(waited / rounds, each) for each in sent.sum(axis=0).tolist()]
        return float(losses[:, -1].sum() / max(pairs[:, -1].sum(), 1))

    def take_checkpoint(self, checkpoint: Checkpoint, epoch_losses: list[float]) -> None:
        pairs = strict_zip(self.actors, checkpoint.locations(len(epoch_losses)))
        states = [actor.checkpoint.options(num_returns=2).remote(at) for actor, at in pairs]
        ray.get([saved for _, saved in states])  # the states themselves stay where they are
        checkpoint.commit(epoch_losses, [state for state, _ in states])

    def train(self, checkpoint: Checkpoint, documents_url: str | None) -> float:
        """Train from the checkpoint to the end. Returns the seconds in epochs."""
        model = self.model
        self.deal()
        self.restore(checkpoint)
        if documents_url:
            ray.get(self.call("write_documents", documents_url, False))
        if checkpoint.has_folder and not checkpoint.epoch_losses:  # to see that all can write there
            self.take_checkpoint(checkpoint, [])
        started = time.perf_counter()
        schedule = Schedule(
            model.alpha,
            model.min_alpha,
            model.epochs,
            None,
            model.corpus_total_words,
            len(checkpoint.epoch_losses),
        )
        with progress_bar(model.progress, schedule, model.epochs) as on_progress:
            while schedule.done < model.epochs:
                loss = self.epoch(schedule, on_progress)
                self.take_checkpoint(checkpoint, [*checkpoint.epoch_losses, loss])
                self.failures_at_checkpoint = self.failures
                logger.info("EPOCH %i: loss %.4f, checkpoint taken", schedule.done, loss)
                schedule.done += 1
        self.finish()
        return time.perf_counter() - started

    def finish(self) -> None:
        """As on one machine, but each actor adds up and measures its own run of the words."""
        ray.get(self.call("begin_finish", self.model.corpus_total_words))
        settings = TrainingSettings.read(vars(self.model))
        for weight, stride in final_pooling.rounds(settings, self.model.corpus_total_words):
            _, evidence = self.exchange("gather", "measure", weight, stride)
            ray.get(self.call("learn", *evidence))
        ray.get(self.call("blend"))

    def collect(self, documents_url: str | None) -> tuple[Floats, NewRows]:
        """Return the stacked word rows, and the documents."""
        lines = self.model.corpus_count if self.model.document_vectors and not documents_url else 0
        documents = NewRows.of_unknown_texts(np.zeros((lines, self.model.vector_size), np.float32))
        if documents_url:
            ray.get(self.call("write_documents", documents_url, True))
        elif lines:
            for actor in self.actors:  # in turn, so that no object store need hold them all
                rows, its_documents = ray.get(actor.documents.remote())
                for values, its_values in strict_zip(documents, its_documents):
                    np.asarray(values)[rows] = its_values
        first = self.actors[0]
        rows, attributes = ray.get([first.word_rows.remote(), first.word_attributes.remote()])
        self.model.wv.expandos = copy.deepcopy(attributes)  # Ray's arrays are read-only
        return rows, documents._replace(hashes=np.concatenate(self.hashes))


def _run(
    job: _Job, locations: list[str], checkpoint_dir: str | None, documents_url: str | None
) -> None:
    model = job.model
    keeps_documents = model.document_vectors and not documents_url
    stored = read_index(checkpoint_dir, model.transport_params)
    resumed = stored if stored and stored["epoch_losses"] else None
    version = resumed["version"] if resumed else checkpoints.FORMAT_VERSION
    may_split = version >= SPLITS_SINCE and not model.max_vocab_size
    counts = job.despite_failures(lambda: job.count(locations, may_split, keeps_documents))
    lines = sum(each.lines for each in job.counted)
    model.build_vocab_from_freq(counts, corpus_count=lines)
    model.tokenizer = reading_of(model).tokenizer
    model.corpus_total_words = sum(each.tokens for each in job.counted)
    vocabulary.require_words(model)
    if resumed:
        job.take_up_earlier_defaults(resumed["job"], version)
    embedding, settings = model.embedding, Settings.of(model)
    embedding.prepare_for_training(settings, model.dv)
    if keeps_documents:
        remedy = "Pass documents_url= to have the workers write the document vectors as shards."
        vocabulary.check_memory(embedding, lines, remedy)
    checkpoint = Checkpoint(
        checkpoint_dir,
        job.fingerprint(),
        len(job.actors),
        model.transport_params,
        job.details(version),
    )
    seconds, (rows, documents) = job.despite_failures(
        lambda: (job.train(checkpoint, documents_url), job.collect(documents_url))
    )
    model.wv.vectors, model.syn1neg = (half.copy() for half in np.split(rows, 2))
    model.dv.insert(range(len(documents.vectors)), documents)
    model.dv.is_inferred[:] = False
    model.make_cum_table()
    embedding.normalise(model.dv)
    embedding.note_new_vectors(settings)
    embedding.remake_table()
    model.epoch_losses, model.min_alpha_yet_reached = checkpoint.epoch_losses, model.min_alpha
    model.train_count, model.total_train_time = 1, seconds
    merge_seconds, merge_bytes = np.mean(job.merges or [(0, 0)], axis=0).tolist()
    model.add_lifecycle_event(
        "train", workers=len(job.actors), merges=len(job.merges), restarts=job.failures,
        seconds_a_merge=merge_seconds, bytes_a_merge=merge_bytes,
    )  # fmt: skip


def train(
    model: JoSE,
    corpus_files: Location | Sequence[Location],
    *,
    num_workers: int | None = None,
    threads_per_worker: int | None = None,
    address: str | None = None,
    checkpoint_dir: Location | None = None,
    documents_url: Location | None = None,
) -> JoSE:
    """Build a new model's vocabulary and train it, on Ray actors.

    Parameters
    ----------
    model : JoSE
        Made without a corpus. It gives the settings, including ``tokenizer``, ``encoding``
        and ``transport_params``, which must be picklable. If the job fails, it is unchanged.
    corpus_files : str, os.PathLike or a list of them
        Files of one document a line, which every node can reach. Documents are tagged with
        their line numbers across the files, as for ``corpus_file``.
    num_workers : int, optional
        The number of actors; by default, one for each node.
    threads_per_worker : int, optional
        By default, as many as fit.
    address : str, optional
        Passed to ``ray.init`` unless Ray is connected. By default ``RAY_ADDRESS`` or, if that
        is not set, a cluster of its own, on loopback.
    checkpoint_dir : str or os.PathLike, optional
        A folder or URL that every node can reach. The same call then resumes from its last
        whole epoch. Without it, checkpoints are in Ray's object store and end with the job.
    documents_url : str or os.PathLike, optional
        A folder or URL for the document vectors, in place of ``model.dv``. Each worker writes
        ``documents-K-of-N.vectors.npy``, and their line numbers as ``.lines.npy``.

    Returns
    -------
    JoSE
        `model`, trained.
    """
    if not isinstance(model, JoSE) or len(model.wv) or len(model.dv):
        raise ValueError("model must be a new JoSE, made without a corpus or a vocabulary")
    for name, value in (("num_workers", num_workers), ("threads_per_worker", threads_per_worker)):
        if value is not None:
            arguments.integer(name, value, 1)
    if documents_url and not model.document_vectors:
        raise ValueError("with document_vectors=False there is nothing to write to documents_url")
    if model.teacher is not None:
        raise ValueError("a teacher cannot be used on Ray; train on one machine, or leave it out")
    TrainingSettings.read(vars(model))
    arguments.checked(alpha=model.alpha, min_alpha=model.min_alpha, epochs=model.epochs)
    given = [corpus_files] if isinstance(corpus_files, (str, os.PathLike)) else list(corpus_files)
    if not given:
        raise ValueError("corpus_files is empty; name at least one file")
    for location in given:
        warn_if_table(location)
    # Actors have a working directory of their own.
    locations = [
        str(path.absolute()) if (path := local_path(each)) else os.fspath(each) for each in given
    ]
    reading = reading_of(model)
    try:
        ray.cloudpickle.dumps(reading)
    except Exception as error:
        raise TypeError(
            "transport_params cannot be pickled; for S3, give client_kwargs, not a client"
        ) from error
    folders = [
        None if each is None else as_folder(each) for each in (checkpoint_dir, documents_url)
    ]
    with (
        cluster.connected(address) as home,
        cluster.actors(num_workers, threads_per_worker, reading, home) as actors,
        vocabulary.all_or_nothing(model, update=False),
    ):
        _run(_Job(model, actors), locations, *folders)
    return model
