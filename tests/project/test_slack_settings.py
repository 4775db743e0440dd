import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from hitl_project import environment


@pytest.mark.parametrize(
    ("bot", "app", "error"),
    [
        ("xoxb-secret", "", "SAYSO_SLACK_BOT_TOKEN works only with a valid SAYSO_SLACK_APP_TOKEN"),
        ("", "xapp-secret", "SAYSO_SLACK_APP_TOKEN works only with a valid SAYSO_SLACK_BOT_TOKEN"),
        ("xapp-secret", "xoxb-secret", "SAYSO_SLACK_BOT_TOKEN must start with xoxb-"),
    ],
)
def test_wrong_tokens_are_named_and_not_quoted(monkeypatch, bot, app, error):
    monkeypatch.setenv("SAYSO_SLACK_BOT_TOKEN", bot)
    monkeypatch.setenv("SAYSO_SLACK_APP_TOKEN", app)
    with pytest.raises(ImproperlyConfigured, match=error) as raised:
        environment.slack()
    assert "secret" not in str(raised.value)


def test_tokens_without_the_extra_say_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "slack_sdk", None)
    assert environment.slack() == {}
    monkeypatch.setenv("SAYSO_SLACK_BOT_TOKEN", "xoxb-secret")
    with pytest.raises(ImproperlyConfigured, match="needs the extra `slack`"):
        environment.slack()


def test_without_the_tokens_the_sdk_is_not_imported(installation):
    modules = "hitl_project.celery, hitl_project.urls, hitl_project.doctor.services, approvals.notifications.worker"
    code = f"import django, sys; django.setup(); import {modules}; sys.exit('slack_sdk' in sys.modules)"
    env = installation.env | {"DJANGO_SETTINGS_MODULE": "hitl_project.settings"}
    assert subprocess.run([sys.executable, "-c", code], env=env, cwd=installation.folder).returncode == 0
