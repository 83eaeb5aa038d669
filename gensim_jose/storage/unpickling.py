"""A restricted unpickler, which builds only plain data and so runs no code from the file."""

from __future__ import annotations

import io
import os
import pickle
import zoneinfo
from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import IO, Any

import numpy as np

# The names that an untrusted pickle may import, by module.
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
# If a pickle called them, ndarray could forge pointers and memmap could write files. A genuine
# pickle of an array only passes the class to _reconstruct, so harmless stand-ins are enough.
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
# Another operating system's concrete path class cannot be instantiated, so use its pure class.
_FOREIGN_PATH = (
    ("pathlib.PosixPath", PurePosixPath)
    if os.name == "nt"
    else ("pathlib.WindowsPath", PureWindowsPath)
)


class RefusedFileError(ValueError):
    """The file is intact, but is of the wrong kind, is too new, or is not safe to load."""


class Absent:
    """A placeholder for a refused or missing class, so that the rest of the pickle can be read."""

    def __init__(self, *arguments: object, **options: object) -> None:
        pass

    def _ignore(self, *arguments: object) -> None:
        pass

    __call__ = __setstate__ = __setitem__ = append = extend = _ignore


class Unpickler(pickle.Unpickler):
    """An unpickler that imports only the names in ``_ALLOWED``, or any name if `trusted`.

    `stand_ins` maps dotted names to objects that are used instead of importing those names. Call
    `read`, and then `check`.
    """

    def __init__(
        self, stream: IO[bytes], trusted: bool, stand_ins: Mapping[str, object] | None = None
    ) -> None:
        super().__init__(stream)
        self._trusted = trusted
        safe = {} if trusted else _STAND_INS | {"builtins.getattr": self._safe_getattr}
        self._stand_ins = {_FOREIGN_PATH[0]: _FOREIGN_PATH[1], **safe, **(stand_ins or {})}
        # The placeholder class for each dotted name that was refused or could not be imported.
        self.absent: dict[str, type[Absent]] = {}

    def _placeholder(self, name: str) -> type[Absent]:
        """Record that `name` is unavailable, and return a placeholder class for it."""
        return self.absent.setdefault(name, type(name.rpartition(".")[2], (Absent,), {}))

    def _safe_getattr(self, owner: object, name: str) -> object:
        """Stand in for ``getattr``, and allow only the call that unpickles a ``ZoneInfo``.

        The real ``getattr`` would give a pickle access to any object.
        """
        if owner is zoneinfo.ZoneInfo and name == "_unpickle":
            return lambda key, _: zoneinfo.ZoneInfo(key)
        return self._placeholder("builtins.getattr")

    def find_class(self, module: str, name: str) -> Any:
        canonical = _RENAMED.get(module, module)
        if f"{canonical}.{name}" in self._stand_ins:
            return self._stand_ins[f"{canonical}.{name}"]
        is_python_2 = module == "__builtin__"  # protocols 0 to 2 use the names of Python 2
        if (
            self._trusted
            or name in _ALLOWED.get(canonical, "").split()
            or (is_python_2 and name in ("long", "xrange"))
        ):
            # pickle itself translates the names of Python 2.
            if not is_python_2 and (module in _RENAMED or canonical in _ALLOWED):
                local_module = canonical.replace("numpy.core", _NUMPY_CORE)
            else:
                local_module = module
            try:
                return super().find_class(local_module, name)
            except (ImportError, AttributeError):
                pass
        return self._placeholder(f"{module}.{name}")

    def read(self) -> Any:
        """Return the unpickled object, or None if unavailable names made it unreadable."""
        try:
            return self.load()
        except Exception:
            if not self.absent:
                raise
            return None

    def check(self, file_name: str) -> None:
        """Raise if the pickle used any name that was refused or could not be imported."""
        names = ", ".join(self.absent)
        if names and self._trusted:
            raise ImportError(f"cannot load {file_name}: it needs {names}; define or install that")
        if names:
            raise RefusedFileError(
                f"{file_name} refers to {names}. Loading that could run arbitrary code, so it was "
                "refused. If you trust the file, use JoSE.load(path, trusted=True)."
            )


def untrusted_names(data: bytes) -> list[str]:
    """Return the names of the classes and functions that an untrusted load would refuse."""
    unpickler = Unpickler(io.BytesIO(data), trusted=False)
    unpickler.read()
    return list(unpickler.absent)
