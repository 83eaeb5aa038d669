"""Unpickling that builds plain data only, and so runs none of the file's code."""

from __future__ import annotations

import pickle
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

_ALLOWED = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list range set str tuple",
    "_codecs": "encode",  # protocol 2 writes bytes with it
    "collections": "Counter OrderedDict defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "uuid": "UUID",
    "pathlib": "PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "numpy": "dtype",
    "numpy.core.multiarray": "scalar",
    "numpy.core.numeric": "_frombuffer",
    "gensim.models.keyedvectors": "KeyedVectors",
}
# Called directly, ndarray could forge pointers and memmap could write files. A pickle of an array
# only passes its class to _reconstruct, so neither is needed.
_ARRAY_STAND_INS = {
    "numpy.ndarray": None,
    "numpy.memmap": None,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
}


class RefusedFileError(ValueError):
    """The file is whole, but is not what was asked for or is not safe to load."""


class Absent:
    """Takes the place of what is refused or missing, so that the rest of the file can be read."""

    def __init__(self, *arguments: object, **options: object) -> None:
        pass

    def _ignore(self, *arguments: object) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = _ignore


class Unpickler(pickle.Unpickler):
    """`stand_ins` are objects to use for some dotted names. If `trusted`, any name is imported."""

    def __init__(
        self, stream: IO[bytes], trusted: bool, stand_ins: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(stream)
        self._trusted = trusted
        self._stand_ins = {**({} if trusted else _ARRAY_STAND_INS), **(stand_ins or {})}
        self.absent: dict[str, type[Absent]] = {}

    def find_class(self, module: str, name: str) -> Any:
        usual = module.replace("__builtin__", "builtins").replace("._core.", ".core.")
        usual = usual.removesuffix("._local")  # pathlib's, in Python 3.13
        if f"{usual}.{name}" in self._stand_ins:
            return self._stand_ins[f"{usual}.{name}"]
        is_int = (module, name) == ("__builtin__", "long")
        if self._trusted or is_int or name in _ALLOWED.get(usual, "").split():
            try:
                return super().find_class(module, name)
            except (ImportError, AttributeError):
                pass
        return self.absent.setdefault(f"{module}.{name}", type(name, (Absent,), {}))

    def read(self) -> Any:
        """Return None if what is absent keeps the file from being read. Call `check` next."""
        try:
            return self.load()
        except Exception:
            if not self.absent:
                raise
            return None

    def check(self, file_name: str) -> None:
        names = ", ".join(self.absent)
        if names and self._trusted:
            raise ImportError(f"cannot load {file_name}: it needs {names}; define or install that")
        if names:
            raise RefusedFileError(
                f"{file_name} names {names}. Loading that could run any code, so it was refused. "
                "If you trust the file, use JoSE.load(path, trusted=True)."
            )
