"""Word vectors from files, as other programs write them."""

import numpy as np
import pytest
from gensim.models.doc2vec import TaggedDocument
from helpers import small_model
from numpy.testing import assert_allclose

DOCUMENTS = [TaggedDocument(["red", "blue", "new york"], [0])]
RED, BLUE = np.float32([0.6, 0.8, 0]), np.float32([0, 0.6, 0.8])


@pytest.fixture
def started(tmp_path):
    def start(data):
        (tmp_path / "words").write_bytes(data)
        model = small_model(pretrained=tmp_path / "words", vector_size=3)
        model.build_vocab(DOCUMENTS)
        return model.wv

    return start


@pytest.mark.parametrize(
    "data",
    [
        b"3 3\ncaf\xc3 0.100 0.2 0.3\nred 0.60 0.80 0\nblue 0.00 0.6 0.8\n",
        b" 4 3\nle caf\xc3 1 2 3\n. . . 1 2 3\nred\t0.6\t0.8\t0\nblue 0 0.6 0.8\n",
        b"3 3\nred 0.6 0.8 0\ncaf\xc3 1 2 3\nblue 0 0.6 0.8\n",
        b"3 3\ncaf\xc3 " + RED.tobytes() + b"\nred " + RED.tobytes() + b"\nblue " + BLUE.tobytes(),
    ],
)
def test_a_key_that_is_cut_inside_a_letter_costs_only_its_row(started, data, caplog):
    assert_allclose(started(data)["red", "blue"], [RED, BLUE], atol=1e-6)
    assert "left out 1 rows whose key is not UTF-8" in caplog.text


@pytest.mark.parametrize("header", [b"", b"2 3\n", b"\xef\xbb\xbf2 3\r\n"])
def test_a_key_may_hold_a_space(started, header):
    wv = started(header + b"new york 0 0.6 0.8 \r\nred 0.6 0.8 0\r\n\r\n")
    assert_allclose(wv["red", "new york"], [RED, BLUE], atol=1e-6)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"2 3\nred 1 2 3\nblue 1 2\n", "line 3 is not a key and 3 numbers"),
        (b"2 3\nred 1 2 3\nblue 1 2 3 4\n", "line 3 is not a key and 3 numbers"),
        (b"2 3\nred 0,6 0,8 0,0\nblue 1 2 3\n", "line 2 is not a key and 3 numbers"),
        (b"red 1 2 3\nblue 1 x 3\n", "line 2 is not a key and 3 numbers"),
        (b"2 3\nred " + RED.tobytes() + b"blue " + BLUE.tobytes()[:9], "binary numbers"),
        (
            b"2 3\nred " + np.float64(RED).tobytes() + b"\nblue " + np.float64(BLUE).tobytes(),
            "binary numbers",
        ),
        (b"3 3\nred 1 2 3\n", "ends after 1 of the 3 rows"),
        (b"", "line 1 is neither"),
    ],
)
def test_a_bad_row_is_named(started, data, message):
    with pytest.raises(ValueError, match=message):
        started(data)


def test_lines_that_end_in_a_carriage_return_are_not_taken_for_one_key(started):
    with pytest.raises(ValueError, match="carriage return"):
        started(b"2 3\rred 0.6 0.8 0\rblue 0 0.6 0.8\r")
