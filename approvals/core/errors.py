"""Why an action was refused. Each message says what to do next, and nothing has changed."""


class Refusal(Exception):
    status = 400
    code = "refused"


class Forbidden(Refusal):
    status = 403
    code = "forbidden"


class PasskeyRequired(Forbidden):
    code = "passkey_required"


class NotFound(Refusal):
    status = 404
    code = "not_found"


class Conflict(Refusal):
    status = 409
    code = "conflict"


class RequestClosed(Conflict):
    code = "request_closed"


class StaleDigest(Conflict):
    code = "stale_digest"


class Paused(Conflict):
    code = "paused"


class Invalid(Refusal):
    """`fields` holds the problems by the field that they belong beside."""

    status = 422
    code = "invalid"

    def __init__(self, message: str, fields: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.fields = fields or {}

    @classmethod
    def field(cls, name: str, message: str) -> "Invalid":
        return cls(message, {name: message})

    @classmethod
    def in_fields(cls, fields: dict[str, str]) -> "Invalid":
        return cls("; ".join(f"{name}: {why}" for name, why in fields.items()), fields)


class TooLarge(Invalid):
    status = 413
    code = "too_large"


def check_text(name: str, text: str, *, limit: int, required: bool = False) -> None:
    if len(text) > limit:
        raise TooLarge.field(name, f"The {name} has {len(text):,} characters. Shorten it to at most {limit:,}.")
    if required and not text.strip():
        raise Invalid.field(name, f"The {name} is empty. Write one.")
    if "\0" in text:
        raise Invalid.field(name, f"The {name} holds a NUL character. Remove it.")
