"""gensim's own Doc2Vec tests, imported from the installed package and run on JoSE."""

import pytest
from gensim.models import doc2vec
from gensim.test import test_doc2vec

from gensim_jose import JoSE


class TestDoc2VecModel(test_doc2vec.TestDoc2VecModel):
    @pytest.fixture(autouse=True)
    def jose_in_place_of_doc2vec(self, monkeypatch, tmp_path):
        # Only the suite's view changes: Doc2Vec's own methods still need their class's name.
        swapped = type(doc2vec)("doc2vec")
        vars(swapped).update(vars(doc2vec), Doc2Vec=JoSE)
        monkeypatch.setattr(test_doc2vec, "doc2vec", swapped)
        monkeypatch.setattr(test_doc2vec, "get_tmpfile", lambda name: str(tmp_path / name))

    def test_the_suite_sees_jose(self):
        assert type(test_doc2vec.doc2vec.Doc2Vec()) is JoSE
