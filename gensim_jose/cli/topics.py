"""``gensim-jose topics``: find, edit, save and show topics.

1. Check the flags and the output files.
2. Get the topics: by clustering, from examples, or from a saved file, which may be refitted.
3. Apply --merge, --split and --name, in that order.
4. Write the files that were asked for, and print the topics.

A saved file records a hash of the command that wrote it. If the same command is run again, as
after an interruption, steps 2 and 3 are skipped, so that no edit is applied twice.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import itertools
import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import numpy as np

from gensim_jose.cli import inputs, labels, models, output
from gensim_jose.collection import converting, listing
from gensim_jose.core import arguments
from gensim_jose.corpus.tables import writing
from gensim_jose.plugin.interface import JoSE
from gensim_jose.storage import files, kinds, locking
from gensim_jose.storage.locations import display_name, is_same, local_path
from gensim_jose.topics import Topic, TopicModel
from gensim_jose.topics.predicting import TopicAssignments

logger = logging.getLogger(__name__)

_DEFAULT_N_TOPICS = 10
_ROWS_TO_LABEL = 30


class _NumberedFromOne(TopicModel):
    """A topic model that numbers its topics from 1, as the command line does."""

    _first_number = 1


def _describe_changes(
    topics: TopicModel, topic: Topic, old_sizes: dict[int, int]
) -> dict[str, Any]:
    """Describe how a refit changed a topic. `old_sizes` maps topic numbers to saved sizes."""
    moved_in = [
        {"id": tag, "from": old if old >= 0 else None}
        for tag, old, new in topics.moved_
        if new == topic.number
    ]
    moved_out = sum(old == topic.number for _, old, _ in topics.moved_)
    return {
        "size_before": old_sizes.get(topic.number, 0),
        "moved_in": moved_in,
        "moved_out": moved_out,
    }


def _describe_topic(
    model: JoSE, topics: TopicModel, topic: Topic, old_sizes: dict[int, int] | None
) -> dict[str, Any]:
    """Return a topic as it appears in the JSON result. `old_sizes` is given only for a refit."""
    description: dict[str, Any] = {
        "topic": topic.number,
        "size": topic.size,
        "tightness": topic.tightness,
        "words": [{"word": word, "similarity": similarity} for word, similarity in topic.words],
        "documents": listing.describe_similar(model, topic.documents),
    }
    if topic.name:
        description["name"] = topic.name
    if old_sizes is not None:
        description["change"] = _describe_changes(topics, topic, old_sizes)
        description |= {"new": True} if topic.number in topics.new_topics_ else {}
    return description


def _format_topics(descriptions: list[dict[str, Any]]) -> Iterator[str]:
    for topic in descriptions:
        name = f" ({topic['name']})" if "name" in topic else ""
        details = "{size:,} documents, tightness {tightness:.2f}".format(**topic)
        if "change" in topic:
            details += ", new" if "new" in topic else f", was {topic['change']['size_before']:,}"
        yield f"Topic {topic['topic']}{name}: {details}"
        yield "  " + " ".join(str(item["word"]) for item in topic["words"])
        for document in topic["documents"]:
            yield f"    {output.format_document(document, preview_length=88)}"


def _format_changes(model: JoSE, topics: TopicModel) -> Iterator[str]:
    """Yield the lines that say which documents a refit has moved."""

    def title(number: int) -> str:
        return f"topic {number}" if number >= 0 else "the outliers"

    moves = Counter((new, old) for _, old, new in topics.moved_)
    for (new, old), count in sorted(moves.items()):
        yield f"Moved from {title(old)} to {title(new)}: {count:,}"
    if not moves:
        yield "No document has changed its topic."
    if topics.ended_topics_:
        yield f"Ended: {', '.join(map(str, topics.ended_topics_))}"
    yield f"In no topic: {np.count_nonzero(model.dv.is_document & (topics.labels_ < 0)):,}"


def _membership_columns(model: JoSE, topics: TopicModel) -> dict[str, list[Any]]:
    """Return the columns of the table that --csv writes."""
    store, state = model.dv.snapshot(), topics.state_
    assert state
    rows = np.flatnonzero(store.is_document)
    tags = store.tags_at(rows)
    columns = {"id": tags} | TopicAssignments.from_fitted_state(state, store.vectors, rows).columns(
        state
    )
    columns["preview"] = listing.previews_of(model, tags)
    for name in store.kept_columns:
        heading = f"{name}_" if name in columns else name
        columns[heading] = store.column(name)[rows].tolist()
    return columns


def _columns_to_label(model: JoSE, topics: TopicModel) -> dict[str, list[Any]]:
    """Return the columns of the table that --to-label writes."""
    tags = topics.to_label(_ROWS_TO_LABEL)
    if not tags:
        logger.warning("there is no row left to label, so the --to-label file has only a header")
    numbers = topics.labels_[model.dv.rows_of(tags)]
    guesses = [topics[number].label if number >= 0 else None for number in numbers]
    previews = listing.previews_of(model, tags)
    return {"id": tags, "label": [None] * len(tags), "guess": guesses, "preview": previews}


def _refit(topics: TopicModel, model: JoSE, texts: Any, n_topics: Any) -> None:
    """Refit loaded topics. `n_topics` is the value of -k, or None."""
    n_loaded = len(topics.topics_)
    if n_topics and topics.state_:
        # A fit resizes the topics only if n_topics differs from the number last asked for.
        topics.n_topics, topics.state_.last_n_topics = n_topics, 0
    if len(topics.fit(model, texts).ended_topics_) == n_loaded:
        raise ValueError(
            "none of the loaded topics matches this model, so nothing was written. Check that it "
            "is the right model, or omit --load to find new topics."
        )


def _make_topics(
    model: JoSE, texts: Any, examples: dict[Any, str], options: Namespace
) -> TopicModel:
    """Fit or load the topics, and apply the edits. `texts` is the corpus of --texts, or None."""
    topics = _NumberedFromOne.load(options.load) if options.load else _NumberedFromOne()
    topics.set_params(n_documents=options.documents, random_state=options.seed)
    topics.n_words = options.words or topics.n_words
    if options.examples:
        topics.fit(model, texts, examples=examples, allow_none=options.allow_none or None)
    elif options.refit:
        _refit(topics, model, texts, options.topics)
    elif not options.load:
        topics.set_params(n_topics=options.topics or _DEFAULT_N_TOPICS).fit(model, texts)
    else:
        topics.assign(model, texts)
        if options.topics == "auto":
            raise ValueError("-k auto cannot resize loaded topics; pass --refit, or omit --load")
        if options.topics:
            topics = topics.resized(options.topics, texts)
    try:
        for numbers in options.merge:
            topics.merge(numbers)
        for number in options.split:
            topics.split(number, documents=texts)
        topics.rename(dict(options.name))
    except KeyError as error:
        raise ValueError(error.args[0]) from None
    return topics


def _check_options(options: Namespace) -> None:
    arguments.checked(seed=options.seed)
    if options.refit and not options.load:
        raise ValueError("--refit needs the earlier topics; name their file with --load")
    if options.examples and options.topics:
        raise ValueError("the labels in --examples set the number of topics; omit -k")
    if options.allow_none and not options.examples:
        raise ValueError("--allow-none applies only to topics from examples; pass --examples")
    targets = {flag: getattr(options, flag) for flag in ("html", "csv", "save")}
    targets["to-label"] = options.to_label
    targets = {flag: target for flag, target in targets.items() if target}
    if (path := options.to_label and local_path(options.to_label)) and path.exists():
        raise ValueError(f"{path} exists, and may contain labels; delete it, or name another file")
    for flag, target in targets.items():
        # Only --save may overwrite the loaded file.
        loaded = None if flag == "save" else options.load
        models.check_output(
            target,
            options.model,
            loaded,
            *options.inputs,
            *options.examples,
            kind=kinds.TOPICS if flag == "save" else None,
        )
    for first, second in itertools.combinations(targets, 2):
        if is_same(targets[first], targets[second]):
            raise ValueError(f"--{first} and --{second} name the same file, but need a file each")
    if "-" in options.inputs:
        raise ValueError(
            "--texts is read more than once, so it cannot be standard input; name a file"
        )
    if (options.name or options.merge or options.split or options.refit) and not options.save:
        logger.warning("without --save, these changes are shown but not kept")


def _saves_in_place(options: Namespace) -> bool:
    return bool(options.load) and is_same(options.load, options.save)


def _hash_command(model: JoSE, examples: dict[Any, str], options: Namespace) -> str:
    """Hash the flags, the documents and any loaded file, to recognise a repeated command."""
    names = ["topics", "words", "documents", "seed", "refit", "name", "merge", "split"]
    values = [*(getattr(options, name) for name in names), examples, options.allow_none]
    settings = values, len(options.inputs), bool(options.load)
    digest = hashlib.sha256(repr((settings, model.space)).encode())
    digest.update(model.dv.snapshot().serials.tobytes())
    # A file that is saved in place is not hashed, because the first run has changed it.
    if options.load and not _saves_in_place(options):
        with files.reading(options.load) as stream:
            digest.update(stream.read())
    return digest.hexdigest()[:32]


def _load_result_of_same_command(digest: str, options: Namespace) -> TopicModel | None:
    """Return the topics in the --save file if this same command wrote them, and otherwise None."""
    if kinds.kind_of(options.save) == kinds.TOPICS:
        saved = TopicModel.load(options.save)
        if saved.state_ and saved.state_.command == digest:
            return saved
    return None


def _refuse_replacing_topics(target: str) -> None:
    """Raise an error if the file exists, because it may have names that a user gave its topics."""
    path = local_path(target)
    if path and path.is_file() and path.stat().st_size:
        raise ValueError(
            f"{target} exists. To keep its topics' numbers and names, pass --load {target} "
            "--refit; to find new topics, delete it."
        )


def run(options: Namespace) -> None:
    _check_options(options)
    if options.html:  # Report a missing optional dependency before the slow work.
        importlib.import_module("gensim_jose.topics.page.page")
    files.check_present([options.model])
    # Saving also records the topics in the model's database, so it needs the model's lock.
    with locking.lock(options.model) if options.save else contextlib.nullcontext():
        model = models.load(options, may_change=bool(options.save))
        if options.save and converting.convert_to_collection(model):
            model = models.load(options)
        examples, texts = labels.read_examples(model, options), None
        if options.inputs:
            texts = inputs.make_corpus(
                model, inputs.from_options(options).like(model.dv.table_options)
            )
        digest, saved = "", None
        if options.save:
            digest = _hash_command(model, examples, options)
            saved = _load_result_of_same_command(digest, options)
            if not saved and not _saves_in_place(options):
                _refuse_replacing_topics(options.save)
        old_sizes = None
        if options.refit:
            old_sizes = {old.number: old.size for old in TopicModel.load(options.load).topics_}
        topics = saved.assign(model) if saved else _make_topics(model, texts, examples, options)
        if options.html:
            output.print_progress(options, "drawing the map")
            name = PurePath(display_name(options.model)).name
            topics.to_html(
                options.html, texts,
                title=f"{len(topics.topics_)} topics of {name}", date_column=options.date_column,
                period=options.period, date_format=options.date_format,
            )  # fmt: skip
        if options.save and topics.state_:
            topics.state_.command = digest
            topics.save(options.save)
    descriptions = [_describe_topic(model, topics, topic, old_sizes) for topic in topics.topics_]
    if options.csv:
        writing.write_columns(options.csv, _membership_columns(model, topics), ".csv")
    if options.to_label:
        writing.write_columns(options.to_label, _columns_to_label(model, topics), ".csv")
    changes = _format_changes(model, topics) if options.refit else ()
    output.print_result(
        options, descriptions, itertools.chain(_format_topics(descriptions), changes)
    )
