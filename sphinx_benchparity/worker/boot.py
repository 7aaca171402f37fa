"""Start a launcher, in an interpreter where this package need not be installed."""

import gc
import sys


def main() -> None:
    # Python put this folder first, where its modules would shadow the user's.
    if not getattr(sys.flags, "safe_path", False):
        del sys.path[0]

    gc.disable()  # Our own imports leave no garbage to look for.
    from importlib import import_module, util
    from pathlib import Path

    package = Path(__file__).resolve().parents[1]
    spec = util.spec_from_file_location(package.name, package / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    launcher = import_module(f"{spec.name}.worker.launcher")
    gc.freeze()
    gc.enable()
    launcher.main()


if __name__ == "__main__":
    main()
