"""Each page of the manual runs, in order, with only the tutorial's table as its input."""

import contextlib
import importlib.util
import re
import shlex
import sys
from pathlib import Path
from unittest import mock

import pandas
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from gensim_jose.cli.parser import parse

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
# Code that imports one of these runs only where it is installed.
LARGE_LIBRARIES = "bertopic", "model2vec", "semhash"
PAGES = {
    page.stem: blocks
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if (blocks := BLOCK.findall(page.read_text("utf-8")))
}


@pytest.fixture
def stand_in_teacher(monkeypatch):
    encoder = mock.Mock()
    vectorizer = HashingVectorizer(n_features=256)
    encoder.encode = lambda texts, **_: vectorizer.transform(texts).toarray()
    library = mock.Mock(SentenceTransformer=lambda *_, **__: encoder)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)


@pytest.mark.parametrize("page", PAGES)
def test_a_page_s_code_runs(page, run, request):
    exec(next(block for language, block in PAGES["tutorial"] if language == "python"), {})
    names, printed = {}, {}
    with contextlib.ExitStack() as stack:
        if page == "teacher":
            request.getfixturevalue("stand_in_teacher")
        if page == "ray":  # a cluster has its own tests, so only the arguments are checked
            module = pytest.importorskip("gensim_jose.distributed")
            for name in ("train", "infer"):
                stack.enter_context(mock.patch.object(module, name, autospec=True))
            stack.enter_context(mock.patch.dict(sys.modules, ray=mock.Mock()))
        for language, block in PAGES[page]:
            if language == "python":
                needs = re.findall(rf"from ({'|'.join(LARGE_LIBRARIES)})\b", block)
                if all(map(importlib.util.find_spec, needs)):
                    exec(block.replace("s3://bucket/", ""), names)
                continue
            for line in re.findall(r"(?m)^gensim-jose (.*)", block):
                command = shlex.split(line, comments=True)
                if page == "ray":
                    parse([argument.replace("*", "") for argument in command])
                else:
                    printed[command[0]] = run(*command)
                    assert page != "monthly" or not run.warnings, line
    if page == "monthly":
        check_the_monthly_guide(printed)


@pytest.mark.parametrize(
    "module", ["", ".cluster", ".distributed", ".search", ".sklearn", ".topics"]
)
def test_every_public_name_is_in_the_reference(module):
    package = pytest.importorskip(f"gensim_jose{module}")
    listed = re.findall(r":: (\S+)", (ROOT / "docs/reference/api.rst").read_text("utf-8"))
    assert {f"{package.__name__}.{name}" for name in package.__all__} <= set(listed)


def check_the_monthly_guide(printed):
    placed, months = (
        pandas.read_csv("december-topics.csv"),
        pandas.read_csv("months.csv", index_col="date"),
    )
    assert placed.iloc[:, :5].equals(pandas.read_csv("december.csv"))
    assert months.sum(axis=1).to_dict()["2001-12"] == 50
    assert months.loc["2001-12", "1 The biggest story"] == (placed["topic"] == 1).sum()
    assert Path("months.png").read_bytes().startswith(b"\x89PNG")
    assert printed["search"].count("[home]") == 3
    assert re.search("fire|blaze", printed["search"], re.IGNORECASE)
    assert "Topic 1 (The biggest story)" in printed["topics"]
