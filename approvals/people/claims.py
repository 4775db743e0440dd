"""Reads what an identity provider says of a person, in the forms that the common providers use."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from django.conf import settings

from approvals.core.text import storable


@dataclass(frozen=True)
class Claims:
    issuer: str
    subject: str
    email: str
    email_verified: bool
    in_trusted_domain: bool
    groups: frozenset[str] | None
    """None if the list is missing or truncated."""
    groups_are_truncated: bool

    @classmethod
    def read(cls, token: Mapping[str, Any], userinfo: Mapping[str, Any]) -> Self:
        """A claim may be in the ID token, in the user info, or in both."""
        sources = (userinfo, token)
        email = next((each["email"] for each in sources if each.get("email") and isinstance(each["email"], str)), "")
        # Lower case would turn the Kelvin sign into a k, so only an ASCII email has a domain here.
        domain = email.partition("@")[2].lower() if email.isascii() else ""

        # A flag speaks only for the email beside it. Entra ID has xms_edov in place of email_verified.
        about_it = [each for each in sources if each.get("email") == email]
        flags = [each.get(name) for each in about_it for name in ("email_verified", "xms_edov")]
        verified = {_is_true(flag) for flag in flags if flag is not None} == {True}

        trusted = settings.SAYSO_OIDC_DOMAINS
        is_disowned = not _is_true(token.get("xms_edov", True)) or str(token.get("hd", domain)).lower() not in trusted

        # Past 200 groups, Entra ID sends a link or a flag in place of the list. The link is never followed.
        truncated = any(
            "groups" in (each.get("_claim_names") or ()) or _is_true(each.get("hasgroups")) for each in sources
        )
        return cls(
            issuer=token["iss"],
            subject=storable(str(token["sub"])),
            email=storable(email),
            email_verified=verified,
            in_trusted_domain=domain in trusted and not is_disowned,
            groups=None if truncated else _names(token.get("groups", userinfo.get("groups"))),
            groups_are_truncated=truncated,
        )

    @property
    def details(self) -> dict[str, Any]:
        """The claims that go into the audit log. Groups are left out, since most have nothing to do with Sayso."""
        return {name: getattr(self, name) for name in ("issuer", "subject", "email", "email_verified")}


def _is_true(flag: object) -> bool:
    return str(flag).lower() in ("true", "1")


def _names(groups: object) -> frozenset[str] | None:
    if isinstance(groups, str):  # some providers send a list of one as its only item
        return frozenset([groups])
    return frozenset(each for each in groups if isinstance(each, str)) if isinstance(groups, list) else None
