"""Text from a capture, made safe to show."""


def printable(text: str) -> str:
    """Control characters are spelled out, so that none can hide or reorder the text around it."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
