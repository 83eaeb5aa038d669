"""The driver of a distributed training job, which coordinates the ``Worker`` actors.

1. The actors count the words of the shards, and the driver builds the vocabulary.
2. The actors exchange lines, so that each has an equal share of the documents
   (``partitioning.py``).
3. Each epoch is trained in rounds. After each round, the actors merge their copies of the word and
   context rows that are due (``merging.py``). A checkpoint follows each epoch.
4. The actors learn the pooling weights together, and pool their documents.
5. The driver collects the vectors into the model.

If an actor is lost, the job repeats step 2 and continues from the last checkpoint. During training,
the driver passes only Ray object references between the actors, and never the rows themselves.
"""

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
from gensim_jose.distributed.checkpoints import (
    FIRST_VERSION_WITH_SPLITS,
    Checkpoint,
    prepare_folder,
    read_index,
)
from gensim_jose.distributed.worker import CountedPart
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.migration import DEFAULTS_BY_FORMAT
from gensim_jose.plugin.model import vocabulary
from gensim_jose.plugin.model.documents import NewRows
from gensim_jose.plugin.model.reading import read_options_of
from gensim_jose.plugin.model.settings import Settings, TrainingSettings
from gensim_jose.plugin.training import final_pooling
from gensim_jose.plugin.training.schedule import OnProgress, Schedule, progress_bar
from gensim_jose.storage.locations import Location, local_path

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# The minimum number of rounds in an epoch. With more workers, each sees less of the corpus, so they
# must merge more often.
MIN_ROUNDS_FOR_TWO_WORKERS = 4
MIN_ROUNDS_FOR_MORE_WORKERS = 16
# The most tokens that a worker trains in a round. This limits how far the workers drift apart.
TOKENS_BETWEEN_MERGES = 50_000_000

MAX_FAILURES_PER_EPOCH = 3
# The errors that mean that an actor or its data was lost, from which a job can recover.
_RECOVERABLE_ERRORS = (RayActorError, ObjectLostError, OutOfMemoryError)


def _discard_results(references: list[Any]) -> None:
    """Wait for calls that are bound to fail, or Ray would log each as an unhandled error."""
    for reference in references:
        with contextlib.suppress(RayError):
            ray.get(reference)


class _Job:
    """The driver's state for one job, with a method for each step."""

    def __init__(self, model: JoSE, actors: list[Any]) -> None:
        self.model, self.actors = model, actors
        self.counted: list[CountedPart] = []
        self.hashes: list[Hashes] = []  # for each part, the hashes of its lines
        self.failures = self.failures_at_checkpoint = 0
        # For each merge: (seconds spent on anything but training, bytes sent between workers).
        self.merges: list[tuple[float, int]] = []

    def call_all(self, method: str, *arguments: Any) -> list[Any]:
        """Start a method on every actor, and return the references to the results."""
        return [getattr(actor, method).remote(*arguments) for actor in self.actors]

    def exchange(self, send: str, receive: str, *arguments: Any) -> tuple[list[Any], list[Any]]:
        """Run an all-to-all exchange between the actors, given the names of two ``Worker`` methods.

        `send` is called with `arguments`, and returns a report followed by one message for each
        actor. `receive` is then called on each actor with the messages addressed to it. Returns the
        reports, and references to the results of `receive`.
        """
        return_count = len(self.actors) + 1
        sent = [
            getattr(actor, send).options(num_returns=return_count).remote(*arguments)
            for actor in self.actors
        ]
        reports, *inboxes = strict_zip(*sent)
        pairs = strict_zip(self.actors, inboxes)
        received = [getattr(actor, receive).remote(*inbox) for actor, inbox in pairs]
        try:
            return ray.get(list(reports)), received
        except (*_RECOVERABLE_ERRORS, RayTaskError):
            _discard_results(received)
            raise

    def run_with_retries(self, work: Callable[[], Result]) -> Result:
        """Call `work`. If an actor is lost, wait for Ray to restart it, and call `work` again."""
        while True:
            try:
                cluster.wait_for(self.actors)
                return work()
            except _RECOVERABLE_ERRORS as error:
                self.failures += 1
                if self.failures - self.failures_at_checkpoint > MAX_FAILURES_PER_EPOCH:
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
        """Count every shard, and return the count of each word.

        The counts are merged in file order, so the words have the same order as on one machine.
        """
        limit, lexicon, first_line = self.model.max_vocab_size, Lexicon(), 0
        parts = splitting.whole_shards(locations)
        if may_split and len(self.actors) > 1:
            parts = ray.get(self.actors[0].split.remote(locations))

        def start(actor: Any, part: splitting.Part) -> Any:
            return actor.count_part.remote(part, limit, wants_hashes)

        # Either every part is assigned to an actor, or none is.
        assigned = [
            start(self.actors[part.reader], part) for part in parts if part.reader is not None
        ]
        results: Iterable[Any]
        results = map(ray.get, assigned) if assigned else ActorPool(self.actors).map(start, parts)
        self.counted, self.hashes = [], []
        for words, counts, hashes, counted in results:
            self.hashes.append(hashes)
            lexicon.encode_words(words, counts)
            self.counted.append(counted._replace(first_line=first_line))
            first_line += counted.lines
        return dict(strict_zip(lexicon.words, lexicon.counts.tolist()))

    def fingerprint(self, **changes: object) -> str:
        """Return a hash of the settings, the corpus's size, the worker count and the vocabulary.

        `changes` override settings of the model. Checkpoints store this hash, so the way in which
        it is computed must not change.
        """
        model = self.model
        names = ["vector_size", "window", "negative", "margin", "sample", "ns_exponent", "seed"]
        names += ["alpha", "min_alpha", "epochs", "share_negatives", "negative_step", "refine"]
        shards = itertools.groupby(self.counted, lambda counted: counted.part.shard)
        sizes = [
            np.sum([(part.lines, part.tokens) for part in parts], axis=0).tolist()
            for _, parts in shards
        ]
        facts = (
            [changes.get(name, getattr(model, name)) for name in names],
            sizes,
            len(self.actors),
            model.wv.index_to_key,
        )
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    def adopt_older_defaults(self, fingerprint: str, version: int) -> None:
        """Set the model to the defaults of an older version, if they reproduce `fingerprint`.

        A checkpoint of that `version` may have been started with defaults that differ from the
        current ones. Only settings that are at their current default are changed.
        """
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
        """Return the values, besides the fingerprint, that must match for a job to be resumed."""
        # Sum each line's hash times its line number, which does not depend on how files were split.
        part_sums = (
            part.weighted_hash_sum + (part.first_line + 1) * part.hash_sum for part in self.counted
        )
        checksum = sum(part_sums) % 2**64
        if version < FIRST_VERSION_WITH_SPLITS:
            checksum = zlib.crc32(json.dumps([part.checksum for part in self.counted]).encode())
        return {
            "shuffle": bool(self.model.shuffle),
            "shrink_windows": bool(self.model.shrink_windows),
            "document_vectors": bool(self.model.document_vectors),
            "corpus checksum": checksum,
        }

    def distribute_lines(self) -> None:
        """Set up the actors, and have them send each line to the actor that trains it."""
        model, lines = ray.put(self.model), self.model.corpus_count
        calls = []
        for number, actor in enumerate(self.actors):
            own_parts = [counted for counted in self.counted if counted.part.reader == number]
            calls.append(actor.set_up.remote(model, own_parts, lines))
        ray.get(calls)
        has_more = [True]
        while any(has_more):
            has_more, received = self.exchange("send_lines", "receive_lines")
            ray.get(received)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Load each actor's state from the checkpoint, and share the rows among all actors."""
        pairs = strict_zip(self.actors, checkpoint.states)
        try:
            ray.get([actor.restore.remote(state) for actor, state in pairs])
        except ObjectLostError:
            logger.warning(
                "the checkpoint was lost with its node, so training starts again. To prevent this, "
                "pass checkpoint_dir."
            )
            checkpoint.reset()
            raise
        ray.get(self.call_all("set_all_rows", *self.call_all("owned_rows")))

    def train_epoch(self, schedule: Schedule, on_progress: OnProgress) -> float:
        """Train one epoch on all actors, and return its mean loss."""
        tokens = self.model.corpus_total_words
        rounds = math.ceil(tokens / (len(self.actors) * TOKENS_BETWEEN_MERGES))
        min_rounds = (
            MIN_ROUNDS_FOR_MORE_WORKERS if len(self.actors) > 2 else MIN_ROUNDS_FOR_TWO_WORKERS
        )
        rounds = max(min_rounds, rounds) if len(self.actors) > 1 else 1
        started, reports = time.perf_counter(), []
        merged: list[Any] = []
        ray.get(self.call_all("begin_epoch", schedule, rounds))
        for done in range(1, rounds + 1):
            round_reports, merged = self.exchange("end_round", "merge", done, *merged)
            reports.append(round_reports)
            on_progress(0, tokens // rounds)
        ray.get(self.call_all("set_all_rows", *merged))
        # Each of these arrays has a row for each worker and a column for each round.
        losses, pairs, seconds, bytes_sent = np.transpose(reports)
        overhead = time.perf_counter() - started - seconds.sum(axis=1).max()
        self.merges += [
            (overhead / rounds, round_bytes) for round_bytes in bytes_sent.sum(axis=0).tolist()
        ]
        return float(losses[:, -1].sum() / max(pairs[:, -1].sum(), 1))

    def take_checkpoint(self, checkpoint: Checkpoint, epoch_losses: list[float]) -> None:
        pairs = strict_zip(self.actors, checkpoint.locations(len(epoch_losses)))
        states = [
            actor.checkpoint.options(num_returns=2).remote(location) for actor, location in pairs
        ]
        # Fetch only the confirmations, so that the states stay on the actors' nodes.
        ray.get([saved for _, saved in states])
        checkpoint.commit(epoch_losses, [state for state, _ in states])

    def train(self, checkpoint: Checkpoint, documents_url: str | None) -> float:
        """Train from the checkpoint to the end, and return the seconds of training and pooling."""
        model = self.model
        self.distribute_lines()
        self.restore(checkpoint)
        if documents_url:
            ray.get(self.call_all("write_documents", documents_url, False))
        # Find out before training whether every actor can write to the folder.
        if checkpoint.has_folder and not checkpoint.epoch_losses:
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
                loss = self.train_epoch(schedule, on_progress)
                self.take_checkpoint(checkpoint, [*checkpoint.epoch_losses, loss])
                self.failures_at_checkpoint = self.failures
                logger.info("EPOCH %i: loss %.4f, checkpoint taken", schedule.done, loss)
                schedule.done += 1
        self.pool_documents()
        return time.perf_counter() - started

    def pool_documents(self) -> None:
        """Run the final pooling. Each actor measures the concentrations of one range of words."""
        ray.get(self.call_all("begin_pooling", self.model.corpus_total_words))
        settings = TrainingSettings.read(vars(self.model))
        for weight, stride in final_pooling.rounds(settings, self.model.corpus_total_words):
            _, evidence = self.exchange("sum_by_word", "measure_concentrations", weight, stride)
            ray.get(self.call_all("learn_weights", *evidence))
        ray.get(self.call_all("blend_documents"))

    def collect(self, documents_url: str | None) -> tuple[Floats, NewRows]:
        """Return the word rows stacked on the context rows, and the documents.

        With `documents_url`, the actors write the document vectors there instead of returning them.
        This also copies the words' attributes into the model.
        """
        lines = self.model.corpus_count if self.model.document_vectors and not documents_url else 0
        documents = NewRows.from_vectors(np.zeros((lines, self.model.vector_size), np.float32))
        if documents_url:
            ray.get(self.call_all("write_documents", documents_url, True))
        elif lines:
            # Fetch from one actor at a time, so that the object store never holds all documents.
            for actor in self.actors:
                rows, actor_documents = ray.get(actor.documents.remote())
                for values, actor_values in strict_zip(documents, actor_documents):
                    np.asarray(values)[rows] = actor_values
        first = self.actors[0]
        rows, attributes = ray.get([first.word_rows.remote(), first.word_attributes.remote()])
        self.model.wv.expandos = copy.deepcopy(attributes)  # Ray's arrays are read-only
        return rows, documents._replace(hashes=np.concatenate(self.hashes))


def _run(
    job: _Job, locations: list[str], checkpoint_dir: str | None, documents_url: str | None
) -> None:
    """Run all the steps of a job, and store the result in ``job.model``."""
    model = job.model
    keeps_documents = model.document_vectors and not documents_url
    stored = read_index(checkpoint_dir, model.transport_params)
    resumed = stored if stored and stored["epoch_losses"] else None
    version = resumed["version"] if resumed else checkpoints.FORMAT_VERSION
    may_split = version >= FIRST_VERSION_WITH_SPLITS and not model.max_vocab_size
    counts = job.run_with_retries(lambda: job.count(locations, may_split, keeps_documents))
    lines = sum(part.lines for part in job.counted)
    model.build_vocab_from_freq(counts, corpus_count=lines)
    model.tokenizer = read_options_of(model).tokenizer
    model.corpus_total_words = sum(part.tokens for part in job.counted)
    vocabulary.require_words(model)
    if resumed:
        job.adopt_older_defaults(resumed["job"], version)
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
    seconds, (rows, documents) = job.run_with_retries(
        lambda: (job.train(checkpoint, documents_url), job.collect(documents_url))
    )
    model.wv.vectors, model.syn1neg = (half.copy() for half in np.split(rows, 2))
    model.dv.insert(range(len(documents.vectors)), documents)
    model.dv.is_inferred[:] = False
    model.make_cum_table()
    embedding.normalise(model.dv)
    embedding.refresh_derived_data(settings)
    embedding.unfreeze_table()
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
        A model that was created without a corpus. It supplies the settings, including
        ``tokenizer``, ``encoding`` and ``transport_params``, which must be picklable. If the job
        fails, the model is unchanged.
    corpus_files : str, os.PathLike or a list of them
        Files with one document on each line, which every node can read. Documents are tagged
        with their line numbers, counted across the files, as for ``corpus_file``.
    num_workers : int, optional
        The number of actors. The default is one for each node that has CPUs.
    threads_per_worker : int, optional
        The number of threads in each actor. The default is the most that the cluster's CPUs allow.
    address : str, optional
        The cluster's address, for ``ray.init``. Omit it if Ray is already connected. The default
        is ``RAY_ADDRESS``. If that is not set, a local cluster is started for the job, and
        listens only on loopback.
    checkpoint_dir : str or os.PathLike, optional
        A folder or URL that every node can reach. Repeating the call then resumes the job from
        its last completed epoch. By default, checkpoints are kept in Ray's object store, and are
        lost when the job ends.
    documents_url : str or os.PathLike, optional
        A folder or URL to which the document vectors are written, instead of ``model.dv``. Each
        worker writes ``documents-K-of-N.vectors.npy``, and the documents' line numbers as
        ``documents-K-of-N.lines.npy``.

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
        raise ValueError("a teacher cannot be used on Ray; train on one machine, or omit teacher")
    # Validate the settings before a cluster is started.
    TrainingSettings.read(vars(model))
    arguments.checked(alpha=model.alpha, min_alpha=model.min_alpha, epochs=model.epochs)
    shards = [corpus_files] if isinstance(corpus_files, (str, os.PathLike)) else list(corpus_files)
    if not shards:
        raise ValueError("corpus_files is empty; name at least one file")
    for location in shards:
        warn_if_table(location)
    # Make local paths absolute, because actors have their own working directories.
    locations = [
        str(path.absolute()) if (path := local_path(shard)) else os.fspath(shard)
        for shard in shards
    ]
    read_options = read_options_of(model)
    try:
        ray.cloudpickle.dumps(read_options)
    except Exception as error:
        raise TypeError(
            "transport_params cannot be pickled; for S3, give client_kwargs, not a client"
        ) from error
    folders = [
        None if folder is None else prepare_folder(folder)
        for folder in (checkpoint_dir, documents_url)
    ]
    with (
        cluster.connected(address) as environment,
        cluster.actors(num_workers, threads_per_worker, read_options, environment) as actors,
        vocabulary.rollback_on_failure(model, update=False),
    ):
        _run(_Job(model, actors), locations, *folders)
    return model
