"""The plugin's names that collections, topics, search and the command line may use.

Those packages import only this module and ``plugin.texts`` from the plugin. An import-linter
contract in pyproject.toml enforces the rule.
"""

from gensim_jose.plugin import migration
from gensim_jose.plugin.inference import Inferrer
from gensim_jose.plugin.jose import JoSE
from gensim_jose.plugin.matching import (
    Matched,
    encode_stored_texts,
    encode_texts,
    match,
    match_loaded,
    stored_documents,
)
from gensim_jose.plugin.model import model2vec, novelty, tagging, teacher, word_removal
from gensim_jose.plugin.model.base import Origin
from gensim_jose.plugin.model.document_rows import REMOVED, DocumentRows, Removal, as_records
from gensim_jose.plugin.model.documents import Documents, NewRows, hash_tags
from gensim_jose.plugin.model.reading import (
    NEEDS_TOKENIZER,
    TOKENIZER_CHECK_TEXTS,
    read_options_of,
    refuse_raw_text,
)
from gensim_jose.plugin.model.settings import Settings
from gensim_jose.plugin.persistence import write_model

__all__ = [
    "NEEDS_TOKENIZER",
    "REMOVED",
    "TOKENIZER_CHECK_TEXTS",
    "DocumentRows",
    "Documents",
    "Inferrer",
    "JoSE",
    "Matched",
    "NewRows",
    "Origin",
    "Removal",
    "Settings",
    "as_records",
    "encode_stored_texts",
    "encode_texts",
    "hash_tags",
    "match",
    "match_loaded",
    "migration",
    "model2vec",
    "novelty",
    "read_options_of",
    "refuse_raw_text",
    "stored_documents",
    "tagging",
    "teacher",
    "word_removal",
    "write_model",
]
