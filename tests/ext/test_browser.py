"""The page in a real browser, with no JavaScript of its own: it fits a phone and can be read."""

import io
import shutil
from functools import cache

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from workspace import Workspace, costing

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
TEXTS = [
    ".benchparity-plot svg:visible text",
    ".benchparity-good",
    ".benchparity-bad",
    ".benchparity-muted",
    ".benchparity-fold > summary",
    ".benchparity-provenance dd",
]
SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll(".benchparity-plot text")]
    .filter(text => text.getBoundingClientRect().width)
    .map(text => parseFloat(getComputedStyle(text).fontSize)
        * text.ownerSVGElement.getScreenCTM().a))"""
SCROLLS = "(e => e.scrollWidth > e.clientWidth)(document.querySelector('.benchparity-scroll'))"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        options = ["--no-sandbox", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)


@cache
def measured(base):
    project = Workspace(base / "shared-browser")
    slow = costing(2, 'label = "A variant with a rather long label"')
    variants = {"old": costing(1), "new": costing(1.02), "slow": slow}
    project.declare('budget = { time = "5%" }\nsweep = { batch_size = [64, 256] }', **variants)
    project.refresh()
    return project.folder


def contrast(element):
    """WCAG's ratio, between the lightest and darkest pixels that the browser really drew."""
    colours = np.asarray(Image.open(io.BytesIO(element.screenshot())).convert("RGB")) / 255
    linear = np.where(colours <= 0.04045, colours / 12.92, ((colours + 0.055) / 1.055) ** 2.4)
    luminance = linear @ [0.2126, 0.7152, 0.0722]
    background = np.median(luminance)
    return max(
        (background + 0.05) / (luminance.min() + 0.05),
        (luminance.max() + 0.05) / (background + 0.05),
    ), background


@pytest.mark.parametrize("theme", ["furo", "pydata_sphinx_theme", "sphinx_rtd_theme", "alabaster"])
def test_it_fits_a_phone_and_has_contrast_in_light_and_dark(
    project, tmp_path_factory, browser, theme
):
    shutil.copytree(measured(tmp_path_factory.getbasetemp()), project.folder, dirs_exist_ok=True)
    conf = f'html_theme = "{theme}"\nsuppress_warnings = ["benchparity.budget"]'
    project.page(conf=f'{conf}\nhtml_context = {{"default_mode": "auto"}}')
    project.built()
    for scheme in ("light", "dark"):
        page = browser.new_page(
            viewport={"width": 360, "height": 800},
            device_scale_factor=2,
            color_scheme=scheme,
            java_script_enabled=theme == "pydata_sphinx_theme",  # It has no dark mode without.
            offline=True,
        )
        page.goto((project / "out/html/index.html").as_uri())
        assert page.locator(".benchparity-provenance").first.is_hidden()
        page.locator(".benchparity-fold > summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        for selector in TEXTS:
            ratio, background = contrast(page.locator(selector).first)
            assert ratio >= 4.5, (scheme, selector)
            has_dark_mode = theme in ("furo", "pydata_sphinx_theme")
            assert (background < 0.2) == (scheme == "dark" and has_dark_mode)
        for width in (400, 600, 800, 1500):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.locator(".benchparity-plot svg:visible").count() == 1
            assert page.evaluate(SMALLEST_TEXT) >= 11, width
            assert 400 < width < 1500 or not page.evaluate(SCROLLS)
        page.close()
