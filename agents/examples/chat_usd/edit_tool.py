"""Turns a function that edits a stage into a tool that previews the change, and saves it once approved."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from agents import Image, ToolCall, tool

from . import files, usd
from .files import Refused

if TYPE_CHECKING:
    from .usd.dry_run import DryRun

Edit = Callable[..., Any]

_previewed: ContextVar[tuple[str, str]] = ContextVar("previewed", default=("", ""))
"""A call's key, and the identity of its change. Sayso compares the preview with the approved one just before it
runs the tool, but the stage is unlocked in between."""


def edit_tool(summary: str) -> Callable[[Edit], Any]:
    def decorate(edit: Edit) -> Any:
        def guard(**arguments: Any) -> str | None:
            try:
                _dry_run(edit, lambda change, call: change.report, **arguments)
            except Refused as reason:
                return str(reason)
            return None

        def preview(**arguments: Any) -> str:
            return _dry_run(edit, _diff, **arguments)

        def details(call: ToolCall, **arguments: Any) -> Image | list[Image | str]:
            change = functools.partial(edit, **arguments)
            picture, notes = usd.stages.use(lambda stage: usd.picture.of_change(stage, change))
            return [picture, "\n".join(notes)] if notes else picture

        def save(call: ToolCall, **arguments: Any) -> str:
            return _dry_run(edit, _save, call, **arguments)

        return tool(_with_parameters_of(edit, save), summary=summary, guard=guard, preview=preview, details=details)

    return decorate


def _dry_run(edit: Edit, then: Callable[["DryRun", ToolCall], str], call: ToolCall, **arguments: Any) -> str:
    change = functools.partial(edit, **arguments)
    return usd.stages.use(lambda stage: then(usd.dry_run.DryRun(stage, change), call))


def _diff(change: "DryRun", call: ToolCall) -> str:
    """The diff as it was first shown, while the change is the same. New line numbers must not void an approval."""
    _previewed.set((call.key, change.identity))
    return files.remembered(f"{call.key} {change.identity}", change.diff)


def _save(change: "DryRun", call: ToolCall) -> str:
    key, identity = _previewed.get()
    if key == call.key and identity != change.identity:  # a call that a rule allows has no preview
        raise Refused(usd.dry_run.CHANGED)
    change.save()
    return change.report


def _with_parameters_of(edit: Edit, save: Edit) -> Edit:
    """The edit's name, docstring and parameters, with the call in place of the stage."""
    signature = inspect.signature(edit)
    stage, *others = signature.parameters.values()
    parameters = [stage.replace(name="call", annotation=ToolCall), *others]
    functools.update_wrapper(save, edit)
    save.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters} | {"return": str}
    save.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return save
