"""What the common providers send, by their documentation, and confirming who one is."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client

from approvals import people
from approvals.accounts.models import Identity, User
from approvals.people.claims import Claims
from hitl_project.doctor import services
from tests.support.accounts import log, signed_in

ID = "0b6f3c1e-7a52-4d1b-9c55-3f1e2a4b6c7d"
BOTH = {"token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"]}
EMAIL = "Ada@example.com"
NEITHER = {"email": None, "email_verified": None}
# The trusted domains, the claims of the ID token, and those of the user info.
SHAPES = {
    "Entra ID": (["example.com"], {"email": EMAIL, "tid": ID, "groups": [ID]}, {"email": EMAIL}),
    "Entra ID, xms_edov": ([], {"email": EMAIL, "xms_edov": True, "groups": [ID]}, {"email": EMAIL}),
    "Entra ID, xms_edov as text": ([], {"email": EMAIL, "xms_edov": "1", "groups": [ID]}, {}),
    "Okta, thin token": (
        ["example.com"],
        {"email": EMAIL},
        {"email": EMAIL, "email_verified": False, "groups": ["pay"]},
    ),
    "Keycloak": ([], {"email": EMAIL, "email_verified": True, "groups": ["/pay"]}, {}),
    "Authentik": (["example.com"], *[{"email": EMAIL, "email_verified": False, "groups": ["pay", "all"]}] * 2),
    "all as text": ([], {}, {"email": EMAIL, "email_verified": "true", "groups": "pay"}),
}


@pytest.fixture
def sends(provider, settings, client):
    provider.maps(f"pay=reviewer,team:finance; {ID.upper()}=reviewer,team:finance")
    provider.knows("s-1", "")

    def sends(domains, token, userinfo):
        settings.SAYSO_OIDC_DOMAINS = domains
        provider.id_token, provider.userinfo = NEITHER | token, NEITHER | userinfo
        return provider.sign_in(client, "s-1")

    return sends


def asked(client, start="/sso"):
    return parse_qs(urlsplit(client.get(start).url).query)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_each_providers_claims_make_the_account_with_its_rights(sends, client, shape):
    sends(*shape)
    assert signed_in(client) == "ada"
    assert User.objects.get().rights.listed() == {"roles": ["reviewer"], "teams": ["finance"]}
    assert ("in a trusted domain" in log()[1]) == bool(shape[0])


@pytest.mark.parametrize(
    ("token", "userinfo"),
    [
        *(({"email": email}, {}) for email in ("a@sub.example.com", "a@notexample.com", "a@example.com.example.org")),
        *(({"email": email}, {}) for email in ("a@example.org@example.com", "example.com", "a@\N{KELVIN SIGN}.com")),
        ({"email": EMAIL, "xms_edov": False}, {}),
        ({"email": EMAIL, "hd": "example.org"}, {}),
        ({"preferred_username": EMAIL}, {}),
        ({"email": "own@example.org", "email_verified": True}, {"email": "other@example.org"}),
        ({"email": "a@example.org", "email_verified": False}, {"email": "a@example.org", "email_verified": True}),
        ({"email": [EMAIL], "email_verified": True}, {}),
    ],
    ids=str,
)
def test_an_email_that_nobody_vouches_for_is_refused(sends, token, userinfo):
    assert "has not verified your email" in sends(["example.com", "k.com"], token | {"groups": ["pay"]}, userinfo).text
    assert not User.objects.exists()


@pytest.mark.parametrize("workspace", [{"hd": "example.com"}, {}], ids=["Workspace", "personal"])
def test_google_signs_in_whoever_was_invited_with_a_verified_email(reviewer, workspace):
    said = {"sub": "1", "email": "reviewer@example.com", "email_verified": True} | workspace
    claims = Claims.read(said | {"iss": "https://accounts.google.com"}, said)
    assert people.sign_in_by_identity(claims) == reviewer.user


@pytest.mark.parametrize(
    "groups", [["/sales/pay"], ["/pay/interns"], ["Pay"], "payroll", {"pay": 1}, [["pay"]]], ids=str
)
def test_only_the_very_group_lets_someone_in(sends, groups):
    assert "No active account" in sends(["example.com"], {"email": EMAIL, "groups": groups}, {}).text


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}], ids=str)
def test_a_truncated_list_grants_nothing(sends, overage):
    whole = {"email": EMAIL, "groups": ["pay"]}
    assert "you are in too many" in sends(["example.com"], whole | overage, {}).text
    sends(["example.com"], whole, {})
    assert "none of them counts here" in sends(["example.com"], whole | overage, {}).text
    assert log()[-2] == (
        "Sayso got a truncated list of groups for ada, and removed the role reviewer and removed the team finance."
    )


def test_a_missing_list_grants_nothing(sends):
    sends(["example.com"], {"email": EMAIL, "groups": ["pay"]}, {})
    assert "Your account has no role now" in sends(["example.com"], {"email": EMAIL}, {}).text
    assert log()[-2].startswith("Sayso got no list of groups for ada, and removed the role reviewer")


def test_a_provider_needs_no_user_info(sends, provider, client):
    provider.configuration = {"userinfo_endpoint": None}
    sends(*SHAPES["Keycloak"])
    assert signed_in(client) == "ada"


@pytest.mark.parametrize(("token", "userinfo"), [({"iss": "https://example.org"}, {}), ({}, {"sub": "s-2"})], ids=str)
def test_an_answer_of_another_issuer_or_about_two_people_is_refused(sends, token, userinfo):
    assert "Single sign-on did not work" in sends([], SHAPES["Keycloak"][1] | token, userinfo).text


@pytest.mark.parametrize("method", BOTH["token_endpoint_auth_methods_supported"])
@pytest.mark.parametrize("configuration", [BOTH, {}], ids=["both listed", "none listed"])
def test_the_client_may_be_registered_for_either_method(provider, configuration, method):
    provider.configuration = configuration
    provider.register(method)
    provider.maps("pay=reviewer")
    assert signed_in(provider.member("ada", "pay").client) == "ada"


def test_the_groups_scope_is_asked_for_only_if_it_is_offered_and_needed(provider, client):
    provider.configuration = {"scopes_supported": ["openid", "groups"]}
    assert "groups" not in asked(client)["scope"][0]
    provider.maps("pay=reviewer")
    assert "groups" in asked(client)["scope"][0]
    provider.configuration = {}
    assert "groups" not in asked(client)["scope"][0]


def test_an_identity_that_was_linked_before_needs_no_email_and_keeps_its_roles(sends, provider, client, reviewer):
    Identity.objects.create(user=reviewer.user, issuer=provider.url, subject="s-1")
    sends([], {}, {})
    assert (signed_in(client), User.objects.get().roles) == ("reviewer", ["reviewer"])


def test_confirming_takes_a_fresh_sign_in_as_the_same_person(provider):
    provider.maps("pay=reviewer")
    client, start = provider.member("ada", "pay").client, "/sso?confirm=yes&next=/inbox"
    assert (asked(client, start)["prompt"], asked(client, start)["max_age"]) == (["login"], ["0"])
    provider.knows("bob", "bob@example.com", groups=["pay"])
    assert "someone other than ada" in provider.sign_in(client, "bob", start).text
    provider.id_token = {"auth_time": time.time() - 600}
    assert "did not ask you to sign in afresh" in provider.sign_in(client, "ada", start).text
    provider.sign_in(client, "ada")
    assert (signed_in(client), User.objects.count(), client.session.get("confirmed_at")) == ("ada", 1, None)
    for auth_time in (None, int(time.time())):
        provider.id_token, before = {"auth_time": auth_time}, time.time()
        assert client.get(provider.callback_for(client, start, sub="ada")).url == "/inbox"
        assert client.session["confirmed_at"] >= before
    provider.sign_in(stranger := Client(), "ada", start)
    assert "confirmed_at" not in stranger.session


def test_the_doctor_says_what_would_stop_a_sign_in(provider):
    assert "/sso/callback there, with the scopes openid profile email." in services.identity_provider().text
    provider.configuration = {"issuer": "https://login.microsoftonline.com/{tenantid}/v2.0"}
    assert "is multi-tenant" in services.identity_provider().text
    provider.configuration = {"issuer": "https://id.example.com"}
    assert "calls itself https://id.example.com" in services.identity_provider().text
    assert "no group gives the role" in services.admins().text
