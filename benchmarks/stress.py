"""Eight threads search, add and save on one model. It fails if anything is lost or raised."""

from __future__ import annotations

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from gensim.models.doc2vec import TaggedDocument
from gensim.test.utils import datapath

from gensim_jose import JoSE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    path = Path(datapath("lee_background.cor"))
    model = JoSE(corpus_file=path, tokenizer="words")
    texts = [model.tokenize(line)[:30] for line in path.read_text("utf-8").splitlines()]
    vectors = model.infer_vectors(texts)
    added: list[tuple[str, int]] = []  # a tag, and the number of its text
    sys.setswitchinterval(1e-4)

    def check(each: JoSE, expected: list[tuple[str, int]]) -> None:
        assert len(each.dv) == len(each.dv.vectors) == len(texts) + len(each.dv.key_to_index)
        rows = [each.dv.key_to_index[tag] for tag, _ in expected]
        assert np.allclose(each.dv.vectors[rows], vectors[[n for _, n in expected]], atol=1e-5)

    def work(thread: int) -> Counter[str]:
        chance, done = random.Random(thread), Counter()
        while time.monotonic() < end:
            (action,) = chance.choices(["searches", "additions", "saves"], [100, 50, 1])
            number = chance.randrange(len(texts))
            if action == "searches":
                assert len(model.dv.most_similar([model.infer_vector(texts[number])])) == 10
            elif action == "additions":
                tag = f"{thread}-{done[action]}"
                model.add_documents([TaggedDocument(texts[number], [tag])])
                added.append((tag, number))
                assert model.dv.most_similar(tag, topn=1)
            else:
                before = list(added)
                model.save(folder / "shared", sep_limit=10_000)
                check(JoSE.load(folder / "shared"), [])
                model.save(folder / str(thread), sep_limit=10_000)
                check(JoSE.load(folder / str(thread)), before)
            done[action] += 1
        return done

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(8) as pool:
        folder, end = Path(name), time.monotonic() + seconds
        totals = sum(pool.map(work, range(8)), Counter())
    check(model, added)
    assert len(model.dv) == len(texts) + len(added)
    print("nothing lost, nothing raised:", ", ".join(f"{n:,} {what}" for what, n in totals.items()))


if __name__ == "__main__":
    main()
