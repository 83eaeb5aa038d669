"""What a model hands to the kernel."""


def rule_of(model):
    return model._settings().rule()


def training_weights(model):
    return model._embedding.training_weights(model._settings())
