"""The sizes of the random samples that keep the time of a fit linear in the documents."""

LARGE_SAMPLE = 30_000  # for k-means, and for the neighbours' vote
MEDIUM_SAMPLE = 10_000  # where each document is compared with all others
SMALL_SAMPLE = 3000  # for a threshold, or for starting points
