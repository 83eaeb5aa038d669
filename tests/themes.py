"""Made-up texts on subjects that overlap."""

import numpy as np


def texts(count, subjects, seed):
    """Half of a text's words are its subject's, and half are common to all."""
    random = np.random.default_rng(seed)
    return [
        " ".join(
            [
                *(f"s{subject}w{n}" for n in random.integers(40, size=8)),
                *(f"c{n}" for n in random.integers(60, size=8)),
            ]
        )
        for subject in random.choice(subjects, count)
    ]


KNOWN, UNSEEN = range(5), [9]
