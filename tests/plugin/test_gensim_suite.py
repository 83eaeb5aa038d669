"""gensim's own Doc2Vec and Word2Vec tests, imported from the installed package and run on JoSE."""

import pytest
from gensim.test import test_doc2vec, test_word2vec

from gensim_jose import JoSE

pytestmark = pytest.mark.slow

# What docs/reference/gensim.md says cannot carry over, and the Word2Vec tests that need it.
CANNOT_CARRY_OVER = {
    "there is no hierarchical softmax": [
        "predict_output_word",
        "scoring",
        "train_hs_and_neg",
        "training",
        "training_cbow",
        "training_from_file",
        "vocab",
    ],
    "JoSE.load opens only JoSE models": [
        "load_old_model",
        "load_old_model_separates",
        "load_old_models_1_x",
        "load_old_models_2_x",
        "load_old_models_3_x",
        "persistence_backwards_compatible",
        "persistence_word2vec_format_combination_with_standard_persistence",
    ],
    "every vector has length 1": [
        "persistence_word2vec_format",
        "persistence_word2vec_format_non_binary",
    ],
    "None is a missing text": ["file_should_not_be_compressed"],
}


def swap_in_jose(suite, module, name, monkeypatch, tmp_path):
    # Only the suite's view changes: gensim's own methods still need their class's name.
    original = getattr(suite, module)
    swapped = type(original)(module)
    vars(swapped).update(vars(original), **{name: JoSE})
    monkeypatch.setattr(suite, module, swapped)
    monkeypatch.setattr(suite, "get_tmpfile", lambda file: str(tmp_path / file))


class TestDoc2VecModel(test_doc2vec.TestDoc2VecModel):
    @pytest.fixture(autouse=True)
    def jose_in_place_of_doc2vec(self, monkeypatch, tmp_path):
        swap_in_jose(test_doc2vec, "doc2vec", "Doc2Vec", monkeypatch, tmp_path)

    def test_the_suite_sees_jose(self):
        assert type(test_doc2vec.doc2vec.Doc2Vec()) is JoSE


class TestWord2VecModel(test_word2vec.TestWord2VecModel):
    @pytest.fixture(autouse=True)
    def jose_in_place_of_word2vec(self, monkeypatch, tmp_path, request):
        swap_in_jose(test_word2vec, "word2vec", "Word2Vec", monkeypatch, tmp_path)
        for reason, names in CANNOT_CARRY_OVER.items():
            if request.node.name.removeprefix("test_") in names:
                request.applymarker(pytest.mark.xfail(reason=reason, strict=True))

    def model_sanity(self, model, *arguments, **options):
        """One pair's rank varies widely from run to run, so make it the same run everywhere.

        gensim's order of equally frequent words depends on its version and on the processor.
        """
        model.workers, model.sorted_vocab = 1, 0
        super().model_sanity(model, *arguments, **options)

    def test_the_suite_sees_jose(self):
        assert type(test_word2vec.word2vec.Word2Vec()) is JoSE
