import pytest
from django.core.exceptions import ImproperlyConfigured

from approvals.accounts.models import Role
from hitl_project import environment

READERS = {
    "SAYSO_OIDC_DOMAINS": environment.oidc_domains,
    "SAYSO_OIDC_GROUPS": environment.oidc_groups,
    "SAYSO_PASSWORDS": environment.passwords,
    "SAYSO_SESSION_HOURS": environment.session_hours,
}
MAP = {"IT Admins": {"roles": ["admin"], "teams": []}, "/pay": {"roles": ["reviewer"], "teams": ["R & D"]}}


@pytest.fixture
def read(monkeypatch):
    def read(name, text, issuer="https://login.microsoftonline.com/0b6f3c1e-7a52-4d1b-9c55-3f1e2a4b6c7d/v2.0"):
        monkeypatch.setenv("SAYSO_OIDC_ISSUER", issuer)
        monkeypatch.setenv(name, text)
        return READERS[name]()

    return read


@pytest.mark.parametrize(
    ("name", "text", "meant"),
    [
        ("SAYSO_OIDC_DOMAINS", " @Example.com, example.org;a.example ", ["example.com", "example.org", "a.example"]),
        ("SAYSO_OIDC_GROUPS", "IT Admins=admin;/pay=reviewer,team:R & D", MAP),
        ("SAYSO_OIDC_GROUPS", "'IT Admins' = Admin ;\n/pay = role:reviewer\n/pay = Team: R & D;", MAP),
        ("SAYSO_OIDC_GROUPS", '{"IT Admins": "admin", "/pay": ["reviewer", "team:R & D"]}', MAP),
        (
            "SAYSO_OIDC_GROUPS",
            '{"IT Admins": {"roles": "admin"}, "/pay": {"roles": ["reviewer"], "teams": ["R & D"]}}',
            MAP,
        ),
        ("SAYSO_OIDC_GROUPS", "CN=IT,OU=Groups=admin", {"CN=IT,OU=Groups": MAP["IT Admins"]}),
        ("SAYSO_OIDC_GROUPS", "", {}),
        ("SAYSO_PASSWORDS", "OFF", False),
        ("SAYSO_PASSWORDS", "false", False),
        ("SAYSO_PASSWORDS", "", True),
        ("SAYSO_SESSION_HOURS", "0.5", 0.5),
        ("SAYSO_SESSION_HOURS", "8h", 8),
        ("SAYSO_SESSION_HOURS", "", None),
    ],
)
def test_settings_are_read_as_people_write_them(read, name, text, meant):
    assert read(name, text) == meant


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("SAYSO_OIDC_DOMAINS", text) for text in ("*", "*.example.com", "com", "a@example.com", "\u212a.com")),
        *(("SAYSO_OIDC_GROUPS", text) for text in ("it", "it=", "=admin", "it=service", "pay=finance", "pay=team:a/b")),
        *(("SAYSO_OIDC_GROUPS", text) for text in ("a=admin,b=reviewer", "a=admin b=reviewer", "{a", '{"a": 1}')),
        ("SAYSO_OIDC_GROUPS", '{"a": {"role": "admin"}}'),
        ("SAYSO_PASSWORDS", "of"),
        *(("SAYSO_SESSION_HOURS", text) for text in ("0", "-1", "nan", "inf", "a day")),
    ],
)
def test_a_wrong_one_is_refused_by_name(read, name, text):
    with pytest.raises(ImproperlyConfigured, match=f"^{name} must be"):
        read(name, text)


@pytest.mark.parametrize(
    "issuer",
    [
        "https://login.microsoftonline.com/common/v2.0",
        "https://login.microsoftonline.us/Organizations/v2.0/",
        "https://login.microsoftonline.com/9188040d-6c67-4c5b-b112-36a304b66dad/v2.0",
        "https://accounts.google.com/",
    ],
)
def test_a_multi_tenant_issuer_is_trusted_with_no_domain_and_no_group(read, issuer):
    assert read("SAYSO_OIDC_DOMAINS", "", issuer) == []
    for name, text in (("SAYSO_OIDC_DOMAINS", "example.com"), ("SAYSO_OIDC_GROUPS", "it=admin")):
        with pytest.raises(ImproperlyConfigured, match=f"^{name} cannot be used with a multi-tenant"):
            read(name, text, issuer)


def test_they_need_a_provider(read):
    with pytest.raises(ImproperlyConfigured, match="nobody could sign in"):
        read("SAYSO_PASSWORDS", "off", issuer="")
    read("SAYSO_OIDC_GROUPS", "it=admin", issuer="")
    with pytest.raises(ImproperlyConfigured, match="also needs SAYSO_OIDC_ISSUER"):
        environment.oidc()


def test_a_group_can_give_every_role_of_a_person():
    assert set(environment.ROLES_OF_PEOPLE) == set(Role.values) - {Role.SERVICE}
