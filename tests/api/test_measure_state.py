"""`measure` times functions as their caller has them. The functions here assert what they see."""

import os
import re
import subprocess
import sys
import textwrap
from itertools import count

import pytest

from sphinx_benchparity import measure
from sphinx_benchparity.api import UserError
from workspace import wait_for

START = """
from sphinx_benchparity import measure
def check(function, **keys):
    function()
    results = measure([function], blocks=1, rounds=1, **keys)
    print(results, results.rows()[0]["doubts"])
"""
SHOP = {
    "shop/__init__.py": "",
    "shop/stock.py": """
        import enum, logging, sqlite3, threading
        from random import gauss
        ITEMS, _PRICES, NOTHING = [], {"tea": 1}, object()
        LOCK, LOG, SESSION = threading.Lock(), logging.getLogger("shop"), None
        DATABASE = sqlite3.connect(":memory:")
        class Size(enum.Enum):
            SMALL = 1
        class Shelf:
            depth = 1
            def __init__(self): self.lock, self.boxes = threading.RLock(), []
            @staticmethod
            def label(): return "old"
        SHELF = Shelf()
        def tax(): return 0
        def price(name, default=NOTHING):
            with LOCK:
                LOG.debug(name)
                return _PRICES[name] + tax() if default is NOTHING else default
        def tables(): return DATABASE.execute("select * from sqlite_master").fetchall()
        def next_customer(): return next(SESSION)
    """,
    "shop/till.py": """
        from .stock import ITEMS, Shelf
        def listed(items=ITEMS): return items
        def is_shelf(thing): return isinstance(thing, Shelf)
        def greeting():
            from . import words
            return getattr(words, "hel" + "lo".strip())
    """,
    "shop/words.py": "hello = ['hello']",
}


def run(project, script):
    for name, text in SHOP.items():
        project.write(name, text)
    project.write("script.py", START + textwrap.dedent(script))
    command = [sys.executable, "script.py"]
    finished = subprocess.run(command, cwd=project.folder, text=True, capture_output=True)
    assert finished.returncode == 0, finished.stderr
    return " ".join(finished.stdout.split())


def test_workers_have_the_callers_own_modules_as_it_has_changed_them(project):
    script = """
        import functools, random
        from shop import stock, till, words
        stock.ITEMS.append("tea")
        stock._PRICES["tea"] = 10
        stock.SHELF.boxes.append(stock.Size.SMALL)
        stock.Shelf.depth, stock.Shelf.label = 2, staticmethod(lambda: "new")
        stock.SESSION = (each for each in "never used")
        words.hello.append("there")
        untaxed = stock.tax
        stock.tax = functools.wraps(untaxed)(lambda: untaxed() + 5)
        remembered = functools.lru_cache(stock.tax)  # It has the name of what was patched.
        class Wide(stock.Shelf): pass
        nothing, items = stock.NOTHING, stock.ITEMS
        def sees_all():
            assert stock.price("tea") == stock.price("tea", nothing) == 15
            assert remembered() == 5 and remembered.cache_info().currsize == 1
            assert till.listed() is stock.ITEMS is items and items == ["tea"]
            assert stock.SHELF.boxes[0] is stock.Size.SMALL and stock.SHELF.lock
            assert (Wide.depth, Wide.label()) == (2, "new")
            assert till.is_shelf(Wide()) and till.is_shelf(stock.SHELF)
            assert stock.gauss == random.gauss  # A copy of its generator would get no seed.
            assert till.greeting() == ["hello", "there"]
        check(sees_all)
    """
    assert "unsent-state" not in run(project, script)


def test_a_module_that_was_edited_after_its_import_is_timed_as_it_was_imported(project):
    script = """
        from pathlib import Path
        from shop.stock import price
        file = Path("shop/stock.py")
        file.write_text(file.read_text().replace("tax(): return 0", "tax(): return len(ITEMS) + 7"))
        def sees_the_old():
            assert price("tea") == 1
        check(sees_the_old)
    """
    run(project, script)


def test_what_cannot_be_sent_is_named_in_the_result_and_in_a_failure(project):
    script = """
        import itertools
        from shop import stock
        stock.DATABASE.execute("create table orders (item)")
        check(stock.tables)
        stock.SESSION = (each for each in itertools.count())
        try:
            check(stock.next_customer)
        except Exception as error:
            print(error)
    """
    printed = run(project, script)
    assert "did not get the caller's shop.stock.DATABASE." in printed
    assert "'unsent-state'" in printed
    assert "The cause may be shop.stock.SESSION, which cannot be sent. Make that in" in printed


def test_patches_to_installed_libraries_reach_the_workers(project):
    script = """
        import cmath, colorsys, fractions, functools
        from unittest import mock
        root, to_hls = cmath.sqrt, colorsys.rgb_to_hls
        cmath.sqrt = lambda number: root(number) + 1
        colorsys.rgb_to_hls = functools.wraps(to_hls)(lambda *colour: to_hls(*colour)[1])
        fractions.Fraction.limit_denominator = lambda self: "patched"
        def sees_them():
            assert cmath.sqrt(4) == 3 and colorsys.rgb_to_hls(1, 1, 1) == 1
            assert fractions.Fraction(1).limit_denominator() == "patched"
        with mock.patch("colorsys.rgb_to_yiq", side_effect=(each for each in "unsendable")):
            check(sees_them)
    """
    assert "did not get the caller's colorsys.rgb_to_yiq." in run(project, script)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_script_may_use_caches_and_process_pools(project, method):
    if method == "fork" and sys.platform != "linux":
        pytest.skip("only Linux forks safely")
    script = f"""
        import dataclasses, functools, multiprocessing
        from concurrent.futures import ProcessPoolExecutor
        @dataclasses.dataclass
        class Answer:
            number: int
        @functools.lru_cache(50)
        def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        def main(n): return Answer(fibonacci(n))
        def pooled():
            assert fibonacci.cache_parameters()["maxsize"] == fibonacci.cache_info().maxsize == 50
            assert multiprocessing.get_start_method() == {method!r}
            with ProcessPoolExecutor(1) as pool:
                assert pool.submit(main, 40).result() == Answer(fibonacci(40))
        if __name__ == "__main__":
            multiprocessing.set_start_method({method!r})
            check(pooled)
    """
    run(project, script)


def test_workers_have_torchs_modes_and_threads(project):
    pytest.importorskip("torch")
    script = """
        import torch
        def modes():
            assert torch.get_num_threads() == 3
            assert torch.is_inference_mode_enabled() and not torch.is_grad_enabled()
            assert torch.get_default_device().type == "meta"
            assert torch.get_default_dtype() == torch.float64
            assert torch.is_autocast_enabled("cpu")
            assert torch.get_autocast_dtype("cpu") == torch.float16
            assert torch.get_float32_matmul_precision() == "high"
            assert not torch.backends.mkldnn.enabled
        class Counting(torch.overrides.TorchFunctionMode):
            def __torch_function__(self, function, _, args=(), kwargs=None):
                return function(*args, **kwargs or {})
        torch.set_num_threads(3)
        torch.set_default_dtype(torch.float64)
        torch.set_float32_matmul_precision("high")
        torch.backends.mkldnn.enabled = False
        with torch.inference_mode(), torch.autocast("cpu", torch.float16), torch.device("meta"):
            with Counting():
                check(modes, device="cpu")
    """
    assert "did not get the caller's torch mode Counting" in run(project, script)


def test_a_killed_caller_leaves_no_pickle_and_nobody_else_can_read_it(project):
    script = "import time\nmeasure([lambda: (open('began', 'w'), time.sleep(600))])"
    project.write("script.py", START + script)
    (scratch := project / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    caller = subprocess.Popen([sys.executable, "script.py"], cwd=project.folder, env=environment)
    try:
        wait_for((project / "began").exists)
        (pickled,) = scratch.glob("*/functions")
        assert pickled.parent.stat().st_mode & 0o077 == 0
    finally:
        caller.kill()
        caller.wait()
    wait_for(lambda: not any(scratch.iterdir()))


def test_a_sweep_that_is_too_long_is_refused_before_it_is_read():
    endless = count()
    with pytest.raises(UserError, match=re.escape("more values of 'n' than the limit of 1000")):
        measure([abs], sweep={"n": endless})
    assert next(endless) == 1001
