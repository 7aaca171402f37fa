"""Print each dependency in pyproject.toml, pinned to the oldest version that it allows."""

import sys
from pathlib import Path

import tomli
from packaging.requirements import Requirement

project = tomli.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in map(Requirement, project["dependencies"]):
    floors = [each.version for each in requirement.specifier if each.operator == ">="]
    if len(floors) != 1:
        sys.exit(f"pyproject.toml: give {requirement.name} one lower bound, with >=.")
    marker = f"; {requirement.marker}" if requirement.marker else ""
    print(f"{requirement.name}=={floors[0]}{marker}")
