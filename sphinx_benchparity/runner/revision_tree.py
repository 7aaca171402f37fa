"""The checkouts for variants that name a `revision`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property

from ..checkouts import contents, kept, overlays, revisions
from ..checkouts.building import BuildError
from ..checkouts.tree import Tree
from ..declaration.keys import Declaration, Variant
from ..engine.processes.ranks import StoppedError
from ..freshness.git import GitError
from ..freshness.packages import interpreter
from ..model.errors import UserError


class RevisionTrees:
    """Makes the checkouts, and holds their folder of the cache until `close`."""

    def __init__(
        self, declaration: Declaration, tell: Callable[[str], None], deadline: float
    ) -> None:
        self._declaration, self._deadline = declaration, deadline
        self._tell_once = cache(lambda message: tell(f"  {message}"))
        self._held = ExitStack()
        self.close = self._held.close

    def tree_for(self, variant: Variant) -> Tree:
        """Return the variant's checkout, or raise StoppedError if it cannot be made."""
        revision = variant.revision
        try:
            return self._make(variant)
        except UserError as error:
            raise StoppedError(str(error)) from None
        except GitError as error:
            reason = f"names the revision {revision!r}, which git cannot read: {error}"
            raise StoppedError(reason) from None
        except BuildError as error:
            reason = f"cannot be built at {revision}, in {error.reason}"
            raise StoppedError(reason, error.log) from None

    def _make(self, variant: Variant) -> Tree:
        folder, root, tell = self._declaration.folder, self._claim.root, self._tell_once
        commit = revisions.commit_of(root, variant.revision)
        tree = Tree(self._declaration, self._claim, commit, f"revision-{variant.name}", tell)
        if tree.must_be_built:
            python = interpreter(variant, folder)
            tree.build(python, lambda: tell(f"Building {variant.revision}."), self._deadline)
        if (entry := overlays.entry_of(variant, folder, root)) and not tree.has(entry):
            current = contents.of_working_tree(root)
            options = overlays.overlays_to_try(entry, variant.is_test, tree, current)
            tree.overlay(max(options, key=len))
        return tree

    @cached_property
    def _claim(self) -> kept.Claim:
        return self._held.enter_context(kept.claimed(revisions.root_of(self._declaration.folder)))
