"""`streams demo`"""


def demo() -> None:
    """See it work: a real worker on an embedded broker, with made-up traffic. Needs nothing else, and ends itself."""
    from rich.console import Console

    from streams.demo.show import show

    show(Console(highlight=False))
