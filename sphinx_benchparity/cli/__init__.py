"""The `benchparity` command."""

import atexit
import gc
import signal
import sys


def main() -> None:
    # Collecting while libraries or large tables load, and at exit, would be much of our time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # As an exception, so that workers are ended and Slurm jobs cancelled on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _run() -> None:
    # Imported here, so that Ctrl-C during these imports ends the command quietly too.
    from ..model.errors import UserError
    from .app import app
    from .output import say, spell_out_what_cannot_be_encoded

    spell_out_what_cannot_be_encoded()
    try:
        app(prog_name="benchparity")
    except UserError as error:
        say(f"error: {error}")
        sys.exit(2)
