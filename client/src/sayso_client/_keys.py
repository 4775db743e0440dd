import hashlib
import json


def key_of(*parts: object) -> str:
    """The same parts give the same key in any process, so a call that is resumed finds its request."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()
