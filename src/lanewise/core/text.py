"""Text that came from a file."""


def visible(text: str) -> str:
    """`text` on one line, with escapes for the characters that could steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
