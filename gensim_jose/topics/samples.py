"""The sizes of the random samples that keep the time of a fit linear in the number of documents."""

LARGE_SAMPLE = 30_000  # for k-means, and for the neighbours' vote
MEDIUM_SAMPLE = 10_000  # for steps that compare every pair of documents
SMALL_SAMPLE = 3000  # for estimating a threshold, or for choosing starting points
