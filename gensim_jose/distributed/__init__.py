"""Training and inference across machines, on Ray. ``driver.py`` outlines a training job."""

from gensim_jose.core import extras

with extras.needs("ray"):
    from gensim_jose.distributed.driver import train
    from gensim_jose.distributed.inference import infer

__all__ = ["infer", "train"]
