"""A model as an encoder for other libraries."""

import numpy as np
import pytest
from gensim.test.utils import datapath
from helpers import small_model, train
from numpy.testing import assert_allclose, assert_array_equal

from gensim_jose import JoSE

ODD = [
    "Didn't we're O'Brien's rock'n'roll 'quoted' they\u2019ve IT'S 90's l'été x_y",
    "Ｆｕｌｌ ﬁne İstanbul ΟΔΟΣ co\u00adop cafe\u0301 हिन्दी 3.14 ½ e-mail [UNK]",
    "tab\tnew\nline\x1fend\u00a0space",
]


@pytest.fixture(scope="module")
def texts():
    with open(datapath("lee_background.cor"), encoding="utf-8") as lines:
        return [" ".join(line.split()[:30]) for line in lines] + ODD


def test_encode_follows_the_convention_of_sentence_transformers(texts):
    model = small_model(texts)
    vectors = model.encode(
        texts[:3], batch_size=2, show_progress_bar=False, normalize_embeddings=True
    )
    assert_array_equal(vectors, model.infer_vectors(texts[:3]))
    assert_array_equal(model.encode(sentences=texts[1]), vectors[1])
    assert model.encode([]).shape == (0, 16)
    assert not model.encode("").any()
    with pytest.raises(ValueError, match="precision"):
        model.encode(texts, precision="int8")


def test_a_model_of_tokens_must_be_told_its_tokenizer(model, tmp_path):
    for call in (
        lambda: model.encode("w0_0"),
        lambda: model.save_model2vec_format(tmp_path / "out"),
    ):
        with pytest.raises(ValueError, match="tokenizer"):
            call()
    model.tokenizer = "spaces"
    assert_array_equal(model.encode("w0_0"), model.infer_vector(["w0_0"]))


@pytest.mark.parametrize("tokenizer", ["text", "words", "spaces"])
def test_model2vec_loads_the_export(run, texts, tokenizer):
    model2vec = pytest.importorskip("model2vec")
    model = small_model(texts[:200] + ODD, tokenizer=tokenizer)
    model.build_vocab(texts[200:300], update=True)
    train(model, texts[200:300])
    model.save("model")
    run("export", "model", "-o", "folder", "--format", "model2vec")
    loaded = model2vec.StaticModel.from_pretrained("folder")
    for text in texts:
        tokens = loaded.tokenizer.encode(text).tokens
        assert tokens == model.tokenize(text)
    words = model.wv.index_to_key
    assert_allclose(loaded.encode(words), model.encode(words), atol=1e-4)
    assert np.sum(loaded.encode(texts) * model.encode(texts), axis=1).mean() > 0.99
    assert not np.any(loaded.encode(["", "unheard"]))


def test_what_model2vec_cannot_express_is_refused(texts, tmp_path):
    for model, cause in (
        (small_model(["北京的天气很好"] * 9), "pairs"),
        (JoSE.paper(texts, epochs=1), "steps"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.save_model2vec_format(tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tokenizer", ["web", "text", "words", "words+chars", "spaces"])
@pytest.mark.parametrize("subwords", [False, True])
def test_a_list_of_texts_gives_the_vectors_of_their_tokens(tokenizer, subwords):
    pieces = ["We're", "didn't", "John's", "<b>caf\u00e9</b>", "A&amp;B", "\u6771\u4eac\u90fd"]
    pieces += ["x\ny", "a\u00a0b", "\ufb01n", "", "it\u2019s", "one\x1ctwo", "'", "\r\n"]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(pieces, random.integers(9))) for _ in range(15_000)]
    model = JoSE(texts[:300], tokenizer=tokenizer, subwords=subwords, vector_size=8, epochs=1)
    texts += ["didn't caf\u00e9s unheard", "", "didn't " * 60_000]
    expected = model.infer_vectors([model.tokenize(text) for text in texts])
    np.testing.assert_array_equal(model.encode(texts), expected)
