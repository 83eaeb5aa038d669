"""Topics: clusters of documents, described by their telling words."""

from gensim_jose.topics.topic import Topic
from gensim_jose.topics.topic_model import TopicModel, find_topics

__all__ = ["Topic", "TopicModel", "find_topics"]
