import functools
import json
import signal
import threading

import pytest
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath
from gensim.utils import simple_preprocess
from helpers import small_model, topical_documents
from hypothesis import settings

from gensim_jose import JoSE
from gensim_jose.cli.main import main
from gensim_jose.plugin.kernel.jose_inner import Kernel, instruction_set, instruction_sets

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell starts a background job with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def lee():
    with open(datapath("lee_background.cor"), encoding="utf-8") as lines:
        return [TaggedDocument(simple_preprocess(line), [n]) for n, line in enumerate(lines)]


@pytest.fixture(scope="session")
def lee_model(lee):
    """Shared between tests: do not change it."""
    return JoSE(lee, workers=1)


@pytest.fixture
def documents():
    return topical_documents()


@pytest.fixture
def model(documents):
    return small_model(documents)


@pytest.fixture(params=instruction_sets())
def back_end(request, monkeypatch):
    monkeypatch.setenv("GENSIM_JOSE_SIMD", request.param)
    assert instruction_set() == request.param
    return functools.partial(Kernel, trainable=True)


@pytest.fixture
def no_thread_left():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as ending:
            code = ending.code
        printed = capsys.readouterr()
        call.warnings = [line for line in printed.err.splitlines() if "warning: " in line]
        assert code == status, printed.err
        if status:
            assert not printed.out
            assert printed.err.count("gensim-jose: error: ") == 1
            return printed.err.splitlines()[-1]
        return json.loads(printed.out) if "--json" in arguments else printed.out

    return call
