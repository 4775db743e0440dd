"""USD writes a layer in its own layout and drops comments. This keeps a person's file as they wrote it."""

from difflib import SequenceMatcher

from pxr import Sdf, Tf


def rewritten(written: str, before: str, after: str) -> str:
    """The new text of a file. `before` and `after` are USD's own texts of it, around a change."""
    if written == before:
        return after
    ending = "\r\n" if "\r\n" in written else "\n"
    attempts = _patched(written.split(ending), before.split("\n"), after.split("\n")), after.split("\n")
    # The patch is a guess, so USD must read it back as exactly the changed layer.
    return next((text for text in map(ending.join, attempts) if _reads_as(text, after)), after)


def _patched(written: list[str], before: list[str], after: list[str]) -> list[str]:
    places, lines = _places(before, written), list(written)
    for tag, start, end, new_start, new_end in reversed(SequenceMatcher(None, before, after).get_opcodes()):
        if tag == "equal":
            continue
        above = next((places[line] + 1 for line in range(start - 1, -1, -1) if line in places), 0)
        below = next((places[line] for line in range(end, len(before)) if line in places), len(written))
        comments = [line for line in lines[above:below] if line.lstrip().startswith("#")]
        lines[above : below if end > start else above] = (comments if end > start else []) + after[new_start:new_end]
    return lines


def _places(lines: list[str], written: list[str]) -> dict[int, int]:
    """Where each of USD's lines is in the file, whatever its spacing."""
    ours, theirs = (["".join(line.split()) for line in text] for text in (lines, written))
    blocks = SequenceMatcher(None, ours, theirs).get_matching_blocks()
    return {block.a + step: block.b + step for block in blocks for step in range(block.size)}


def _reads_as(text: str, expected: str) -> bool:
    layer = Sdf.Layer.CreateAnonymous(".usda")
    try:
        return bool(layer.ImportFromString(text) and layer.ExportToString() == expected)
    except Tf.ErrorException:
        return False
