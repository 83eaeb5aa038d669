"""Each page of the manual runs, in order, among the names and files that its code assumes."""

import contextlib
import importlib.util
import re
import shlex
import shutil
from pathlib import Path
from unittest import mock

import numpy
import pandas
import pytest
from gensim.models.callbacks import CallbackAny2Vec
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath

from gensim_jose import EncodedCorpus, JoSE, TableCorpus
from gensim_jose.cli.parser import parse

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
# Code that imports one of these runs only where it is installed.
LARGE_LIBRARIES = "bertopic", "model2vec", "semhash"
PAGES = {
    page.stem: blocks
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (blocks := BLOCK.findall(page.read_text("utf-8")))
}


@pytest.fixture(scope="module")
def assumed(tmp_path_factory, lee):
    folder = tmp_path_factory.mktemp("manual")
    texts = [
        " ".join(words[:60]) + " orbit shuttle launch" * (n % 9 == 0) for words, (n,) in lee[:120]
    ]
    frame = pandas.DataFrame({"text": texts, "body": texts, "title": "News", "product": "A1"})
    frame["id"] = frame["key"] = [f"post-{n}" for n in frame.index]
    frame["date"], frame["label"] = pandas.date_range("2024-01-01", periods=120), ["a", "b"] * 60
    for name in ("corpus.txt", "raw.txt", "corpus.txt.gz", "a.txt.gz", "b.txt.zst"):
        with pytest.importorskip("smart_open").open(folder / name, "w") as file:
            file.writelines(f"{text}\n" for text in texts)
    frame.to_csv(folder / "posts.csv")
    frame.to_parquet(folder / "posts.parquet")
    frame.to_json(folder / "new.jsonl", orient="records", lines=True, date_format="iso")
    shutil.copy(datapath("simlex999.txt"), folder / "SimLex-999.txt")
    words = JoSE(texts, vector_size=300, epochs=1).wv
    words.save_word2vec_format(folder / "vectors.bin", binary=True)
    return folder, frame


def names_for(page, frame):
    texts, new_frame = frame["text"].tolist(), frame[:9].assign(key=[f"new-{n}" for n in range(9)])
    table = TableCorpus(frame, id="key", keep=["date", "product"])
    model = JoSE(table, epochs=3, workers=1)
    new = [TaggedDocument(model.tokenize(text), [f"new-{n}"]) for n, text in enumerate(texts[:20])]
    return {
        **{each.__name__: each for each in (JoSE, TableCorpus, EncodedCorpus, TaggedDocument)},
        **{"CallbackAny2Vec": CallbackAny2Vec, "numpy": numpy, "pandas": pandas},
        **{"model": model, "table": table, "frame": frame, "new_frame": new_frame, "texts": texts},
        **{"documents": list(table), "new_documents": new, "newer": new[10:]},
        **{"labels": frame["label"], "is_train": frame.index < 90, "s3": None},
        **{
            "new": model.dv.vectors if page == "clustering" else new[:10],
            "out_of_time": lambda: True,
        },
        **{"shard_urls": [], "new_urls": [], "ray": mock.Mock()},
    }


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_code_runs(page, assumed, run):
    folder, frame = assumed
    shutil.copytree(folder, Path(), dirs_exist_ok=True)
    names, printed = names_for(page, frame), {}
    with contextlib.ExitStack() as stack:
        if page == "distributed":  # a cluster has its own tests, so only the arguments are checked
            module = pytest.importorskip("gensim_jose.distributed")
            for name in ("train", "infer"):
                stack.enter_context(mock.patch.object(module, name, autospec=True))
        for language, block in PAGES[page]:
            if language == "python":
                needs = re.findall(rf"from ({'|'.join(LARGE_LIBRARIES)})\b", block)
                if all(map(importlib.util.find_spec, needs)):
                    exec(block.replace("s3://bucket/", ""), names)
                continue
            for line in re.findall(r"(?m)^gensim-jose (.*)", block):
                command = shlex.split(line, comments=True)
                if page == "distributed":
                    parse([argument.replace("*", "") for argument in command])
                else:
                    printed[command[0]] = run(*command)
                    assert page != "monthly" or not run.warnings, line
    if page == "monthly":
        check_the_monthly_guide(printed)


def check_the_monthly_guide(printed):
    placed, months = (
        pandas.read_csv("december-topics.csv"),
        pandas.read_csv("months.csv", index_col="date"),
    )
    assert placed.iloc[:, :4].equals(pandas.read_csv("december.csv"))
    assert months.sum(axis=1).to_dict()["2001-12"] == 50
    assert months.loc["2001-12", "1 The biggest story"] == (placed["topic"] == 1).sum()
    assert Path("months.png").read_bytes().startswith(b"\x89PNG")
    assert printed["search"].count("[home]") == 3
    assert re.search("fire|blaze", printed["search"], re.IGNORECASE)
    assert "Topic 1 (The biggest story)" in printed["topics"]
