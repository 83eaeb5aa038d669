"""What a model hands to the kernel."""

from gensim_jose.plugin.model.settings import Settings


def rule_of(model):
    return Settings.of(model).rule()


def training_weights(model):
    return model.embedding.training_weights(Settings.of(model), model.dv)
