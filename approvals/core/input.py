"""The base of every object that a program sends to Sayso."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

MAX_FIELDS = 100


class Body(BaseModel):
    """A misspelt field is refused: ignoring it could approve something that was not meant."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_too_many_fields(cls, given: Any) -> Any:
        """An error for each of 200,000 unknown fields would take a hundred times the body's size in memory."""
        if isinstance(given, dict) and len(given) > MAX_FIELDS:
            raise ValueError(f"it has {len(given):,} fields, most of them unknown")
        return given
