"""A training run: its schedule, the feed of its batches, and the back ends that train on them."""
