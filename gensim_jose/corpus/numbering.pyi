from collections.abc import Mapping
from typing import Any

from gensim_jose.core.batch import Tokens

def number(index: Mapping[Any, int], words: list[Any], adds: bool = False) -> Tokens: ...

class Numbering:
    def __init__(self, index: Mapping[Any, int], adds: bool = False) -> None: ...
    def number(self, words: list[Any]) -> Tokens: ...
