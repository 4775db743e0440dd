"""The picture of a scene change"""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

from agents import ToolCall
from benchmarks.figures import Row, Target, summary
from benchmarks.lab import Lab


def measure(lab: Lab) -> Iterator[Row]:
    count, repeats = lab.size(1000, quick=20), lab.size(7, quick=1)
    shapes = [
        {
            "op": "create",
            "prim_path": f"/World/Shape_{number}",
            "prim_type": ("Cube", "Sphere", "Cylinder", "Cone")[number % 4],
            "size": 0.25,
            "position": (number % 32 * 0.3 - 4.6, 0, number // 32 * 0.3 - 4.6),
            "colour": ("red", "white", "blue")[number % 3],
        }
        for number in range(count)
    ]
    with patch.dict(os.environ, SAYSO_DATA_DIR=str(lab.folder / "picture"), SAYSO_USD_STAGE=""):
        from agents.examples.chat_usd.tools import change_scene

        call = ToolCall("key", "run")
        rehearse, draw = (partial(change_scene.hooks[hook], call=call) for hook in ("guard", "details"))
        rehearsal = _seconds(partial(rehearse, operations=shapes), repeats)
        both = _seconds(partial(draw, operations=shapes), repeats)
        change_scene(call, operations=shapes)
        move = [{"op": "transform", "prim_path": "/World", "position": (0, 1, 0)}]
        moved = summary({"Sayso": _seconds(partial(draw, operations=move), repeats)})
    yield Row(f"The picture of {count:,} prims that all move, s", moved, [Target(moved["Sayso"].median, 1, "s")])
    yield Row(f"One rehearsal of {count:,} `create` operations, s", summary({"Sayso": rehearsal}))
    yield Row("that rehearsal and its picture, s", summary({"Sayso": both}))


def _seconds(work: Callable[[], object], repeats: int) -> list[float]:
    """Of the process's CPU time. The first pass loads libraries, and is not counted."""
    spent = []
    for _ in range(repeats + 1):
        began = time.process_time()
        work()
        spent.append(time.process_time() - began)
    return spent[1:]
