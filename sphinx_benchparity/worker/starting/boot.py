"""Start a launcher, in an interpreter where this package need not be installed."""

import os
import sys


def resident_bytes() -> int:
    if sys.platform != "linux":
        return 0
    try:
        with open("/proc/self/statm", "rb") as file:  # noqa: PTH123 - pathlib is not imported yet
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def main() -> None:
    # Python put this folder first, where its modules would shadow the user's.
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]

    bare = resident_bytes()
    from importlib import import_module, util
    from pathlib import Path

    package = Path(__file__).resolve().parents[2]
    spec = util.spec_from_file_location(package.name, package / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    launcher = import_module(f"{spec.name}.worker.starting.launcher")
    launcher.main(our_memory=lambda: resident_bytes() - bare)


if __name__ == "__main__":
    main()
