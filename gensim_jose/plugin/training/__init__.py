"""Training on one machine. Start with ``run.py``, which outlines the steps of a run.

A *run* is one call of ``JoSE.train``. It may resume the learning-rate schedule of an earlier run
that was interrupted. A first training may be spread over several runs, each on one *part* of the
corpus. Any other run that leaves out documents that have been trained is an *update*.

Each epoch divides the corpus as follows:

- ``feed`` yields *batches* of document *pieces* (see ``core.batch``).
- ``slices`` cuts each batch into *slices*. One call of the kernel trains one slice.
- ``jobs``, or ``rounds`` in a repeatable run on several threads, groups the calls into *jobs*.
- ``cpu`` puts the jobs on the queue of gensim's worker threads.
"""
