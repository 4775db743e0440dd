"""Text from people, models and tools, made fit to keep. Needs no Django."""


def encodable(text: str) -> str:
    """Spell out lone surrogates, which UTF-8 cannot carry."""
    return text.encode(errors="backslashreplace").decode()


def storable(text: str) -> str:
    """Also spell out NUL, which a PostgreSQL text column refuses."""
    return encodable(text).replace("\0", "\\x00")


def excerpt(text: str, limit: int) -> str:
    """The start and end of a long text, with a mark that says how much lies between."""
    if len(text) <= limit:
        return text
    head, tail = limit * 3 // 4, limit // 4
    return f"{text[:head]}\n[… excerpt: {len(text) - head - tail:,} characters left out …]\n{text[-tail:]}"
