"""Failures that are told in one line, never as a traceback."""


class Mistake(Exception):
    """The command or the pipeline is wrong. Exit code 2."""


class Failure(Exception):
    """The run cannot go on. Exit code 1."""


class Outage(Exception):
    """A service cannot be used just now. The work is kept and tried again."""
