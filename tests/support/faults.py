from django.db import transaction

from agents.engine import events


class Saboteur:
    """In place of `events.append`: raises `error` at one write, just before its commit or just after."""

    def __init__(self, at, committed, error):
        self.left, self.committed, self.error, self.append = at, committed, error, events.append

    def __call__(self, *arguments, **changes):
        written = self.append(*arguments, **changes)
        self.left -= 1
        if self.left == 0:
            transaction.on_commit(self.strike) if self.committed else self.strike()
        return written

    def strike(self):
        raise self.error
