"""Waits for child processes. One that hangs fails its test with its output and, if it is Python, its stacks."""

import os
import signal
import subprocess
from contextlib import suppress

PATIENCE_SECONDS = 200

os.environ["PYTHONFAULTHANDLER"] = "1"  # children then print their stacks on SIGABRT


class Hung(Exception):
    """Not an AssertionError, which `eventually` would wait out."""


def finish(process, input=None, *, log=None, seconds=PATIENCE_SECONDS):
    """Like `communicate`. `log` is the file that has the child's output, if no pipe does."""
    with suppress(subprocess.TimeoutExpired):
        return process.communicate(input, seconds)
    process.send_signal(signal.SIGABRT)
    process.send_signal(signal.SIGCONT)
    try:
        said = process.communicate(timeout=10)
    except subprocess.TimeoutExpired as still:
        process.kill()
        said = still.stdout, still.stderr
    parts = [*said, log and log.read_bytes()]
    output = "".join(part if isinstance(part, str) else part.decode(errors="replace") for part in parts if part)
    raise Hung(f"{process.args} did not end within {seconds} s:\n{output[-20_000:]}")


def run(command, *, input=None, check=False, seconds=PATIENCE_SECONDS, **options):
    """Like `subprocess.run`, with the output captured as text."""
    pipes = {"stdin": None if input is None else subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes | {"text": True} | options) as process:
        try:
            stdout, stderr = finish(process, input, seconds=seconds)
        finally:
            process.kill()
    if check and process.returncode:
        raise RuntimeError(f"{command} ended with code {process.returncode}:\n{stdout}{stderr or ''}")
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
