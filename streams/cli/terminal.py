"""Text from events may hold anything, and a terminal would obey its control characters."""

import json


def printable(line: str) -> str:
    """Writes what cannot be seen as JSON would escape it, so a line of JSON stays JSON."""
    if line.isprintable():
        return line
    return "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in line)
