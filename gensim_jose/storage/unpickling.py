"""Unpickling that builds plain data only, and so runs none of the file's code."""

from __future__ import annotations

import io
import os
import pickle
import zoneinfo
from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO, Any

import numpy as np

_ALLOWED = {
    "builtins": "bool bytearray bytes complex dict float frozenset int list range set slice str "
    "tuple",
    "_codecs": "encode",  # protocol 2 writes bytes with it
    "argparse": "Namespace",
    "collections": "Counter OrderedDict defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "dateutil.tz.tz": "tzoffset tzutc",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "ipaddress": "IPv4Address IPv6Address",
    "pathlib": "PosixPath PurePosixPath PureWindowsPath WindowsPath",
    "pytz": "FixedOffset _UTC _p",
    "types": "SimpleNamespace",
    "uuid": "SafeUUID UUID",
    "zoneinfo": "ZoneInfo",
    "numpy": "dtype",
    "numpy.core.multiarray": "scalar",
    "numpy.core.numeric": "_frombuffer",
    "pandas": "Interval NA Period",
    "pandas._libs.interval": "Interval",
    "pandas._libs.missing": "NA",
    "pandas._libs.tslibs.nattype": "__nat_unpickle _nat_unpickle",
    "pandas._libs.tslibs.offsets": "Day Hour Minute MonthEnd QuarterEnd Second Week YearEnd",
    "pandas._libs.tslibs.period": "Period",
    "pandas._libs.tslibs.timedeltas": "_timedelta_unpickle",
    "pandas._libs.tslibs.timestamps": "_unpickle_timestamp",
    "gensim.models.keyedvectors": "KeyedVectors",
}
# Called directly, ndarray could forge pointers and memmap could write files. A pickle of an array
# only passes its class to _reconstruct, so neither is needed.
_STAND_INS = {
    "numpy.ndarray": None,
    "numpy.memmap": None,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
}
# Some modules have another name in other versions of Python and NumPy.
_RENAMED = {
    "__builtin__": "builtins",
    "pathlib._local": "pathlib",
    "numpy._core.multiarray": "numpy.core.multiarray",
    "numpy._core.numeric": "numpy.core.numeric",
}
_NUMPY_CORE = "numpy.core" if np.__version__.startswith("1.") else "numpy._core"
# A path of another system cannot be built here, but it can be held.
_FOREIGN_PATH = (
    ("pathlib.PosixPath", PurePosixPath)
    if os.name == "nt"
    else ("pathlib.WindowsPath", PureWindowsPath)
)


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
        safe = {} if trusted else _STAND_INS | {"builtins.getattr": self._getattr}
        self._stand_ins = {_FOREIGN_PATH[0]: _FOREIGN_PATH[1], **safe, **(stand_ins or {})}
        self.absent: dict[str, type[Absent]] = {}

    def _absent(self, name: str) -> type[Absent]:
        return self.absent.setdefault(name, type(name.rpartition(".")[2], (Absent,), {}))

    def _getattr(self, owner: object, name: str) -> object:
        """A time zone is pickled through ``getattr``, which could otherwise reach anything."""
        if owner is zoneinfo.ZoneInfo and name == "_unpickle":
            return lambda key, _: zoneinfo.ZoneInfo(key)
        return self._absent("builtins.getattr")

    def find_class(self, module: str, name: str) -> Any:
        usual = _RENAMED.get(module, module)
        if f"{usual}.{name}" in self._stand_ins:
            return self._stand_ins[f"{usual}.{name}"]
        is_python_2 = module == "__builtin__"  # as protocols 0 to 2 name things
        if (
            self._trusted
            or name in _ALLOWED.get(usual, "").split()
            or (is_python_2 and name in ("long", "xrange"))
        ):
            here = (
                usual.replace("numpy.core", _NUMPY_CORE)
                if module in _RENAMED or usual in _ALLOWED
                else module
            )
            try:
                return super().find_class(module if is_python_2 else here, name)
            except (ImportError, AttributeError):
                pass
        return self._absent(f"{module}.{name}")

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


def untrusted_names(data: bytes) -> list[str]:
    """Return the classes and functions for which a pickle would be refused."""
    unpickler = Unpickler(io.BytesIO(data), trusted=False)
    unpickler.read()
    return list(unpickler.absent)
