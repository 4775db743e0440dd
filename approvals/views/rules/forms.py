"""The rule editor's forms, and what they suggest. They parse what was typed, and `RuleDraft` validates the result.

In a condition's value, double quotes keep text exactly as it is.
"""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any

from django import forms
from django.core.validators import RegexValidator

from approvals.accounts.models import Team, User
from approvals.core import canonical
from approvals.core.display.values import grouped, indented
from approvals.policy.catalogue import KnownTool
from approvals.policy.conditions import ORDERINGS, Condition
from approvals.policy.drafts import FOR_REVIEW_ONLY, MAX_STAGE, YEAR
from approvals.policy.labels import UNITS, VERBS, VERBS_OF_TIME, in_units
from approvals.policy.models import Effect, Rule
from approvals.policy.readings import as_number, as_time
from approvals.views import parsers
from approvals.views.parsers import Unreadable

TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TEXT_ITEM = re.compile(rf"\s*(?:{_QUOTED}\s*(?=[,;]|$)|[^,;]+)")
_NUMBER_ITEM = re.compile(rf"\s*(?:{_QUOTED}\s*(?=[,;]|$)|(?:[^,;]|(?<=\d),(?=(?:\d\d,)*\d{{3}}(?!\d)))+)")
_CODE = re.compile(r"0\d.*|.*[eE].*")


class Kind(StrEnum):
    TEXT = "Text"
    NUMBER = "A number"
    DATE = "A date"
    BOOLEAN = "True or false"
    UNKNOWN = "Any value"

    @classmethod
    def of(cls, schema: dict[str, Any]) -> "Kind":
        if schema.get("format") in ("date", "date-time"):
            return cls.DATE
        kinds = {"string": cls.TEXT, "integer": cls.NUMBER, "number": cls.NUMBER, "boolean": cls.BOOLEAN}
        return kinds.get(str(schema.get("type")), cls.UNKNOWN)


def read(text: str, op: str, kind: Kind, meant: str = "") -> Any:
    """`meant` is the reading that the person chose when asked."""
    if op == "in":
        items = (_TEXT_ITEM if kind == Kind.TEXT else _NUMBER_ITEM).findall(text)
        return [_read_item(item.strip(), kind) for item in items if item.strip()]
    if op in ORDERINGS and kind not in (Kind.NUMBER, Kind.DATE):
        kind = Kind.DATE if re.search(r"[A-Za-z]{3}|\d[-/]\d|\.\d\d?\.\d{4}", text) else Kind.NUMBER
    return _read_one(text.strip(), Kind.TEXT if op == "glob" else kind, meant)


def written(value: Any, op: str, kind: Kind) -> str:
    if isinstance(value, list):
        return ", ".join(written(item, op, kind) for item in value)
    if as_number(value) is not None and (kind == Kind.NUMBER or op in ORDERINGS):
        return grouped(value)
    return value if isinstance(value, str) and _needs_no_quotes(value, op, kind) else indented(value)


def _needs_no_quotes(text: str, op: str, kind: Kind) -> bool:
    try:
        return bool(text) and text.isprintable() and read(text, op, kind) in (text, [text])
    except Unreadable:
        return False


def _read_item(text: str, kind: Kind) -> Any:
    try:
        return _read_one(text, kind, "")
    except Unreadable as error:
        if not error.readings:
            raise Unreadable(f"{text}: {error}") from None
        plainly = (form.rstrip("0").rstrip(".") if "." in form else form for form in error.readings)
        raise Unreadable(f"{text} can be read in two ways. Write {' or '.join(plainly)}.") from None


def _read_one(text: str, kind: Kind, meant: str) -> Any:
    if re.fullmatch(_QUOTED, text):
        return _unquoted(text)
    if text == "null":
        return None
    match kind:
        case Kind.NUMBER:
            number = f"{parsers.number(text, meant):f}"
            return number if "." in number else int(number)
        case Kind.DATE:
            return text if as_time(text) else parsers.day(text, meant).isoformat()
        case Kind.BOOLEAN if text.lower() not in TRUTHS:
            raise Unreadable("Enter true or false.")
        case Kind.BOOLEAN:
            return TRUTHS[text.lower()]
        case Kind.UNKNOWN:
            return _read_untyped(text, meant)
    return text


def _read_untyped(text: str, meant: str) -> Any:
    """A number is kept as its digits, which equal the number and the text alike."""
    if text.lower() in ("true", "false"):
        return json.loads(text.lower())
    try:
        return text if _CODE.fullmatch(text) else f"{parsers.number(text, meant):f}"
    except Unreadable as error:
        if error.readings:
            raise
        return text


def _unquoted(text: str) -> Any:
    try:
        return canonical.loads(text)
    except canonical.Unreadable:
        raise Unreadable("Between quotes, write each backslash twice.") from None


NAMES = {"agent": "The agent that the run was given to", "requester": "Who started the run"}
MAX_PEOPLE = 200


def field_named(text: str) -> str:
    """A bare name is one of the call's arguments."""
    return text if text in NAMES or text.startswith(("args.", "context.")) else f"args.{text}"


def name_of(field: str) -> str:
    bare = field.removeprefix("args.")
    return bare if field_named(bare) == field else field


class Suggestions:
    def __init__(self, known: list[KnownTool], pattern: str) -> None:
        self.known = known
        self.matching = [tool for tool in known if fnmatchcase(tool.name, pattern)]

    def tools(self) -> dict[str, str]:
        return {tool.name: tool.description.partition("\n")[0] for tool in self.known} | {"*": "Any tool"}

    def fields(self) -> dict[str, str]:
        fields = dict.fromkeys(field for tool in self.matching for field in tool.fields)
        return {name_of(field): self.kind(field) for field in fields} | NAMES

    def groups(self) -> dict[str, str]:
        """The fields that a limit can name: those with one value."""
        in_lists = {name_of(field) for tool in self.matching for field in tool.lists}
        return {name: words for name, words in self.fields().items() if name not in in_lists}

    def sums(self) -> list[str]:
        return [name for name, kind in self.groups().items() if kind in (Kind.NUMBER, Kind.UNKNOWN)]

    def values(self, field: str) -> list[str]:
        if field == "agent":
            return sorted({tool.agent for tool in self.matching})
        if field == "requester":
            return list(User.objects.filter(is_active=True).values_list("username", flat=True)[:MAX_PEOPLE])
        if (kind := self.kind(field)) == Kind.BOOLEAN:
            return ["true", "false"]
        choices = (choice for schema in self._schemas(field) for choice in schema.get("enum", ()))
        return list(dict.fromkeys(written(choice, "eq", kind) for choice in choices))

    def kind(self, field: str) -> Kind:
        kinds = {Kind.TEXT} if field in NAMES else set(map(Kind.of, self._schemas(field)))
        return kinds.pop() if len(kinds) == 1 else Kind.UNKNOWN

    def _schemas(self, field: str) -> Iterator[dict[str, Any]]:
        return (tool.fields[field] for tool in self.matching if field in tool.fields)


EFFECTS = {Effect.BLOCK: "Block it", Effect.REVIEW: "Ask for approval", Effect.ALLOW: "Allow it without approval"}
DURATIONS = ("expires_in", "escalate_after")
ONE_LINE = RegexValidator(r"[\x01-\x1f]", "Write it without tabs or line breaks.", inverse_match=True)
NO_DURATION = "Enter a number such as 4 or 1.5, for between a second and a year."
STAGES = {1: "1: asked first"} | {stage: f"{stage}: after lower stages" for stage in range(2, MAX_STAGE + 1)}
UNIT_CHOICES = {unit: f"{unit}s" for unit in reversed(UNITS)}


def unit_field(of: str) -> forms.ChoiceField:
    return forms.ChoiceField(choices=UNIT_CHOICES, widget=forms.Select({"aria-label": f"Unit of {of}"}))


def _amount(label: str, help_text: str) -> forms.CharField:
    widget = forms.TextInput({"inputmode": "decimal"})
    return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)


class RuleForm(forms.Form):
    name = forms.CharField(
        max_length=200,
        help_text="Reviewers see it as the reason that they are asked.",
        validators=[ONE_LINE],
        error_messages={"required": "Give the rule a name."},
    )
    tool = forms.CharField(
        max_length=200,
        help_text="One tool, or a pattern such as refund_* in which * stands for anything.",
        widget=forms.TextInput({"list": "tools", "autocapitalize": "none", "spellcheck": "false"}),
        error_messages={"required": "Choose a tool, or enter * for any tool."},
    )
    effect = forms.ChoiceField(choices=EFFECTS)

    @staticmethod
    def showing(rule: Rule) -> dict[str, Any]:
        shown = {field: "" if value is None else value for field, value in rule.definition.items()}
        for field in DURATIONS:
            seconds = getattr(rule, field)
            shown[field], shown[f"{field}_unit"] = in_units(seconds) if seconds else ("", "hour")
        return shown | {"bar_starter": not rule.allow_starter, "bar_batch": not rule.batch, "passkey": rule.passkey}


class ReviewForm(forms.Form):
    team = forms.ChoiceField(label="Who approves", required=False)
    approvals = forms.IntegerField(label="Approvals needed", min_value=1, max_value=20)
    bar_starter = forms.BooleanField(label="Whoever started the run may not approve", required=False)
    bar_batch = forms.BooleanField(label="Each request must be opened: no batches", required=False)
    passkey = forms.BooleanField(label="An approval counts only with a passkey", required=False)
    escalate_to = forms.ChoiceField(label="Escalate to", required=False, help_text="That team may then decide too.")
    escalate_after = _amount("Escalate after", "Counted from when they are first asked.")
    escalate_after_unit = unit_field("escalation")
    expires_in = _amount("Expire after", "Then nothing runs. Left empty, it waits for ever.")
    expires_in_unit = unit_field("expiry")
    stage = forms.TypedChoiceField(
        choices=STAGES,
        coerce=int,
        help_text="For a team lead and then finance, write two rules: the lead's in stage 1, and finance's in stage 2.",
    )

    def __init__(self, data: dict[str, Any]) -> None:
        super().__init__(data)
        teams = {name: name for name in Team.objects.values_list("name", flat=True)}
        self.fields["team"].choices = {"": "Any reviewer"} | teams  # type: ignore[attr-defined]
        self.fields["team"].help_text = "" if teams else "To ask a team, first add one under People, then Teams."
        self.fields["escalate_to"].choices = {"": "Nobody"} | teams  # type: ignore[attr-defined]

    def clean(self) -> dict[str, Any]:
        for field in DURATIONS:
            if (text := self.cleaned_data.get(field)) and (unit := self.cleaned_data.get(f"{field}_unit")):
                if seconds := seconds_in(text, unit):
                    self.cleaned_data[field] = seconds
                else:
                    self.add_error(field, NO_DURATION)
        return self.cleaned_data

    @property
    def demand(self) -> dict[str, Any]:
        demand = {field: self.cleaned_data.get(field) or None for field in FOR_REVIEW_ONLY}
        return demand | {
            "allow_starter": not self.cleaned_data["bar_starter"],
            "batch": not self.cleaned_data["bar_batch"],
            "passkey": self.cleaned_data["passkey"],
        }


def seconds_in(text: str, unit: str) -> int | None:
    try:
        seconds: Decimal = parsers.number(text) * UNITS[unit]
    except parsers.Unreadable:
        return None
    return round(seconds) if 1 <= seconds <= YEAR else None


class ConditionForm(forms.Form):
    """One condition, with its row number as prefix. If the row is unchanged, it returns `stored` exactly."""

    field = forms.CharField(
        required=False,
        max_length=200,
        widget=forms.TextInput({"list": "fields", "autocapitalize": "none", "spellcheck": "false"}),
    )
    op = forms.ChoiceField(label="Comparison", choices=VERBS)
    value = forms.CharField(required=False)
    meant = forms.CharField(required=False)

    def __init__(self, data: dict[str, Any], number: int, suggestions: Suggestions, stored: Condition | None) -> None:
        super().__init__(data, prefix=str(number), auto_id="condition-%s")
        self.suggestions, self.stored = suggestions, stored
        self.path = field_named((self["field"].data or "").strip())
        self.readings: dict[str, str] = {}
        self.condition: dict[str, Any] | None = None
        self.fields["value"].widget.attrs["list"] = f"values-{number}"
        if suggestions.kind(self.path) == Kind.DATE:
            self.fields["op"].choices = VERBS | VERBS_OF_TIME  # type: ignore[attr-defined]

    @staticmethod
    def showing(condition: Condition, suggestions: Suggestions) -> dict[str, str]:
        text = written(condition.value, condition.op, suggestions.kind(condition.field))
        return {"field": name_of(condition.field), "op": condition.op, "value": text}

    def suggested_values(self) -> list[str]:
        return self.suggestions.values(self.path)

    def clean(self) -> dict[str, Any]:
        typed = {name: self.cleaned_data.get(name) for name in ("field", "op", "value")}
        if self.errors or not (typed["field"] or typed["value"]):
            return self.cleaned_data
        if self.stored and typed == self.showing(self.stored, self.suggestions):
            self.condition = vars(self.stored)
        elif not typed["field"]:
            self.add_error("field", "Choose what to compare, or remove this condition.")
        elif not typed["value"]:
            self.add_error("value", 'Enter a value. For empty text, enter "".')
        else:
            self._read(self.cleaned_data["op"], self.cleaned_data["value"], self.cleaned_data["meant"])
        return self.cleaned_data

    def _read(self, op: str, text: str, meant: str) -> None:
        kind = self.suggestions.kind(self.path)
        try:
            value = read(text, op, kind)
        except parsers.Unreadable as error:
            self.readings = error.readings
            if meant not in self.readings:
                self.add_error("value", str(error))
                return
            value = read(text, op, kind, meant)
        self.condition = {"field": self.path, "op": op, "value": value}
