from collections.abc import Mapping
from typing import Any

from gensim_jose.core.batch import Tokens

def number(index: Mapping[Any, int], words: list[Any], adds: bool = False) -> Tokens: ...
