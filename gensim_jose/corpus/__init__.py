"""From a corpus argument to token ids: checking, reading, splitting, counting and encoding."""
