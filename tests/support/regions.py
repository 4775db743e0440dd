"""A parallel supervisor, and a model that answers each member from its own script, however the members interleave."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

from django.db import connections

from agents import Agent, Model, Supervisor
from agents.llm.scripted import ScriptedModel, call
from agents.patterns.steering import YIELD
from tests.support.ledger import budget, lookup, note


def to(*names):
    """One turn's transfers."""
    return [call("transfer_to_agent", agent_name=name, task=f"Work in the {name}") for name in names]


class Scripts(Model):
    """It goes by the prompt alone, so a request that is sent again gets the same reply. A script ends in an answer."""

    name = "scripts"

    def __init__(self, **scripts):
        self.scripts, self.prompts = scripts, []

    def complete(self, prompt, on_text):
        self.prompts.append(replace(prompt, messages=list(prompt.messages)))
        agent = prompt.path[-1]
        turn = sum(message["role"] == "assistant" and message["content"] != YIELD for message in prompt.messages)
        lines = [*self.scripts.get(agent, ()), f"{agent} is done"]
        return ScriptedModel(lines[turn]).complete(prompt, on_text)

    def asked(self, agent):
        return [prompt for prompt in self.prompts if prompt.path[-1] == agent]


def regions(*tools, options=None, **scripts):
    """Each keyword is a member with its script. Unless `regions=` is a script too, one turn asks them all."""
    names = [name for name in scripts if name != "regions"]
    members = [Agent(name, tools=[lookup, note, budget, *tools]) for name in names]
    model = Scripts(**{"regions": [to(*names)], **scripts})
    return Supervisor("regions", agents=members, model=model, **{"parallel": True, **(options or {})})


def waiting_in(run, member):
    return next((request for request in run.pending if request.path[-1] == member), None)


class Gate:
    """Holds a tool or a model up until the test opens it."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def wait(self):
        self.reached.set()
        assert self.opened.wait(30)

    @contextmanager
    def holding(self, run):
        """A worker has the run, and is held up here until the block ends."""
        with ThreadPoolExecutor(1) as slot:
            advancing = slot.submit(lambda: (run.advance(), connections.close_all()))
            try:
                assert self.reached.wait(30)
                yield
            finally:
                self.opened.set()
            advancing.result()
