"""The `benchparity` command."""

import atexit
import errno
import gc
import os
import signal
import sys


def main() -> None:
    # Garbage collection would be slow while libraries or large tables load, and at exit.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Exit by an exception, so that workers are ended and Slurm jobs cancelled on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(130)


def _with_asv_path(arguments: list[str]) -> list[str]:
    """Return the arguments with the path "." added to any `--asv` or `--from-asv` that has none.

    typer does not support an option whose value may be left out.
    """
    pairs = zip(arguments, [*arguments[1:], "-"], strict=False)
    return [f"{a}=." if a in ("--asv", "--from-asv") and b.startswith("-") else a for a, b in pairs]


def _run() -> None:
    # Imported here, so that Ctrl-C during these imports ends the command quietly too.
    from ..model.errors import UserError
    from .app import app
    from .output import say, spell_out_what_cannot_be_encoded

    spell_out_what_cannot_be_encoded()
    try:
        try:
            app(_with_asv_path(sys.argv[1:]), prog_name="benchparity")
        finally:
            sys.stdout.flush()  # Find a full disk while we can still report it.
    except UserError as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        # What is left in the buffer has nowhere to go.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        say(f"error: cannot write {error.filename or 'the output'}: {error.strerror}. Free space.")
        sys.exit(2)
