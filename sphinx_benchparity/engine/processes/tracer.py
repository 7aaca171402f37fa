"""Run a program, and log each path that it or any of its descendants opens. Linux only.

Usage: tracer.py FOLDER COMMAND... A seccomp filter holds up each of those system calls until we
have read its path. That is slow and cannot be switched off, so nothing that runs here is timed.
"""

import array
import ctypes
import fcntl
import json
import os
import platform
import socket
import struct
import sys
import threading
from contextlib import suppress
from typing import IO

# The calls to hold up. For each machine: its code, seccomp's number, and these calls' numbers.
_NAMES = "open", "openat", "openat2", "execve", "rename", "renameat", "renameat2"
_MACHINES = {
    "x86_64": (0xC000003E, 317, (2, 257, 437, 59, 82, 264, 316)),
    "aarch64": (0xC00000B7, 277, (None, 56, 437, 221, None, 38, 276)),
}
_NO_NEW_PRIVILEGES, _SET_FILTER, _WITH_LISTENER = 38, 1, 8
_LOAD, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06  # Instructions of a filter.
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_RECEIVE, _REPLY, _GO_ON = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("QI4xi12x6Q")  # Its id, the thread, the call and the arguments.
_WORKING_FOLDER = -100


def is_supported() -> bool:
    """Return whether this processor and kernel allow tracing.

    Before Linux 5.5, seccomp could not resume a system call that it had paused.
    """
    version = tuple(int(part) for part in platform.release().split(".")[:2] if part.isdigit())
    return platform.machine() in _MACHINES and version >= (5, 5)


def main(logs: str, *command: str) -> None:
    machine, seccomp, numbers = _MACHINES[platform.machine()]
    calls = {number: name for number, name in zip(numbers, _NAMES, strict=True) if number}
    ours, theirs = socket.socketpair()
    if not (pid := os.fork()):
        listener = array.array("i", [_install_filter(machine, seccomp, list(calls))])
        theirs.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, listener)])
        os.execvp(command[0], command)
    theirs.close()
    with open(f"{logs}/{pid}", "wb", buffering=0) as file:  # noqa: PTH123 - pathlib is slow to import
        for descriptor in socket.recv_fds(ours, 1, 1)[1]:
            threading.Thread(target=_serve, args=(descriptor, calls, file), daemon=True).start()
        os._exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _install_filter(machine: int, seccomp: int, calls: list[int]) -> int:
    """Install a seccomp filter that pauses the system `calls`.

    Return the file descriptor from which to read a notification of each paused call.
    """
    count = len(calls)
    program = [(_LOAD, 0, 0, 4), (_JUMP_IF_EQUAL, 0, count + 1, machine), (_LOAD, 0, 0, 0)]
    program += [(_JUMP_IF_EQUAL, count - index, 0, call) for index, call in enumerate(calls)]
    program += [(_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    listener: int = libc.syscall(seccomp, _SET_FILTER, _WITH_LISTENER, described)
    if listener < 0:
        sys.exit(f"seccomp is not available: {os.strerror(ctypes.get_errno())}")
    return listener


def _serve(listener: int, calls: dict[int, str], log: IO[bytes]) -> None:
    seen = set()
    while True:
        with suppress(OSError):  # The caller has just been killed, or got a signal.
            received = fcntl.ioctl(listener, _RECEIVE, bytearray(_NOTIFICATION.size), False)
            number, thread, call, *arguments = _NOTIFICATION.unpack(received)
            with suppress(OSError, OverflowError):  # The call itself will fail then.
                if (entry := _entry(thread, calls[call], arguments)) not in seen:
                    seen.add(entry)
                    log.write(json.dumps(entry).encode() + b"\n")
            fcntl.ioctl(listener, _REPLY, struct.pack("QqiI", number, 0, 0, _GO_ON))


def _entry(thread: int, call: str, arguments: list[int]) -> tuple[str, int, bool]:
    """Return a system call's path, its flags for `open`, and whether the caller is Python."""
    if call.startswith("rename"):  # A rename counts as a write to its second path.
        arguments = [*(arguments[2:4] if "at" in call else arguments[1:2]), os.O_WRONLY]
    folder = ctypes.c_int(arguments.pop(0)).value if "at" in call else _WORKING_FOLDER
    address, flags = arguments[0], 0 if call == "execve" else arguments[1]
    with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        path = os.fsdecode(os.pread(memory.fileno(), 4096, address).partition(b"\0")[0])
        if call == "openat2":
            flags = int.from_bytes(os.pread(memory.fileno(), 8, flags), sys.byteorder)
    if not path.startswith("/"):
        start = "cwd" if folder == _WORKING_FOLDER else f"fd/{folder}"
        path = f"{os.readlink(f'/proc/{thread}/{start}')}/{path}"  # noqa: PTH115
    program = os.readlink(f"/proc/{thread}/exe").rpartition("/")[2]  # noqa: PTH115
    return os.path.normpath(path), flags, program.startswith(("python", "pypy"))


if __name__ == "__main__":
    main(*sys.argv[1:])
