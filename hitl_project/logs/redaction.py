"""Taking secrets out of text that is about to be printed. Anyone's error may quote one."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(r"KEY|SECRET|PASSWORD|TOKEN")
CREDENTIALS = re.compile(r"(?<=://)(?!user:password@)[^\s:/]*:(\S*)@")  # but not an error's own example
PASSWORD_OPTION = re.compile(r"[?&]password=([^&\s]+)")
SHORTEST_SECRET = 8  # a stand-in such as "x" must not blot out parts of other words
SHAPES = re.compile(
    r"""(?x)
    (?P<lead> \bsayso_ (?=[\w-]{43}) | \bwhsec_ | \b[Bb]earer\ (?=\S{16})  # tokens
    | /(?:sign-in|set-up|password)/ (?=[\w-]{16})                          # one-time links
    | [?&](?:code|state|password)= | \bsayso_(?:session|csrf)=
    ) [\w.~%+/=-]+
    """
)


def redact(text: str, also: Iterable[str] = ()) -> str:
    for secret in sorted({*_in_environment(), *also}, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return SHAPES.sub(rf"\g<lead>{HIDDEN}", CREDENTIALS.sub(f"{HIDDEN}@", text))


def _in_environment() -> set[str]:
    environment = dict(os.environ)
    named = {value.strip() for name, value in environment.items() if SECRET_NAME.search(name)}
    values = "\n".join(environment.values())
    passwords = {*CREDENTIALS.findall(values), *PASSWORD_OPTION.findall(values)}
    return {*named, *passwords, *map(unquote, passwords)}
