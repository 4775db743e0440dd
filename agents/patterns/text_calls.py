"""Recognises a tool call that a model wrote as text, as happens when its server has no parser for the format.

Such a call is never run: it may be a quotation of something that a tool returned. Where a reply could be either a call
or a remark about one, it counts as a call, because a needless correction costs one turn and a missed call is work
reported as done that never was.

A reply may have millions of characters, so it is read once from left to right, and no pattern here backtracks.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from approvals.core.budget import Budget, Spent

Callables = Mapping[str, Collection[str]]
"""Whatever a model might try to call, with the names of its parameters."""

PARSER_ADVICE = (
    "Turn on the server's tool parser for this model (vLLM: --enable-auto-tool-choice --tool-call-parser; "
    "llama.cpp: --jinja), or choose a model that can call tools."
)

NAME_KEYS = ("name", "tool", "tool_name", "function", "function_name", "action", "recipient_name")
ARGUMENT_KEYS = ("arguments", "args", "parameters", "params", "input", "tool_input", "tool_args", "action_input")
WRAPPER_KEYS = ("tool_calls", "tool_call", "tool_uses", "tool_use", "function_call", "functionCall", "function")
INCIDENTAL_KEYS = {"id", "call_id", "tool_call_id", "type", "index", "thought", "reason", "reasoning"}

_OPENER = r"""
    <(?:\w{1,20}:)?(?:tool_?calls?|function_?calls?|tool_use|tool_code|start_function_call)>  # Hermes, Qwen, GLM
  | <[|\uff5c][\w\u2581\uff5c]{0,20}?(?:tool.call|function.call|python_|action)[\w\u2581]{0,20}+[|\uff5c]?>  # Llama...
  | \[TOOL_(?:CALLS|REQUEST)\]  # Mistral, LM Studio
"""
_MARKUP = rf"""
    (?:{_OPENER})(?:\w++\n?</|import\ |\s*+(?:[{{\[]|<(?!/)|```|[\w.:-]++(?:[(\[{{]|\s*+(?:\{{|<(?!/)))))
  | ^(?:{_OPENER})\s*+\Z
  | <function=[\w.-]++>?\s*+[{{<(] | <(?:\w{{1,20}}:)?(?:function|invoke|tool_call)\ name=["']  # Llama, Qwen's XML
  | <\|channel\|>\w++\ to= | to=functions\.[\w-]++\s*+(?:json|code|[{{<])  # Harmony
  | ^Action:\ *+[\w.-]++\s++Action\ Input:  # ReAct
"""
_PREFIX = r"(?:print\()?(?:(?:functions|default_api|tools)\.)?"
_FLAGS = re.VERBOSE | re.MULTILINE | re.IGNORECASE
MARKUP = re.compile(_MARKUP, _FLAGS)
SIGN = re.compile(
    rf"""
    (?P<markup>{_MARKUP})
  | (?P<fence>```++(?:(?P<language>\w++)(?=\s))?)
  | (?P<quoted>`[^`\n]++`)
  | (?P<object>\{{\s*+(?=["']))
  | (?P<listed>\[\s*+{_PREFIX}(?P<listed_name>\w++)\(\s*+(?:\w++\ *+=|[)"'{{]))
  | (?P<line>^[ \t]*+{_PREFIX}(?P<line_name>\w++)\((?=\s*+(?:\w++\ *+=|[)"'{{\d]))
        (?=(?:"[^"\n]*+"|[^()"\n]|\([^()\n]*+\))*+(?:\)[ ).;\r]*+)?$))
  | (?P<element><(?P<element_name>\w++)(?=(?:\ |>\s*+<)(?P<first>\w++)))
    """,
    _FLAGS,
)
BRACE_OR_STRING = re.compile(r'[{}]|"(?:[^"\\]|\\.)*+"?', re.DOTALL)
BROKEN_CALL = re.compile(
    rf"""["'](?:{"|".join(NAME_KEYS)})["']\s*+:\s*+["'](?:functions\.)?([\w-]++)["']\s*+,
    \s*+["'](?:{"|".join(ARGUMENT_KEYS)})["']""",
    re.VERBOSE,
)
THOUGHTS_END = re.compile(r"</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>")
SENTENCE_END = re.compile(r"(?<!e\.g)[.!?](?:\s|$)")
INTENT = re.compile(
    r"\b(?:(?:I|we)(?: will|.ll| shall| must| should| need to| am going to|.m going to)"
    r"|let me(?! know)|let.s|calling)\b",
    re.IGNORECASE,
)
ILLUSTRATION = re.compile(
    r"""\b(?:for\ (?:example|instance)|an\ example|example\ (?:call|of)|e\.g|looks?\ like|would\ look|syntax\ is)\b
    | (?:^\W*+example|\b(?:such\ as|would\ be|written\ as|was|were|I\ called|I\ ran))[:*\ ]*+$""",
    re.VERBOSE | re.IGNORECASE,
)
LEAD = 200
"""How far back the words that introduce a call are looked for."""
MAX_SIGNS = 25_000
"""A reply with more quotations, objects and the like is not read to its end, so it could hold a call."""


def without_thoughts(text: str) -> str:
    """What follows a model's reasoning, where the server has left that in the reply."""
    return THOUGHTS_END.split(text)[-1].strip()


def holds_call(reply: str, callables: Callables) -> bool:
    """Whether a reply is an attempt at a call, and not an answer that mentions or explains one."""
    try:
        return _holds_call(reply, callables, Budget(MAX_SIGNS))
    except Spent:
        return True


def _holds_call(reply: str, callables: Callables, budget: Budget) -> bool:
    text = without_thoughts(reply) or reply.strip()  # some models make the call inside their reasoning
    position, fence = 0, None
    while sign := SIGN.search(text, position):
        budget.spend()
        start, position = sign.span()
        in_sentence = False
        match sign.lastgroup:
            case "markup":
                found = True
            case "fence":
                fence = None if fence else sign
                found = (sign["language"] or "").startswith(("tool_", "function_call"))
            case "quoted":
                found = not fence and _holds_call(sign[0][1:-1], callables, budget)
                in_sentence = bool(_line_before(text, start) or _line_after(text, position))
            case "object":
                position = _end_of_object(text, start)
                opens_reply = not (fence.start() if fence else start)
                found = _is_call_object(text[start:position], _word_before(text, start), callables, opens_reply)
                in_sentence = bool(_line_before(text, start).strip("[") and _line_after(text, position).strip("],."))
            case "listed":
                found = sign["listed_name"] in callables or (bool(callables) and not start and text.endswith(")]"))
            case "line":
                # Further down a block of code, it is a line of a program that the model was asked to write.
                in_program = fence and (start - fence.end() > LEAD or text[fence.end() : start].strip())
                found = sign["line_name"] in callables and not in_program
            case _:
                found = sign["first"] in callables.get(sign["element_name"], ())
        if found:
            lead = _sentence_before(text, fence.start() if fence else start)
            if INTENT.search(lead) or not (in_sentence or ILLUSTRATION.search(lead)):
                return True
    return False


def objects_in(text: str) -> Iterator[str]:
    """The text of each outermost JSON object. It may not be valid."""
    position = 0
    while (start := text.find("{", position)) >= 0:
        position = _end_of_object(text, start)
        yield text[start:position]


def _is_call_object(source: str, label: str, callables: Callables, opens_reply: bool) -> bool:
    try:
        value = json.loads(source, strict=False)
        if value.keys() <= set(callables.get(label, ())):  # Mistral's, once the server has dropped its special tokens
            return True
        if opens_reply and value.keys() == {"name"}:
            return not callables.get(str(value["name"]), True)  # of a tool that takes no arguments
        return _is_call(value, callables)
    except (ValueError, RecursionError):  # cut off, or in Python's quotes
        return bool(MARKUP.search(source)) or any(name in callables for name in BROKEN_CALL.findall(source))


def _is_call(value: Any, callables: Callables) -> bool:
    if isinstance(value, list):
        return any(_is_call(item, callables) for item in value)
    if not isinstance(value, dict):
        return False
    if any(_is_call(value.get(key), callables) for key in WRAPPER_KEYS):
        return True
    if value.keys() == {"agent_name", "task"}:
        return "transfer_to_agent" in callables
    if not (key := next((key for key in NAME_KEYS if isinstance(value.get(key), str)), None)):
        return False
    # Any other key, such as a result or a description, makes it a report or a definition.
    name, rest = value[key].removeprefix("functions."), value.keys() - INCIDENTAL_KEYS - {key}
    if name not in callables:
        return bool(callables) and rest == {"arguments"} and isinstance(value["arguments"], dict)
    return bool(rest) and rest <= {*ARGUMENT_KEYS, *callables[name]}


def _end_of_object(text: str, start: int) -> int:
    depth = 0
    for token in BRACE_OR_STRING.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if not depth:
            return token.end()
    return len(text)


def _sentence_before(text: str, position: int) -> str:
    """The unfinished sentence before `position`, which introduces what follows. Empty if the last one has ended."""
    return SENTENCE_END.split(text[max(position - LEAD, 0) : position].rstrip().rpartition("\n")[2])[-1]


def _word_before(text: str, position: int) -> str:
    before = text[max(position - LEAD, 0) : position].rstrip().removesuffix("```json").removesuffix("[ARGS]")
    return _sentence_before(before, len(before)).strip().removeprefix("functions.")


def _line_before(text: str, position: int) -> str:
    return text[max(position - LEAD, 0) : position].rpartition("\n")[2].strip()


def _line_after(text: str, position: int) -> str:
    return text[position : position + LEAD].partition("\n")[0].strip()
