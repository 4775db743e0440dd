"""Evaluates a checked plan's syntax tree. Its only side effects go through `make`.

Without `make`, and from the moment that a plan stops, the interpreter only looks ahead: it lists each call in place of
making it, and takes the result as unknown. That finds a plan's cost before it starts, and the calls that a stop cut
off. Looking ahead, it tries both sides of a branch on an unknown value, and one pass of a loop over one.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from agents.patterns.program import values
from agents.patterns.program.built_ins import BUILT_INS, READ_ITEMS, items_of
from agents.patterns.program.checker import format_of
from agents.patterns.program.errors import OverLimit, PlanStopped
from agents.patterns.program.functions import Function
from agents.patterns.program.limits import Budget
from agents.patterns.program.plan import Plan
from agents.patterns.program.values import Unknown

UNKNOWN = Unknown("It needs the result of a call that did not run.")
EXPENSIVE_STEPS = 100
"""The steps for a power with a fraction or a large exponent, and for an error met while looking ahead."""

Jump = ast.Return | ast.Break | ast.Continue
Statement = ast.stmt | ast.expr
"""A simple statement, or the expression at the head of an `if` or a `for`."""


@dataclass(frozen=True)
class Pass:
    """One time round a loop. Its `number` counts from 1, and is 0 if the loop's items are not known."""

    number: int
    of: int
    variables: Mapping[str, object]


@dataclass(frozen=True)
class Call:
    function: Function
    arguments: Mapping[str, object]
    node: ast.Call
    statement: Statement
    passes: tuple[Pass, ...]
    """The current pass of each loop around the call, outermost first."""
    is_conditional: bool
    """Whether the plan might have passed it by, depending on a result that is not known."""

    @property
    def place(self) -> tuple[object, ...]:
        """The same each time that one plan is interpreted, and different for each of its calls."""
        return self.node, *(each.number for each in self.passes)

    @property
    def known(self) -> dict[str, object]:
        return {name: value for name, value in self.arguments.items() if not isinstance(value, Unknown)}


@dataclass(frozen=True)
class Stop:
    reason: str
    line: int
    variables: Mapping[str, object]


class Interpreter:
    def __init__(
        self,
        plan: Plan,
        functions: Mapping[str, Function],
        variables: Mapping[str, object],
        make: Callable[[Call], object] | None = None,
    ) -> None:
        self._plan, self._functions, self._make = plan, functions, make
        self._variables = dict(variables)
        self._inner: dict[str, object] = {}
        """The variables of the comprehensions that are running."""
        self._budget = Budget()
        self._statement: Statement = plan.statements[0]
        self._passes: list[Pass] = []
        self._exploring = 0
        """How many branches and loops on an unknown value are being explored."""
        self._possible_jumps = 0
        """The times that a `return`, `break` or `continue` in one of those may have skipped what is running now."""
        self._has_assigned = False
        self.answer: object = None
        """What the plan returns. Without a `return`, its last assignment; without one of those, its last value."""
        self.stop: Stop | None = None
        self.unmade: list[Call] = []
        self.overrun: Stop | None = None
        """The limit that ended even the look ahead, so that `unmade` is not complete."""

    def run(self) -> "Interpreter":
        try:
            self._block(self._plan.statements)
        except OverLimit as limit:
            self._halt(str(limit))
            self.overrun = Stop(str(limit), self._statement.lineno, {})
        return self

    def _halt(self, reason: str) -> None:
        if self._make:
            self._make, self.stop = None, Stop(reason, self._statement.lineno, dict(self._variables))

    def _apply(self, operation: Callable[..., Any], /, *operands: Any, **named: Any) -> Any:
        """The one place where an error stops the plan. What depends on an error or an unknown value is unknown."""
        if any(isinstance(each, Unknown) for each in (*operands, *named.values())):
            return UNKNOWN
        try:
            return operation(*operands, **named)
        except OverLimit:
            raise
        except PlanStopped as error:
            self._halt(str(error))
            self._step(EXPENSIVE_STEPS)
            return UNKNOWN

    def _step(self, count: int = 1) -> None:
        if self._passes:  # outside a loop, the length of the plan is the bound
            self._budget.take_steps(count)

    # Statements

    def _block(self, statements: Sequence[ast.stmt]) -> Jump | None:
        for statement in statements:
            if jump := self._execute(statement):
                return jump
        return None

    def _execute(self, statement: ast.stmt) -> Jump | None:
        self._statement = statement
        self._step()
        match statement:
            case ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value):
                self._assign(target, self._evaluate(value))
            case ast.AugAssign(target=target, op=op, value=value):
                self._assign(target, self._combine(target, op, value))
            case ast.Expr(value=value):
                result = self._evaluate(value)
                self.answer = self.answer if self._has_assigned else result
            case ast.Return(value=value):
                self.answer = self._known(value) if value else None
                return statement
            case ast.Break() | ast.Continue():
                return statement
            case ast.If() | ast.For():
                jump = self._if(statement) if isinstance(statement, ast.If) else self._for(statement)
                if not isinstance(jump, ast.Return):
                    self.answer = None  # one pass's value would read as the outcome of them all
                return jump
        return None

    def _assign(self, target: ast.expr, value: object) -> None:
        self._variables |= self._unpack(target, value)
        self.answer, self._has_assigned = value, True

    def _unpack(self, target: ast.expr, value: object) -> dict[str, object]:
        self._step()
        if isinstance(target, ast.Name):
            return {target.id: value}
        assert isinstance(target, ast.Tuple | ast.List)
        parts = self._apply(values.unpacked, self._require_known(value), len(target.elts))
        found: dict[str, object] = {}
        for place, inner in enumerate(target.elts):
            found |= self._unpack(inner, parts if isinstance(parts, Unknown) else parts[place])
        return found

    def _if(self, statement: ast.If) -> Jump | None:
        self._statement = statement.test
        test = self._known(statement.test)
        if not isinstance(test, Unknown):
            return self._block(statement.body if test else statement.orelse)
        names = self._plan.assigned_in(statement)
        before = {name: self._variables.get(name, UNKNOWN) for name in names}

        def side(statements: Sequence[ast.stmt]) -> Jump | None:
            self._variables |= before
            return self._block(statements)

        first, second = self._explore(partial(side, statement.body), partial(side, statement.orelse))
        self._mark_unknown(statement)
        if first and type(first) is type(second):
            return first
        self._possible_jumps += bool(first or second)
        return None

    def _for(self, loop: ast.For) -> Jump | None:
        self._statement = loop.iter
        items, jumps_before = self._items(loop.iter), self._possible_jumps
        jumps = self._plan.jumps_in(loop)
        if isinstance(items, Unknown):
            self._mark_unknown(loop)
            self._passes.append(Pass(0, 0, {}))
            self._explore(partial(self._block, loop.body))
            self._passes.pop()
            self._mark_unknown(loop)
            self._possible_jumps = jumps_before + (ast.Return in jumps)
            return None
        if not jumps:  # better to stop before the first pass than after the hundredth
            self._step(len(loop.body))
            sure = sum(self._is_tool_call(getattr(statement, "value", None)) for statement in loop.body)
            self._budget.expect_calls(sure * len(items))
        for number, item in enumerate(items, 1):
            self._statement = loop.iter
            self._variables |= self._enter(loop.target, item, number, len(items))
            jump = self._block(loop.body)
            self._passes.pop()
            if self._possible_jumps > jumps_before:  # the pass, or the loop, may have ended earlier
                self._mark_unknown(loop)
            elif isinstance(jump, ast.Return):
                return jump
            if isinstance(jump, ast.Break):
                break
        if ast.Return not in jumps:
            self._possible_jumps = jumps_before
        return None

    def _items(self, node: ast.expr) -> list[object] | Unknown:
        items: list[object] | Unknown = self._apply(items_of, self._budget, self._known(node))
        return items

    def _enter(self, target: ast.expr, item: object, number: int, of: int) -> dict[str, object]:
        """Begin a pass, and give its variables."""
        variables: dict[str, object] = {}
        self._passes.append(Pass(number, of, variables))
        variables |= self._unpack(target, item)
        return variables

    def _explore(self, *ways: Callable[[], Any]) -> list[Jump | None]:
        """Explores each path that the plan might take. It takes only one, so the one with the most calls counts."""
        assert not self._make
        before, counts, ends = self._budget.calls, [], []
        self._exploring += 1
        for way in ways:
            self._budget.calls = before
            ends.append(end if isinstance(end := way(), Jump) else None)
            counts.append(before if isinstance(end, ast.Return) else self._budget.calls)
        self._exploring -= 1
        self._budget.calls = max(counts)
        return ends

    def _mark_unknown(self, statement: ast.If | ast.For) -> None:
        names = self._plan.assigned_in(statement)
        self._budget.take_steps(len(names))
        self._variables |= dict.fromkeys(names, UNKNOWN)

    # Expressions

    def _require_known(self, value: object) -> Any:
        if isinstance(value, Unknown):
            self._halt(value.reason)
        return value

    def _known(self, node: ast.expr) -> Any:
        return self._require_known(self._evaluate(node))

    def _counted(self, node: ast.expr) -> Any:
        """A value that is about to be copied into another."""
        value = self._known(node)
        self._budget.spend(value)
        return value

    def _fully_known(self, node: ast.expr) -> Any:
        """A value that is about to be read through, which is unknown if any part of it is."""
        value = self._known(node)
        return value if self._budget.spend(value) else UNKNOWN

    def _evaluate(self, node: ast.expr) -> object:
        self._step()
        match node:
            case ast.Constant():
                return self._plan.value_of(node)
            case ast.Name(id=name):
                scope = self._inner if name in self._inner else self._variables
                if name not in scope:
                    self._halt(f"`{name}` has no value, because no line that assigns it has run.")
                return scope.get(name, UNKNOWN)
            case ast.BinOp(left=left, op=op, right=right):
                return self._combine(left, op, right)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self._counted(item) for item in items]
            case ast.Dict(keys=keys, values=items):
                pairs = [(self._key(key), self._counted(item)) for key, item in zip(keys, items, strict=True) if key]
                return UNKNOWN if any(isinstance(key, Unknown) for key, _ in pairs) else dict(pairs)
            case ast.JoinedStr(values=parts):
                return self._apply(lambda *texts: "".join(texts), *map(self._counted, parts))
            case ast.FormattedValue(value=inner, conversion=conversion):
                value = self._fully_known(inner)
                value = self._apply(values.quoted, value) if conversion in (ord("r"), ord("a")) else value
                return self._apply(values.formatted, value, format_of(node) or "")
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._apply(lambda value: not value, self._known(operand))
            case ast.UnaryOp(op=sign, operand=operand):
                return self._apply(
                    values.calculate, 0, "-" if isinstance(sign, ast.USub) else "+", self._known(operand)
                )
            case ast.Attribute(value=owner, attr=name):
                return self._apply(values.part_of, self._known(owner), name)
            case ast.Subscript(value=owner, slice=index):
                return self._apply(values.part_of, self._known(owner), self._counted(index))
            case ast.Compare():
                return self._compare(node)
            case ast.BoolOp(op=op, values=parts):
                return self._short_circuit(parts, ends_at=isinstance(op, ast.Or))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                if not isinstance(choice := self._known(test), Unknown):
                    return self._evaluate(body if choice else orelse)
                self._explore(partial(self._evaluate, body), partial(self._evaluate, orelse))
                return UNKNOWN
            case ast.ListComp(elt=element, generators=loops) | ast.GeneratorExp(elt=element, generators=loops):
                outer, self._inner = self._inner, dict(self._inner)
                found: list[object] = []
                is_complete = self._collect(element, loops, found)
                self._inner = outer
                return found if is_complete else UNKNOWN
            case ast.Call(func=ast.Name(id=name)) if name in self._functions:
                return self._call(self._functions[name], node)
            case ast.Call(func=ast.Name(id=name), args=given, keywords=keywords):
                read = self._fully_known if name in READ_ITEMS else self._known
                operands, named = [read(each) for each in given], {str(each.arg): read(each.value) for each in keywords}
                return self._apply(BUILT_INS[name], self._budget, *operands, **named)
        raise AssertionError(f"The check let {type(node).__name__} through.")

    def _key(self, node: ast.expr) -> Any:
        return self._apply(values.as_key, self._counted(node))

    def _combine(self, left: ast.expr, op: ast.operator, right: ast.expr) -> object:
        first, second = self._counted(left), self._counted(right)
        if isinstance(op, ast.Pow) and not (isinstance(second, int) and abs(second) <= 1000):
            self._step(EXPENSIVE_STEPS)
            if not self._make:  # outside a loop no step is counted, so the cost is paid only once
                return UNKNOWN
        return self._apply(values.combine, first, values.SYMBOLS[type(op)], second)

    def _compare(self, node: ast.Compare) -> object:
        read = self._known if isinstance(node.ops[0], ast.Is | ast.IsNot) else self._fully_known
        left = read(node.left)
        for place, (op, operand) in enumerate(zip(node.ops, node.comparators, strict=True), 1):
            right = self._known(operand)
            is_key_lookup = isinstance(op, ast.In | ast.NotIn) and isinstance(right, dict) and place == len(node.ops)
            right = right if is_key_lookup or self._budget.spend(right) else UNKNOWN
            holds = self._apply(values.compare, left, values.COMPARISONS[type(op)], right)
            if isinstance(holds, Unknown):
                return self._explore_optional(node.comparators[place:])
            if not holds:
                return False
            left = right
        return True

    def _short_circuit(self, parts: Sequence[ast.expr], *, ends_at: bool) -> object:
        for place, part in enumerate(parts, 1):
            value = self._known(part)
            if isinstance(value, Unknown):
                return self._explore_optional(parts[place:])
            if bool(value) == ends_at:
                break
        return value

    def _explore_optional(self, nodes: Sequence[ast.expr]) -> Unknown:
        self._explore(lambda: [self._evaluate(node) for node in nodes])
        return UNKNOWN

    def _collect(self, element: ast.expr, loops: Sequence[ast.comprehension], found: list[object]) -> bool:
        """Add a comprehension's items to `found`. Returns whether it is known which there are."""
        if not loops:
            found.append(self._counted(element))
            return True
        loop, rest = loops[0], partial(self._collect, element, loops[1:], found)
        items = self._items(loop.iter)
        if isinstance(items, Unknown):
            self._inner |= self._enter(loop.target, UNKNOWN, 0, 0)
            self._explore(lambda: (self._explore_optional(loop.ifs), rest()))
            self._passes.pop()
            return False
        if len(loops) == 1 and not loop.ifs and self._is_tool_call(element):
            self._budget.expect_calls(len(items))
        is_complete = True
        for number, item in enumerate(items, 1):
            self._inner |= self._enter(loop.target, item, number, len(items))
            is_wanted = self._short_circuit(loop.ifs, ends_at=False) if loop.ifs else True
            if isinstance(is_wanted, Unknown):
                self._explore(rest)
                is_complete = False
            elif is_wanted:
                is_complete &= rest()
            self._passes.pop()
        return is_complete

    def _is_tool_call(self, node: object) -> bool:
        return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in self._functions

    def _call(self, function: Function, node: ast.Call) -> object:
        arguments = {parameter: self._fully_known(each) for parameter, each in function.bind(node).items()}
        self._budget.expect_calls(1)
        self._budget.calls += 1
        is_conditional = bool(self._exploring or self._possible_jumps)
        call = Call(function, arguments, node, self._statement, tuple(self._passes), is_conditional)
        if self._make:
            return self._apply(self._make, call)
        self.unmade.append(call)
        return UNKNOWN
