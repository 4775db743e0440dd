"""Checks Python that a model wrote against the installed pxr. It reads the syntax tree, and runs none of it."""

import ast
import builtins
import difflib
import re
import symtable
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

import pxr
from pxr import Usd

from ..files import Refused

MOST_FAULTS = 10
MAKERS = ("Define", "Get", "Apply", "Open", "CreateNew", "CreateInMemory")
"""Called on a schema or on Usd.Stage, these give an object of that class."""
PRIM_GETTERS = ("GetPrimAtPath", "DefinePrim", "OverridePrim", "GetDefaultPrim")
"""These methods of a stage give a prim. Models often call a schema's method on that bare prim."""


def checked(source: str, *, is_ui: bool = False) -> str:
    """The source as a code block, under a comment that says what was checked. Raises Refused with its faults."""
    try:
        compile(source, "module.py", "exec", dont_inherit=True)
        tree = ast.parse(source)
        faults = [*_undefined(source, tree), *PxrNames(tree).faults()]
    except SyntaxError as error:
        raise Refused(f"Line {error.lineno}: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError):
        raise Refused("It cannot be read as Python: it has a null character, or is nested too deeply.") from None
    if faults:
        raise Refused(" ".join(f"Line {line}: {fault}" for line, fault in sorted(set(faults))[:MOST_FAULTS]))
    needed, how = ("omni.ui", "import omni.ui as ui") if is_ui else ("pxr", "from pxr import Usd, UsdGeom")
    if not any(f"{path}.".startswith(f"{needed}.") for _, _, path in _imports(tree)):
        raise Refused(f"The module does not import {needed}. Start it with a line such as: {how}")
    version = ".".join(map(str, Usd.GetVersion()[1:]))
    note = f"# Its syntax is valid, and the names that it takes from pxr exist in USD {version}. It was not run."
    note += "\n# The names from omni were not checked: that takes Omniverse Kit." if is_ui else ""
    fence = "`" * max([3, *(len(marks) + 1 for marks in re.findall("`+", source))])
    return f"{fence}python\n{note}\n{source.strip()}\n{fence}"


class PxrNames:
    """Follows names from their import through attributes, and through variables that are assigned once."""

    def __init__(self, tree: ast.Module) -> None:
        self._tree, self._faults = tree, list[tuple[int, str]]()
        self._values: dict[str, object] = {}
        self._foreign: set[str] = set()
        """What is imported from elsewhere, and the module's own classes. Nothing is known of their members."""

    def faults(self) -> list[tuple[int, str]]:
        nodes = list(ast.walk(self._tree))
        bound = Counter(node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        bound.update(node.arg for node in nodes if isinstance(node, ast.arg))
        for line, name, path in _imports(self._tree):
            self._import(line, name, path)
        self._values = {name: value for name, value in self._values.items() if not bound[name]}
        for node in nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call() as call) if bound[name] == 1:
                    self._values[name] = self._value(call)
                case ast.arg(arg=name, annotation=ast.expr() as annotation) if bound[name] == 1:
                    self._values[name] = self._value(annotation)
        own = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        own |= {node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)}
        self._foreign |= {node.name for node in nodes if isinstance(node, ast.ClassDef)}
        for node in nodes:
            if isinstance(node, ast.Attribute) and len(self._faults) < 10 * MOST_FAULTS:
                self._check(node, is_own=node.attr in own)
        return self._faults

    def _import(self, line: int, name: str, path: str) -> None:
        top, *parts = path.split(".")
        if top != "pxr":
            self._foreign.add(name)
        elif name == "*":
            self._faults.append((line, "Import each name from pxr by itself, so that it can be checked."))
        else:
            value: object = _library()
            for place, part in enumerate(parts):
                if not hasattr(value, part):
                    self._faults.append((line, _missing(".".join([top, *parts[:place]]), part, dir(value))))
                    return
                value = getattr(value, part)
            self._values[name] = _library() if name == "pxr" else value

    def _check(self, node: ast.Attribute, *, is_own: bool) -> None:
        """`is_own` if the module itself defines something of that name."""
        if (owner := self._value(node.value)) is not None:
            if isinstance(node.ctx, ast.Load) and not hasattr(owner, node.attr):
                name = getattr(owner, "__name__", "It").removeprefix("pxr.")
                self._faults.append((node.lineno, _missing(name, node.attr, dir(owner))))
        # Of any other object, only pxr's way of spelling tells that a method of pxr is meant.
        elif re.match("[A-Z][a-z]", node.attr) and not (is_own or node.attr in _members() or self._is_foreign(node)):
            self._faults.append((node.lineno, _missing("pxr", node.attr, _members())))

    def _value(self, node: ast.expr) -> object:
        """The module or class that an expression is, or is an object of. None if that is not known."""
        value: object = None
        match node:
            case ast.Name(id=name):
                value = self._values.get(name)
            case ast.Attribute(value=owner, attr=name) if not name.startswith("_"):
                value = getattr(self._value(owner), name, None)
            case ast.Call(func=ast.Attribute(value=ast.Attribute() | ast.Name() as owner, attr=name)) if name in MAKERS:
                made = self._value(owner)
                value = made if isinstance(made, type) and issubclass(made, (Usd.SchemaBase, Usd.Stage)) else None
            case ast.Call(func=ast.Attribute(value=ast.Name(id="stage"), attr=name)) if name in PRIM_GETTERS:
                value = Usd.Prim
            case ast.Call(func=function):
                value = self._value(function)
        is_of_pxr = isinstance(value, type) and value.__module__.startswith("pxr.")
        return value if is_of_pxr or isinstance(value, ModuleType) else None

    def _is_foreign(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return isinstance(node, ast.Name) and node.id in self._foreign


def _imports(tree: ast.Module) -> Iterator[tuple[int, str, str]]:
    """The line, the name that it binds, and the dotted path."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, each.asname or each.name.partition(".")[0], each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.lineno, each.asname or each.name, f"{node.module}.{each.name}") for each in node.names)


def _undefined(source: str, tree: ast.Module) -> Iterator[tuple[int, str]]:
    if any(name == "*" for _, name, _ in _imports(tree)):
        return
    scopes, used, defined = [symtable.symtable(source, "module.py", "exec")], set[str](), {*dir(builtins), "__file__"}
    for scope in scopes:
        scopes += scope.get_children()
        for symbol in filter(symtable.Symbol.is_global, scope.get_symbols()):
            (defined if symbol.is_assigned() or symbol.is_imported() else used).add(symbol.get_name())
    undefined = used - defined
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id in undefined:
            undefined.remove(node.id)
            yield node.lineno, f"{node.id} is not defined. Import it, or make it a parameter."


def _missing(owner: str, name: str, names: Iterable[str]) -> str:
    alike = [each for each in names if len(name) < 100 and each[0] == name[0]]  # or comparing would take long
    return f"{owner} has no {name}." + "".join(f" Is it {each}?" for each in difflib.get_close_matches(name, alike, 1))


@cache
def _library() -> ModuleType:
    for name in pxr.__all__:
        import_module(f"pxr.{name}")
    return import_module("pxr")


@cache
def _members() -> frozenset[str]:
    """Every name in pxr's modules and in their classes."""
    modules = [getattr(_library(), name) for name in pxr.__all__]
    classes = [value for module in modules for value in vars(module).values() if isinstance(value, type)]
    inner = [value for outer in classes for value in vars(outer).values() if isinstance(value, type)]
    return frozenset(name for owner in (*modules, *classes, *inner) for name in dir(owner))
