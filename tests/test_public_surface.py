"""The public surface is exactly the lines of ``public_surface.txt``.

A line that has been released may never go or change. A new line is a promise to keep it.
"""

import argparse
import dataclasses
import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import pytest
from gensim.models import Doc2Vec
from helpers import RELEASE_1, small_model, topical_documents

import gensim_jose
from gensim_jose.cli.main import main
from gensim_jose.cli.parser import make_parser

LISTED = set((Path(__file__).parent / "public_surface.txt").read_text().splitlines())


def assert_listed(found, *starts):
    listed = {line for line in LISTED if line.startswith(starts)}
    assert not sorted(listed - set(found)), "these were promised, and have gone"
    assert not sorted(set(found) - listed), "list these in public_surface.txt, or make them private"


def arguments_of(name, function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        is_variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if is_variadic or parameter.name == "self":
            continue
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"position {position}"
        need = "required" if parameter.default is parameter.empty else "optional"
        yield f"{name}({parameter.name}) {place}, {need}"


def members_of(name, cls):
    """What this package defines. What is inherited is its library's promise."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("gensim_jose")]
    members = {member for base in ours for member in vars(base)}
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    for member in members:
        if member.startswith("_") or member.endswith("_request"):  # scikit-learn makes these
            continue
        yield f"{name}.{member}"
        if callable(getattr(cls, member, None)):
            yield from arguments_of(f"{name}.{member}", getattr(cls, member))


def names_in(module):
    for export in module.__all__:
        name, value = f"{module.__name__}.{export}", getattr(module, export)
        yield name
        yield from arguments_of(name, value)
        if inspect.isclass(value):
            yield from members_of(name, value)


def test_names_and_arguments():
    """A public module is one that has ``__all__``."""
    pytest.importorskip("ray")
    names = [each.name for each in pkgutil.iter_modules(gensim_jose.__path__, "gensim_jose.")]
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    public = [module for module in (gensim_jose, *modules) if hasattr(module, "__all__")]
    assert_listed([line for module in public for line in names_in(module)], "gensim_jose.")


def test_attributes(tmp_path):
    from gensim_jose.cluster import SphericalKMeans, VonMisesFisherMixture
    from gensim_jose.sklearn import JoSEVectorizer

    documents = topical_documents()
    model = small_model(documents)
    instances = [
        model,
        gensim_jose.EncodedCorpus.build(tmp_path / "ids", documents),
        JoSEVectorizer(4, epochs=1).fit(documents),
        SphericalKMeans(2).fit(model.dv.vectors),
        VonMisesFisherMixture(2).fit(model.dv.vectors),
    ]
    inherited = vars(Doc2Vec(documents, epochs=1))
    found = [
        f"attribute {type(instance).__name__}.{name}"
        for instance in instances
        for name in vars(instance)
        if not name.startswith("_") and not (instance is model and name in inherited)
    ]
    for side in ("wv", "dv"):
        found += [f"attribute {side}[{name}]" for name in getattr(model, side).expandos]
    assert_listed(found, "attribute ")
    assert not inherited.keys() - vars(model).keys()


def flags_of(command, parser):
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from flags_of(f"{command} {name}", inner)
            continue
        for name in action.option_strings or [f"position {positionals.index(action)}"]:
            takes = {None: "one", 0: "none", "+": "some", "*": "any", "?": "one or none"}
            yield f"{command} {name}: takes {takes[action.nargs]}"
            yield from (f"{command} {name} {choice}" for choice in action.choices or ())


def test_commands_and_flags():
    assert_listed(list(flags_of("gensim-jose", make_parser())), "gensim-jose ")


def keys_in(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from keys_in(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from keys_in(inner, f"{path}[]")
    else:
        yield f"{path}: {type(value).__name__}"


COMMANDS = {
    "train": "train corpus.txt -o model --min-count 1 --sample 0 --vector-size 8",
    "infer": "infer model --text soup",
    "infer -o": "infer model --text soup -o vectors.npy",
    "similar WORD": "similar model soup",
    "similar --text": "similar model --text soup",
    "topics": "topics model -k 3",
    "evaluate": "evaluate model --labels labels.txt --word-pairs PAIRS",
    "export": "export model -o words.txt",
}


def test_json_keys(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("corpus.txt").write_bytes((RELEASE_1 / "corpus.txt").read_bytes())
    Path("labels.txt").write_text("a\nb\n" * 9 + "a\n")
    Path("PAIRS").write_text("soup salt 9\nsoup moon 1\n")
    found = []
    for name, command in COMMANDS.items():
        assert main([*command.split(), "--json"]) == 0
        found += keys_in(json.loads(capsys.readouterr().out), f"json of {name} ")
    assert_listed(found, "json of ")
