import pytest
from tickets import FAST, tickets


@pytest.fixture
def trained(run):
    """Write a table, and train on it with the command."""

    def train(frame, *flags):
        frame.to_csv("old.csv", index=False)
        kept = [
            flag
            for name in frame.columns.difference(["id", "text"])
            for flag in ("--keep-column", name)
        ]
        return run("train", "old.csv", "-o", "model", "--json", *kept, *FAST, *flags)

    return train


@pytest.fixture
def add(run):
    def add(frame, *flags, status=0):
        frame.to_csv("new.csv", index=False)
        return run("add", "model", "new.csv", "--json", *flags, status=status)

    return add


@pytest.fixture
def named(trained):
    """A collection in which the ticket T7 has a name, a kept value and an id of its own."""
    frame = tickets(range(60), "id", "date").assign(shop="north")
    frame.loc[7, ["id", "shop"]] = "T7-secret", "hidden-shop"
    frame.loc[7, "text"] += " Zebulon zebulon ZEBULON"
    trained(frame)
    return frame
