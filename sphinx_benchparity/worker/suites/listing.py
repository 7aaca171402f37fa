"""A program that lists the benchmarks under a path, as JSON, for `benchparity init`."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import pytest

from . import choosing, plugin


class _Listing(plugin.Collecting):
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        """Benchmarks are often named so that they do not run with the tests."""
        for file in Path(session.config.args[-1]).rglob("bench*.py"):
            if b"def test" in file.read_bytes():
                session.config.addinivalue_line("python_files", file.name)


def main(path: str, listing: str) -> None:
    sys.path.append(sys.path.pop(0))  # The working directory comes last, as in a worker.
    collecting = _Listing()

    def write(session: pytest.Session) -> None:
        errors = {
            file: f"{type(error).__name__}: {error}".partition("\n")[0]
            for file, error in collecting.errors.items()
        }
        tests = [
            {
                "file": str(item.path),
                "name": item.nodeid.partition("::")[2],
                "params": {
                    name: choosing.as_declared(each)
                    for name, each in collecting.parameters(item).items()
                },
                "is_skipped": bool(item.get_closest_marker("skip")),
            }
            for item in session.items
            if plugin.is_benchmark(item)
        ]
        Path(listing).write_text(json.dumps({"tests": tests, "errors": errors}), encoding="utf-8")

    with tempfile.TemporaryDirectory() as cache:
        collecting.start(["-o", f"cache_dir={cache}", path], write)


if __name__ == "__main__":
    main(*sys.argv[1:])
