"""Runs on the real engine, which the test advances in its own thread."""

import json
from datetime import timedelta

import pytest
from django.db.models.functions import Now

from agents import actions, registry
from agents.engine import answers, runner, store, sweeper
from agents.engine.calls import calls_in
from agents.examples import reset
from agents.examples.demo import DemoModel
from agents.llm.scripted import ScriptedModel
from agents.models import Run
from approvals.calls.models import Request
from tests.support import ledger


class Crash(BaseException):
    """Stands for `kill -9`: nothing catches it, and the lease is left to run out."""


class Driven:
    """A run. Any field of its row is read afresh, as in `run.status`."""

    def __init__(self, run, model=None):
        self.pk, self.model = run.pk, model

    def __getattr__(self, name):
        return getattr(Run.objects.get(pk=self.pk), name)

    def advance(self):
        runner.advance(self.pk)
        return self

    def answer_questions(self):
        answers.answer_here(self.pk)
        return self

    def take_back(self):
        """Let its lease run out, as a dead worker's does, and have the sweeper find it."""
        Run.objects.filter(pk=self.pk, leased_until__isnull=False).update(leased_until=Now() - timedelta(seconds=1))
        sweeper.take_back_abandoned()
        return self

    def skip_the_wait(self):
        Run.objects.filter(pk=self.pk, wake_at__isnull=False).update(wake_at=Now())
        return self

    @property
    def requests(self):
        return list(Request.objects.filter(run_id=self.pk))

    @property
    def pending(self):
        return list(Request.objects.pending().filter(run_id=self.pk))

    @property
    def request(self):
        """The one that waits."""
        assert len(self.pending) == 1, f"{self.pending} wait; the run is {self.status}. {self.error}"
        return self.pending[0]

    @property
    def journal(self):
        return store.read(self.pk)

    @property
    def outcomes(self):
        return [call.outcome(run_ended=self.has_ended) for call in calls_in(self.journal)]

    @property
    def results(self):
        """What the model was last told of its calls."""
        return [message["content"] for message in self.model.prompts[-1].messages if message["role"] == "tool"]

    def last_prompt(self, agent):
        prompt = next(prompt for prompt in reversed(self.model.prompts) if prompt.path[-1] == agent)
        return json.dumps(prompt.messages, ensure_ascii=False)


@pytest.fixture
def effects():
    ledger.effects.clear()
    return ledger.effects


@pytest.fixture
def deploy(monkeypatch):
    """Register an agent for this test, in place of any of its name."""

    def deploy(agent, model=None):
        monkeypatch.setattr(registry, "registered", {n: a for n, a in registry.registered.items() if n != agent.name})
        agent.model = model or agent.model
        return registry.register(agent)

    return deploy


@pytest.fixture
def start(operator, deploy, effects):
    """`start(solo(), call("budget", amount=5), "Done.")` runs until it must wait. `run.advance()` goes on."""

    def start(agent, *replies, task="Do the task.", by=operator, advance=True, **more):
        deploy(agent, ScriptedModel(*replies) if replies else None)
        run = Driven(actions.start_run(agent.name, task, by=by.actor, **more), agent.model)
        return run.advance() if advance else run

    return start


@pytest.fixture
def start_sample(start, monkeypatch):
    """A sample task of a shipped system, on the demo model and on data as it was shipped."""
    monkeypatch.setattr(DemoModel, "seconds_per_word", 0)
    reset()

    def start_sample(name="project_manager", number=0, **more):
        agent = registry.registered[name]
        return start(agent, **{"task": agent.samples[number], **more})

    return start_sample
