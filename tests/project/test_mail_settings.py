import pytest
from django.core.exceptions import ImproperlyConfigured

from hitl_project import environment


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("smtp://mail.example.com", {"EMAIL_HOST": "mail.example.com", "EMAIL_PORT": 25}),
        ("smtp+tls://a%40b:p%2F+s@mail.example.com", {"EMAIL_USE_TLS": True, "EMAIL_HOST_PASSWORD": "p/+s"}),
        ("smtp+ssl://mail.example.com/", {"EMAIL_USE_SSL": True, "EMAIL_PORT": 465}),
        ("smtp+ssl://a:1234@mail.example.com:2465", {"EMAIL_PORT": 2465, "EMAIL_HOST_PASSWORD": "1234"}),
    ],
)
def test_the_mail_server_is_read_from_its_url(url, expected):
    assert expected.items() <= environment.mail_server(url).items()


@pytest.mark.parametrize(
    "url", ["mail.example.com", "smtps://a:secret@b", "smtp://", "smtp://a:secret@b:port", "smtp://a:secret/x@b"]
)
def test_a_wrong_mail_server_is_named_without_its_password(url):
    with pytest.raises(ImproperlyConfigured, match="EMAIL_URL") as refusal:
        environment.mail_server(url)
    assert "secret" not in str(refusal.value)


def test_the_sender_must_be_one_address(monkeypatch):
    for sender in ("ops@example.com", "Ops Team <ops@example.com>"):
        monkeypatch.setenv("EMAIL_FROM", sender)
        assert environment.mail_sender() == sender
    for sender in ("Ops", "a@example.com, b@example.com", "Ops\n<ops@example.com>", "Ops, Inc <ops@example.com>"):
        monkeypatch.setenv("EMAIL_FROM", sender)
        with pytest.raises(ImproperlyConfigured, match="EMAIL_FROM"):
            environment.mail_sender()
