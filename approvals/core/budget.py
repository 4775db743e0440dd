"""A limit on the work that one input may cause. Needs no Django.

It counts steps and not seconds, so the same input ends the same way on a busy machine as on an idle one.
"""


class Spent(Exception):
    """The work would exceed its budget. The code that set the budget catches this, and does something cheaper."""


class Budget:
    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        """Call it before the work. Refused steps are not deducted, so smaller work may still be done."""
        if steps > self._left:
            raise Spent
        self._left -= steps
