"""Made-up tables for the tests of collections."""

from pathlib import Path

import numpy as np
import pandas as pd

SETTINGS = {"vector_size": 16, "min_count": 2, "sample": 0, "workers": 1, "epochs": 5}
FAST = [part for name, value in SETTINGS.items() for part in (f"--{name.replace('_', '-')}", value)]
SECRETS = [b"T7-secret", b"Zebulon", b"zebulon", b"hidden-shop"]


def text(number):
    """Its words tell its subject, and its last word which text it is."""
    words = np.random.default_rng(number).integers(10, size=12)
    return " ".join([*(f"s{number % 4}w{word}" for word in words), f"code{number}x"])


def tickets(numbers, *columns):
    makers = {
        "id": lambda n: str(1000 + n),
        "date": lambda n: str((pd.Timestamp("2025-01-01") + pd.Timedelta(days=n)).date()),
        "status": lambda n: "open",
    }
    numbers = list(numbers)
    made = {name: list(map(makers[name], numbers)) for name in columns}
    return pd.DataFrame({**made, "text": list(map(text, numbers))}, numbers)


def stored_files(folder="."):
    paths = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".csv")
    return {str(path): path.read_bytes() for path in paths}


def secrets_in(folder="."):
    return [each for each in SECRETS if any(each in data for data in stored_files(folder).values())]
