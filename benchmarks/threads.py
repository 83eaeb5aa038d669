"""Two workers against one on 20 Newsgroups, beside what the machine allows. Run nothing else."""

from __future__ import annotations

import copy
import tempfile
from concurrent.futures import ThreadPoolExecutor

import common

from gensim_jose import EncodedCorpus, JoSE


def main() -> None:
    data = common.parser(__doc__).parse_args().data
    common.print_machine()
    with tempfile.TemporaryDirectory() as folder:
        corpus = EncodedCorpus.build(f"{folder}/ids", common.load(data, "20news").documents)
        model = JoSE(corpus, workers=2)
        print(
            "two workers, NMI / F1:", common.slashed(common.scores(data, "20news", model).values())
        )
        twin = copy.deepcopy(model)

        def train(each: JoSE, workers: int = 1) -> float:
            each.workers, each.min_alpha_yet_reached = workers, each.alpha
            return common.seconds(each.train, corpus, epochs=2)

        # Many short rounds: a shared machine's speed changes within a long one.
        shared, separate = [], []
        for _ in range(9):
            one = train(model)
            shared.append(one / train(model, 2))
            with ThreadPoolExecutor(2) as pool:
                separate.append(2 * one / max(pool.map(train, [model, twin])))
        corpus.close()
    print("two workers against one:", common.median_and_range(shared))
    print("two separate models against one:", common.median_and_range(separate))


if __name__ == "__main__":
    main()
