"""The Sphinx extension. This file only registers its settings, markup and event handlers."""

from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

from . import build, requests


def register(app: Sphinx) -> None:
    app.add_config_value("benchparity_config", None, "", types=(str, Path, type(None)))
    app.add_config_value("benchparity_mode", None, "", types=(str, type(None)))
    app.add_config_value("benchparity_colors", {}, "env", types=(dict,))
    app.add_config_value("benchparity_rcparams", {}, "env", types=(dict,))
    app.add_event("benchparity-figure")
    app.add_directive("benchmark-parity", requests.BenchmarkParity)
    app.add_role("parity", requests.ParityRole())
    app.add_role("parity-claim", requests.ParityClaim())
    app.add_post_transform(build.FillIn)
    app.add_css_file("benchparity.css")
    app.connect("config-inited", _add_static_files)
    app.connect("doctree-read", requests.collect)
    app.connect("env-purge-doc", requests.purge)
    app.connect("env-merge-info", requests.merge)
    app.connect("env-updated", build.prepare)
    app.connect("build-finished", build.finish)


def _add_static_files(_: Sphinx, config: Config) -> None:
    static = Path(__file__).parents[1] / "render" / "static"
    config.html_static_path = [str(static), *config.html_static_path]
