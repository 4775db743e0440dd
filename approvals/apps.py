from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from django.contrib.auth.signals import user_logged_in

        from approvals.accounts import session_store
        from approvals.calls import lifecycle, outside, sources
        from approvals.core import signals
        from approvals.notifications import outbox
        from approvals.people import groups
        from approvals.policy import catalogue

        sources.registered[outside.OutsideSource.name] = outside.OutsideSource()
        catalogue.registered.append(outside.OutsideCatalogue())
        user_logged_in.connect(session_store.stamp)
        signals.deadlines_fired.connect(groups.record_lapses)
        signals.rule_saved.connect(lifecycle.end_blocked_calls)
        signals.request_opened.connect(outbox.request_opened)
        signals.request_edited.connect(outbox.request_edited)
        signals.stage_opened.connect(outbox.stage_opened)
        signals.request_escalated.connect(outbox.request_escalated)
        signals.request_closed.connect(outbox.request_closed)
        signals.request_changed.connect(outbox.request_changed)
        signals.run_finished.connect(outbox.run_finished)
        signals.passkey_changed.connect(outbox.passkey_changed)
        signals.stand_in_named.connect(outbox.stand_in_named)
