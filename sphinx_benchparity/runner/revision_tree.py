"""The checkout for a variant that names a `revision`."""

from collections.abc import Callable
from pathlib import Path

from ..checkouts import contents, kept, lending, revisions
from ..checkouts.building import BuildError
from ..checkouts.tree import Tree
from ..declaration.keys import Declaration, Variant
from ..engine.processes.ranks import StoppedError
from ..freshness.git import GitError
from ..freshness.packages import interpreter
from ..model.errors import UserError


def tree_for(
    declaration: Declaration, variant: Variant, scratch: Path, tell: Callable[[str], None]
) -> Tree:
    """Raises StoppedError if it cannot be had."""
    folder, revision = declaration.folder, variant.revision
    try:
        root = revisions.root_of(folder)
        tree = Tree(declaration, root, revisions.commit_of(root, revision), scratch / variant.name)
        if tree.must_be_built:
            tree.build(interpreter(variant, folder), lambda: tell(f"  Building {revision}."))
        if (entry := lending.entry_of(variant, folder, root)) and not tree.has(entry):
            current = contents.of_working_tree(root)
            tree.lend(max(lending.loans_to_try(entry, variant.is_test, tree, current), key=len))
        kept.trim()
    except UserError as error:
        raise StoppedError(str(error)) from None
    except GitError as error:
        raise StoppedError(
            f"names the revision {revision!r}, which git cannot read: {error}"
        ) from None
    except BuildError as error:
        raise StoppedError(f"cannot be built at {revision}, in {error.reason}", error.log) from None
    return tree
