"""``MODEL.texts``: the database beside a model that holds its documents' texts."""
