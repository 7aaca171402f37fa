"""The harness runs rarely, so these tests notice when a change to the package breaks it."""

from importlib import import_module

from workspace import REPOSITORY


def test_each_trick_can_still_be_switched_off(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    for trick in import_module("harness.tricks").TRICKS:
        name, text, _ = trick.edit
        source = (REPOSITORY / "sphinx_benchparity" / name).read_text(encoding="utf-8")
        assert text in source, trick.name
