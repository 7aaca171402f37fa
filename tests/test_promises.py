"""What a released version stored or accepted, every later one must too."""

import json
import shutil
from pathlib import Path

import pytest

from sphinx_benchparity.store import records

SCHEMA_1 = Path(__file__).parent / "data/schema-1"


def test_a_schema_1_record_opens_whole():
    (path,) = SCHEMA_1.glob("results/*/*/*.json")
    opened = records.encode(records.read(path)).replace(', ""]', "]")  # Its digests have no tree.
    assert json.loads(opened) == json.loads(path.read_text())


def test_it_is_still_fresh_and_gives_the_same_result(project):
    shutil.copytree(SCHEMA_1, project / "old")
    config = "--config=old/benchparity.toml"
    assert project.run("check", "--strict", config).status == 0
    (row,) = project.rows(config, variant="new", metric="time/epoch")
    assert (row["ratio"], row["difference"]) == pytest.approx((1.5, 0.5))
    assert (row["state"], row["outputs"], row["verdict"]) == ("fresh", "match", "within")
