"""The recipes for CI, on a machine that lacks the project's GPU."""

from workspace import text_of


def test_a_preview_warns_only_of_what_a_contributor_can_mend(project):
    project.declare()
    project.declare(name="unmeasured", add=True)
    project.refresh("job")
    project.edit("benchmarks/work.py", "epoch=2", "epoch=3")
    page = ".. benchmark-parity:: job\n\n.. benchmark-parity:: unmeasured\n\n"
    project.page(page + ":parity-claim:`cheap <job new time 5%>`")
    assert "work.py changed" in text_of(project.built(mode="preview"))
    assert len(project.records()) == 1
    warnings = project.build(mode="cache").err  # No page has changed since the preview.
    assert all(f"[benchparity.{kind}]" in warnings for kind in ("stale", "missing", "claim"))
    project.page(".. benchmark-parity:: mistyped")
    assert "[benchparity.usage]" in project.build(mode="preview").err


def test_the_advice_to_refresh_says_where(project):
    project.declare('device = "cuda"')
    assert "run on a machine with a GPU: benchparity" in project.run("cache", "status").err
    assert "on a machine with a GPU" in " ".join(project.run("check").out.split())
    project.declare('machines = ["a100"]')
    remedy = "run on a100: benchparity cache refresh --machine a100"
    assert remedy in project.run("cache", "status").err
