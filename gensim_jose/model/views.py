"""Typed views of a model's attributes.

The attributes stay on the model: gensim and users read and replace them there, and stored
models hold them by name. A view shows some of them to the layers below, and none of its methods.
"""

from __future__ import annotations

from typing import Generic, TypeVar, cast

Value = TypeVar("Value")


class View:
    def __init__(self, attributes: dict[str, object]) -> None:
        self._attributes = attributes


class Attribute(Generic[Value]):
    """A field of a view. It stands for the model's attribute of the same name, or of `name`."""

    def __init__(self, name: str = "") -> None:
        self._name = name

    def __set_name__(self, owner: type, field: str) -> None:
        self._name = self._name or field

    def __get__(self, view: View, owner: type) -> Value:
        return cast("Value", view._attributes.get(self._name))

    def __set__(self, view: View, value: Value) -> None:
        view._attributes[self._name] = value
