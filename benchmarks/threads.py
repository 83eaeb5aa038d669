"""Two workers against one on 20 Newsgroups, beside what the machine allows. Run nothing else."""

from __future__ import annotations

import copy
import logging
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import common
import numpy as np

from gensim_jose import EncodedCorpus, JoSE
from gensim_jose.core.batch import Batch
from gensim_jose.jose_inner import Kernel
from gensim_jose.training import cpu
from gensim_jose.training.cpu import CpuBackend


class IdleKernel(Kernel):
    def train(self, batch: Batch, order: np.ndarray, *schedule: float) -> tuple[int, float, float]:
        return super().train(batch, order[:0], *schedule)


def share_under_the_gil(model: JoSE, corpus: EncodedCorpus) -> float:
    """Time the jobs of an epoch with their arithmetic left out, against those of a whole one."""
    spent, run = [], CpuBackend._run

    def timed(*given: Any) -> None:
        spent.append(common.seconds(run, *given))

    with mock.patch.object(CpuBackend, "_run", timed):
        for kernel in (Kernel, IdleKernel):
            with mock.patch.object(cpu, "Kernel", kernel):
                model.workers, model.min_alpha_yet_reached = 1, model.alpha
                model.train(corpus, epochs=2)  # the first also reads the corpus
    return spent[3] / spent[1]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--epochs", type=int, default=2, help="of each timed round")
    options = parser.parse_args()
    data = options.data
    logging.disable(logging.WARNING)  # of the epochs that train on nothing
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
            return common.seconds(each.train, corpus, epochs=options.epochs)

        # Many short rounds: a shared machine's speed changes within a long one.
        shared, separate = [], []
        for _ in range(9):
            one = train(model)
            shared.append(one / train(model, 2))
            with ThreadPoolExecutor(2) as pool:
                separate.append(2 * one / max(pool.map(train, [model, twin])))
        shares = [100 * share_under_the_gil(model, corpus) for _ in range(3)]
        corpus.close()
    print("two workers against one:", common.median_and_range(shared))
    print("two separate models against one:", common.median_and_range(separate))
    print("percentage of the jobs' time in Python:", common.median_and_range(shares, 1))


if __name__ == "__main__":
    main()
