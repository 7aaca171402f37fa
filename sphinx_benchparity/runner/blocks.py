"""Keep a case's finished blocks outside the repository, so that a refresh can resume."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from ..checkouts import kept
from ..declaration.keys import CaseValues
from ..engine.samples import Tally
from ..freshness import changes, digests
from ..freshness.tracker import Tracker
from ..model import secrets
from ..model.masking import with_each_text
from ..model.record import Stack
from ..worker.signatures import signature

_LONGEST_KEPT = 30 * 86400  # Seconds.


class _Saved(msgspec.Struct):
    tally: Tally
    stacks: dict[str, Stack]
    late_files: dict[str, str]  # The digests of files that only a timed trial loaded.
    is_forced: bool


class KeptBlocks:
    """Saves one case's tally, in a file that is named after all that the case depends on."""

    def __init__(
        self, tracker: Tracker, values: CaseValues, setting: object, is_forced: bool
    ) -> None:
        """Choose the file. `setting` is whatever else must be unchanged, like the hardware."""
        self._tracker, self._rehearsed, self._is_forced = tracker, set(tracker.used), is_forced
        basis = tracker.benchmark.name, tracker.key(tracker.inputs(), values), setting
        self._path = kept.home() / "blocks" / f"{digests.of_data(basis, sort_keys=True)}.json"

    def load(self) -> Tally | None:
        """Return the saved tally, if it is still valid.

        A forced refresh follows a change that we cannot see, so it takes only forced blocks.
        """
        tracker, benchmark = self._tracker, self._tracker.benchmark
        try:
            age = time.time() - self._path.stat().st_mtime
            saved = msgspec.convert(json.loads(self._path.read_bytes()), _Saved)
        except (OSError, ValueError, msgspec.ValidationError):
            return None
        late = {tracker.root / name: digest for name, digest in saved.late_files.items()}
        is_outdated = any(
            changes.in_software(benchmark.variant(name), stack, tracker.folder)
            for name, stack in saved.stacks.items()
        )
        is_outdated |= any(digests.of_machine_file(path) != late[path] for path in late)
        is_outdated |= self._is_forced and not saved.is_forced
        if is_outdated or age > (benchmark.max_age or _LONGEST_KEPT):
            return None
        for path in late:
            tracker.loaded(path, signature(path))
        return saved.tally

    def save(self, tally: Tally, stacks: Mapping[str, Stack]) -> None:
        """Replace the saved tally atomically. Errors are ignored, as the file only saves time."""
        if self._tracker.has_seen_an_edit():  # This block may have run other code.
            return
        root, late = self._tracker.root, self._tracker.used - self._rehearsed
        late_files = {os.path.relpath(path, root): digests.of_machine_file(path) for path in late}
        secrets.remember([run.notes for run in tally.case.runs.values()])
        versions = {name: msgspec.structs.replace(stack, env={}) for name, stack in stacks.items()}
        saved = msgspec.to_builtins(_Saved(tally, versions, late_files, self._is_forced))
        plain = json.loads(json.dumps(saved))  # With lists in place of tuples, for masking.
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial = self._path.with_suffix(".partial")
            partial.write_text(json.dumps(with_each_text(plain, cache(secrets.without_secrets))))
            partial.replace(self._path)

    def delete(self) -> None:
        """Delete these blocks, and any others that no refresh has resumed in a month."""
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
            for path in filter(_is_abandoned, self._path.parent.iterdir()):
                path.unlink()


def _is_abandoned(path: Path) -> bool:
    return time.time() - path.stat().st_mtime > _LONGEST_KEPT
