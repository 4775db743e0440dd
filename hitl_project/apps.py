from importlib import import_module

from django.apps import AppConfig


class ProjectConfig(AppConfig):
    name = "hitl_project"

    def ready(self) -> None:
        from approvals.audit import verification
        from hitl_project.journals import fault_in_journal

        verification.registered.append(fault_in_journal)
        import_module("hitl_project.celery")  # every process that starts or decides something wakes workers
