"""Write the files that stand for what users stored with a release.

Run it once for each release, on that release's code, into a new folder of ``tests/data``:

    python tests/write_release_files.py tests/data/release-N

``expected.json`` holds what the release itself made of those files.
"""

import contextlib
import io
import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import local_ray  # before ray
import numpy as np
import pandas as pd
from gensim.models.doc2vec import TaggedDocument
from helpers import EachEpoch, train

from gensim_jose import EncodedCorpus, JoSE, TableCorpus, distributed
from gensim_jose.cli import main as command_line
from gensim_jose.cluster import SphericalKMeans, VonMisesFisherMixture
from gensim_jose.core.compat import strict_zip
from gensim_jose.distributed.checkpoints import Checkpoint
from gensim_jose.search import SearchIndex
from gensim_jose.sklearn import JoSEVectorizer
from gensim_jose.topics import TopicModel, find_topics

SETTINGS = {"vector_size": 6, "min_count": 1, "sample": 0.01, "epochs": 3, "workers": 1}
THEMES = [
    ["Café", "bread", "SOUP", "salt", "oven", "北京"],
    ["orbit", "Moon", "launch", "x11", "Мир", "crew"],
    ["goal", "pitch", "Team", "score", "coach", "cup"],
]
QUERIES = ["CAFÉ, soup & salt!", "Moon-launch: Мир", "nothing known", "北京 goal goal cup"]


def texts():
    random = np.random.default_rng(0)
    lines = [", ".join(random.choice(THEMES[n % 3], 12)) + "." for n in range(18)]
    return [*lines[:7], "", *lines[7:]]


def contents(model):
    return {
        "words": model.wv.index_to_key,
        "counts": model.wv.expandos["count"],
        "tags": model.dv.index_to_key,
        "attributes": model.dv.expandos,
        "wv": model.wv.vectors,
        "syn1neg": model.syn1neg,
        "dv": model.dv.vectors,
        "epoch_losses": model.epoch_losses,
        "tokens": [model.tokenize(query) for query in QUERIES],
        "inferred": model.infer_vectors(map(model.tokenize, QUERIES)),
    }


def write_models(folder):
    corpus = folder / "corpus.txt"
    model = JoSE(corpus_file=corpus, tokenizer="words", **SETTINGS)
    tags = ["new", 500, ("post", 1), "mixed"]
    model.add_documents(
        TaggedDocument(model.tokenize(query), [tag]) for query, tag in strict_zip(QUERIES, tags)
    )
    model.save(folder / "grown.model", separately=["syn1neg"])

    documents = [TaggedDocument(model.tokenize(text), [n]) for n, text in enumerate(texts())]
    save = EachEpoch(
        lambda live: len(live.epoch_losses) == 1 and live.save(folder / "unfinished.model")
    )
    JoSE(documents, tokenizer="words", callbacks=[save], **SETTINGS)
    resumed = JoSE.load(folder / "unfinished.model")
    unfinished = contents(JoSE.load(folder / "unfinished.model"))
    train(resumed, documents)
    return model, {"grown": contents(model), "unfinished": unfinished, "resumed": contents(resumed)}


def write_estimators(folder, model):
    vectorizer = JoSEVectorizer(6, min_count=1, sample=0.01, epochs=3, random_state=0).fit(texts())
    rows = model.dv.vectors
    kmeans = SphericalKMeans(3, random_state=0).fit(rows)
    mixture = VonMisesFisherMixture(3, random_state=0).fit(rows)
    topics = find_topics(model, 3, n_words=3, n_documents=2)
    stored = {"vectorizer": vectorizer, "kmeans": kmeans, "mixture": mixture, "topics": topics}
    for name, value in stored.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(value, 4))
    return {
        "vectorizer": {"params": vectorizer.get_params(), "vectors": vectorizer.transform(QUERIES)},
        "kmeans": {"labels": kmeans.labels_, "distances": kmeans.transform(rows)},
        "mixture": {"labels": mixture.predict(rows), "densities": mixture.score_samples(rows)},
        "topics": [vars(topic) for topic in topics],
    }


def write_table_s_files(folder):
    frame = pd.DataFrame({"text": texts(), "shop": ["north", "south"] * 9 + [None]})
    table = TableCorpus(frame.drop(7), keep="shop")
    EncodedCorpus.build(folder / "table.ids", table).close()
    model = JoSE(table, subwords=True, **SETTINGS)
    index = SearchIndex(model, table, "english")
    index.remove([17])
    model.remove_documents([17])
    topics = TopicModel(3).fit(model).rename({0: "Кухня"})
    topics.split(1, 2)
    model.save(folder / "table.model")
    topics.save(folder / "topics.json")
    (folder / "topic-model.pickle").write_bytes(pickle.dumps(topics, 4))
    index.save(folder / "search.index")
    return {
        "table": contents(model),
        "table's own": {
            "records": model.records(model.dv.index_to_key),
            "guess": model.wv["launches"],
            "next tags": JoSE.load(folder / "table.model").add_documents(["soup"]),
        },
        "stored topics": {
            "topics": [(each.number, each.name, each.size, each.words) for each in topics.topics_],
            "labels": topics.labels_,
        },
        "hits": index.search(QUERIES[:2], topn=3, where={"shop": "north"}),
    }


def write_command_files(folder):
    """What the commands leave in a folder after a month, and what they then print."""

    def run(line):
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
            assert command_line.main([*line.split(), "--json", "-q"]) == 0
        return json.loads(printed.getvalue())

    folder.mkdir()
    lines = [f"{text} code{n}x" for n, text in enumerate(filter(None, texts()))]
    frame = pd.DataFrame({"id": [f"key-{n:02}" for n in range(18)], "text": lines})
    frame = frame.assign(shop=["north", "south"] * 9, owner=[f"owner-{n:02}" for n in range(18)])
    for name, part in (("old", frame[:12]), ("new", frame[12:15]), ("other", frame[15:])):
        part.to_csv(folder / f"{name}.csv", index=False)
    run("train old.csv -o model --keep-column shop --vector-size 6 --workers 1")
    run("index model old.csv -o index --language english")
    run("topics model -k 3 --name 1=First --save topics.json")
    run("add model new.csv")
    run("index model new.csv other.csv -o partial --keep-column owner")
    run("remove model key-05")
    (folder / ".model.lock").unlink(missing_ok=True)
    asked = [
        "search model index soup code3x -n 4 --where shop=south",
        "search model partial code16x -n 1",
        "search model partial launch --where owner=owner-13",
        "similar model --document key-03 -n 3",
        "topics model --load topics.json",
    ]
    return {"commands": {line: run(line) for line in asked}}


def write_checkpoint(folder):
    def run(checkpoint_dir):
        model = JoSE(tokenizer="words", **SETTINGS)
        return distributed.train(model, folder / "corpus.txt", checkpoint_dir=checkpoint_dir)

    commit = Checkpoint.commit

    def stop_after_one_epoch(checkpoint, losses, states):
        commit(checkpoint, losses, states)
        if losses:
            raise InterruptedError

    with local_ray.local_cluster(nodes=2, cpus=1), tempfile.TemporaryDirectory() as scratch:
        with mock.patch.object(Checkpoint, "commit", stop_after_one_epoch):
            try:
                run(folder / "checkpoint")
            except InterruptedError:
                copy = shutil.copytree(folder / "checkpoint", Path(scratch, "checkpoint"))
        return {"resumed on ray": contents(run(copy))}


def main(folder):
    folder.mkdir(exist_ok=True)
    (folder / "corpus.txt").write_bytes("".join(f"{text}\n" for text in texts()).encode())
    model, expected = write_models(folder)
    expected |= (
        write_estimators(folder, model) | write_table_s_files(folder) | write_checkpoint(folder)
    )
    expected |= write_command_files(folder / "commands")
    expected |= {"settings": SETTINGS, "queries": QUERIES}
    text = json.dumps(expected, default=lambda array: array.tolist())
    (folder / "expected.json").write_text(text)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
