"""Whether stored text mentions a phrase, however it was written down. Needs no Django."""

import html
import re
from collections.abc import Iterator
from urllib.parse import unquote

import regex

from approvals.core import canonical
from approvals.core.errors import Invalid, check_text
from approvals.core.text import encodable, normalised

MIN_LENGTH, MAX_LENGTH = 4, 200
MAX_NESTING = 8
"""A tool's JSON, in a result, in a prompt's header, in an event, has been escaped four times."""

_INVISIBLE = regex.compile(r"\p{Cf}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")
_ENTITY = re.compile(r"&#?\w{1,10};")


class Phrase:
    """A phrase to search for. Matching ignores case, Unicode form, invisible marks, kinds of space and escapes."""

    def __init__(self, text: str) -> None:
        check_text("text", text, limit=MAX_LENGTH)
        if encodable(text) != text:
            raise Invalid.field("text", "The text is not UTF-8. Check the terminal's encoding.")
        if len(" ".join(normalised(_INVISIBLE.sub("", text)).split())) < MIN_LENGTH:
            raise Invalid.field("text", f"Search for at least {MIN_LENGTH} characters. Fewer would match too much.")
        self._pattern = re.compile(r"\s+".join(map(re.escape, _folded(text).split())))

    def is_in(self, value: object) -> bool:
        """`value` is text, or anything that JSON can hold."""
        text = value if isinstance(value, str) else canonical.dumps_in_order(value)
        return any(self._pattern.search(_folded(reading)) for reading in _readings(text))


def _readings(text: str) -> Iterator[str]:
    """Yields the text, then again with each layer of escapes removed, since any backslash may or may not be one."""
    for _ in range(MAX_NESTING):
        yield text
        plainer = unquote(_ENTITY.sub(lambda found: html.unescape(found[0]), _ESCAPE.sub(_unescaped, text)))
        if plainer == text:
            return
        text = plainer.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # JSON escapes an emoji in halves


def _unescaped(escape: re.Match[str]) -> str:
    if digits := escape[1] or escape[2]:
        return chr(int(digits, 16))
    return " " if escape[3] in "nrtf" else escape[3]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    folded = normalised(normalised(_INVISIBLE.sub("", text), "NFKC").casefold(), "NFKC")
    # Turkish pairs its dotted and dotless i otherwise, and an editor may curl an apostrophe.
    return folded.replace("i\u0307", "i").replace("\u0131", "i").replace("\u2019", "'")
