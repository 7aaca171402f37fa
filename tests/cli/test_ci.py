"""The recipes for CI, on a machine that lacks the project's GPU."""

import re
import shlex

import yaml

from workspace import REPOSITORY

HOW_TO = REPOSITORY / "docs/how-to/ci.md"


def command_in(project, workflow, job):
    """Return the arguments of the benchparity command that a job runs."""
    text = (project / f".github/workflows/benchparity-{workflow}.yml").read_text()
    scripts = (step.get("run", "") for step in yaml.safe_load(text)["jobs"][job]["steps"])
    (script,) = (script for script in scripts if script.startswith("benchparity"))
    return shlex.split(re.split("[|>]", script)[0])[1:]


def test_the_how_to_from_start_to_end(project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    manual, declaration = HOW_TO.read_text(encoding="utf-8"), "benchmarks/benchparity.toml"
    project.write(".gitignore", "__pycache__\nout\ndoctrees")
    project.declare('blocks = 2\nbudget = { time = "30%", gpu_memory = "1%" }')
    project.edit(declaration, "[defaults]\n", re.findall(r"```toml\n(.*?)```", manual, re.S)[0])
    assert project.run(*re.findall(r"\$ benchparity (init.*)", manual)[0].split()).status == 0
    workflows = [yaml.safe_load(path.read_text()) for path in project.folder.glob(".github/*/*")]
    jobs = {name: job for workflow in workflows for name, job in workflow["jobs"].items()}
    assert [name for name, job in jobs.items() if "timeout-minutes" not in job] == []
    assert jobs["measure"]["strategy"]["matrix"] == {"machine": ["gpu"]}
    assert "benchmarks/results" in [workflow["env"].get("RECORDS") for workflow in workflows]
    project.commit()

    # A pull request passes before there is any record.
    project.edit("benchmarks/work.py", "epoch=2", "epoch=1 + 1")
    project.commit()
    assert "Passed against" in project.run(*command_in(project, "compare", "compare")).out
    project.built(builder="text", mode=re.findall(r"\$ BENCHPARITY_MODE=(\w+)", manual)[0])

    # The runner fails without its GPU, so the CPU stands in for it.
    refresh, check = (command_in(project, "refresh", job) for job in ("measure", "publish"))
    assert project.run(*refresh, "--machine", "gpu").status == 1
    project.edit(declaration, '"cuda"', '"cpu"')
    assert project.run(*refresh, "--machine", "gpu").status == project.run(*check).status == 0

    # A later change fails no build, until the runner has stopped for too long.
    project.edit(declaration, '"cpu"', '"cuda"')
    project.built(builder="text", mode="cache")
    project.edit(declaration, "14 days", "1 ms")
    assert project.build(builder="text", mode="cache").status == project.run(*check).status == 1
    project.built(builder="text", mode="preview")


def test_a_preview_warns_only_of_what_a_contributor_can_mend(project):
    project.declare("blocks = 2")
    project.declare(name="unmeasured", add=True)
    project.refresh("job")
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    page = ".. benchmark-parity:: job\n\n.. benchmark-parity:: unmeasured\n\n"
    project.page(page + ":parity-claim:`cheap <job new time 5%>`")
    project.built(builder="text", mode="preview")
    assert "work.py changed" in " ".join(
        (project / "out/text/index.txt").read_text("utf-8").split()
    )
    assert len(project.records()) == 1
    warnings = project.build(builder="text").err  # No page has changed since the preview.
    assert all(f"[benchparity.{kind}]" in warnings for kind in ("stale", "missing", "claim"))
    project.page(".. benchmark-parity:: mistyped")
    assert "[benchparity.usage]" in project.build(builder="text", mode="preview").err


def test_the_advice_to_refresh_says_where(project):
    project.declare('device = "cuda"')
    assert "run on a machine with a GPU: benchparity" in project.run("cache", "status").err
    assert "on a machine with a GPU" in " ".join(project.run("check").out.split())
    project.declare('machines = ["a100"]')
    remedy = "run on a100: benchparity cache refresh --machine a100"
    assert remedy in project.run("cache", "status").err
