"""An email. Arguments are validated before anyone is asked, and again when a reviewer edits them."""

import unicodedata
from typing import Annotated

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from pydantic import AfterValidator, BaseModel, Field


def one_line(text: str) -> str:
    """A line break in a header would start another one, such as Bcc."""
    if any(unicodedata.category(char) in ("Cc", "Zl", "Zp") for char in text):
        raise ValueError("it must be one line, with no control characters")
    return text


def one_address(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise ValueError("it must be one address, such as alice@example.com") from None
    return text


Address = Annotated[str, AfterValidator(one_line), AfterValidator(one_address)]
Subject = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(one_line)]
Body = Annotated[str, Field(min_length=1, max_length=50_000, description="Plain text.")]


class Email(BaseModel):
    to: Address
    subject: Subject
    body: Body
