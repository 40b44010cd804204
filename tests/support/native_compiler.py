"""Lends a native process's LLVM to an emulated one, whose own takes ten times as long.

The emulated process still generates, links and runs every kernel. It compiles a sample for itself
as well, and must get the same bytes.
"""

import pickle
import subprocess
import sys
import threading
import zlib
from contextlib import contextmanager, suppress
from unittest import mock

from lanewise.backends.cpu import jit
from lanewise.backends.cpu.targets import TARGETS

ONE_CHECKED_IN = 64


@contextmanager
def borrowed_from(python):
    own, turn = jit.object_code, threading.Lock()

    def object_code(text, target, system=""):
        with turn:
            _send((text, target.name, system), server.stdin)
            code = pickle.load(server.stdout)
        if isinstance(code, Exception):
            raise code
        if zlib.crc32(text.encode()) % ONE_CHECKED_IN == 0:
            assert code == own(text, target, system), "the two builds of LLVM disagree"
        return code

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([python, __file__], **pipes) as server:
        with mock.patch.object(jit, "object_code", object_code):
            yield


def _send(message, pipe):
    pickle.dump(message, pipe)
    pipe.flush()


if __name__ == "__main__":
    with suppress(EOFError):
        while True:
            text, name, system = pickle.load(sys.stdin.buffer)
            try:
                _send(jit.object_code(text, TARGETS[name], system), sys.stdout.buffer)
            except RuntimeError as error:
                _send(error, sys.stdout.buffer)
