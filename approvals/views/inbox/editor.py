"""An edit on its way from fields or JSON, through a review of what changes, to a decision.

The draft travels in the form, so nothing is stored until the person decides.
"""

import json
from collections.abc import Mapping
from enum import StrEnum
from itertools import accumulate
from typing import Any

from approvals.accounts.models import User
from approvals.calls import lifecycle
from approvals.calls.models import Request
from approvals.calls.sources import ValidatedCall, source_of
from approvals.core import canonical
from approvals.core.display.values import indented
from approvals.core.errors import Invalid
from approvals.core.given import still_given, with_left_out
from approvals.core.transactions import release_connection
from approvals.views.inbox.changes import Change, changes
from approvals.views.inbox.fields import Group
from approvals.views.inbox.problems import in_plain_words
from approvals.views.inbox.shapes import PATH_SEPARATOR, Shape
from approvals.views.parsers import Unreadable, currency_of, read_json


class Mode(StrEnum):
    FIELDS = "fields"
    JSON = "json"
    REVIEW = "review"


class Editor:
    def __init__(self, request: Request, mode: Mode, draft: str = "", given: str | None = None) -> None:
        self.request = request
        self.prepared: ValidatedCall | None = None
        self.forecast: lifecycle.Forecast | None = None
        try:
            self.values = _read_arguments(draft or request.arguments)
            self.given = _read_arguments(given) if given else self.values
            """The values without the fields that are left out."""
        except Unreadable:
            raise Invalid("The form was damaged on its way. Open the request and edit it again.") from None
        if given is None and request.given:
            self.given = still_given(self.values, request.values, json.loads(request.given))
        self.show(mode)

    @property
    def draft(self) -> str:
        return canonical.dumps_in_order(self.values)

    @property
    def draft_given(self) -> str:
        return "" if self.given == self.values else canonical.dumps_in_order(self.given)

    @property
    def changes(self) -> list[Change]:
        return changes(self.request.as_given, self.draft_given or self.draft, self.shape)

    @property
    def previewed(self) -> str:
        """A preview binds the approval, so the decision quotes the one that the review showed."""
        return canonical.digest(self.prepared.preview) if self.prepared else ""

    def show(self, mode: Mode) -> None:
        # Afresh, so that the schema's budget gives the same fields when the form comes back.
        self.shape = Shape.of_request(self.request)
        self.form = Group(self.shape, self.values, self.request.values, "field", "")
        self.has_fields = self.form.fits_a_page()
        if not self.has_fields:
            self.form.children = []
        self.form.mark_left_out(self.given)
        # An outside agent gets the keys in the order written. A run's parameters have none, so the tool's reads best.
        keys = self.shape.keys_of(self.given) if self.request.run_id else self.given
        self.text = indented({key: self.given[key] for key in keys})
        self.error = ""
        self.mode = Mode.JSON if mode == Mode.FIELDS and not self.has_fields else mode

    def read(self, data: Mapping[str, Any]) -> None:
        """Take in what was typed. If some of it cannot be read, it stays as typed, with a message beside it."""
        if self.mode == Mode.JSON:
            self.text = data.get("json", self.text)
            try:
                typed = _read_arguments(self.text)
                self.values, self.given = with_left_out(typed, self.values, self.given), typed
            except Unreadable as problem:
                self.error = str(problem)
        elif self.mode == Mode.FIELDS:
            currency = currency_of(self.values, self.request.summary)
            for field in self.form.walk():
                field.currency = currency
            values = self.form.read(data)
            if "add" in data and _is_too_long(values):
                raise Invalid("With that item's defaults the arguments would be too long. Add it under Edit as JSON.")
            if not any(field.error for field in self.form.walk()):
                self.values, self.given = values, still_given(values, self.values, self.given)
        if self.error or any(field.error for field in self.form.walk()):
            raise Invalid("Check the value that is marked below.")

    def review(self, user: User) -> None:
        """Have the tool check the values. Show them as it would get them, and what `user`'s approval would do."""
        release_connection()
        try:
            prepared = source_of(self.request.call).validate_edit(self.request, self.draft, self.draft_given)
        except Invalid as refusal:
            raise self._reworded(refusal) from None
        if not prepared.changes(self.request):
            raise Invalid("These are the values that the request has. Change one, or cancel the edit.")
        self.forecast = lifecycle.forecast_edit(self.request, prepared, user)
        self.prepared, self.values = prepared, json.loads(prepared.arguments)
        self.given = json.loads(prepared.as_given)
        self.show(Mode.REVIEW)

    def reopen(self, refusal: Invalid) -> None:
        """Go back to where the values can be changed, with each problem beside its field."""
        self.show(Mode.FIELDS if self.mode == Mode.REVIEW else self.mode)
        for path, message in refusal.fields.items():
            field, _ = self.form.locate(path)
            field.error = field.error or message

    def _reworded(self, refusal: Invalid) -> Invalid:
        if not refusal.fields:
            return refusal
        self.show(self.mode)  # so that the paths are looked up in the edited values
        problems = {path: in_plain_words(message) for path, message in refusal.fields.items()}
        sentences = []
        for path, message in problems.items():
            is_whole_call = path == "arguments" and path not in self.values
            where = "The call" if is_whole_call else PATH_SEPARATOR.join(self.form.locate(path)[1])
            sentences.append(f"{where}: {message}")
        return type(refusal)(" ".join(sentences), problems)


def _is_too_long(values: dict[str, Any]) -> bool:
    """Encodes only up to the limit, because a schema can give one large default to each of a thousand fields."""
    pieces = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, default=str).iterencode(values)
    return any(length > canonical.MAX_ARGUMENTS for length in accumulate(map(len, pieces)))


def _read_arguments(text: str) -> dict[str, Any]:
    if not isinstance(values := read_json(text), dict):
        raise Unreadable('Write one JSON object, such as {"name": "value"}.')
    return values
