from django.apps import AppConfig
from django.conf import settings


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents import registry
        from agents.engine.source import RunSource
        from approvals import sources

        sources.registered[RunSource.name] = RunSource()
        registry.load(settings.SAYSO_AGENTS)
