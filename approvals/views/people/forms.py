"""Forms for accounts, teams, tokens and stand-ins."""

from datetime import timedelta
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django import forms
from django.conf import settings

from approvals.accounts.models import Role, Team, User
from approvals.views.accounts.forms import ActionForm, require_email

ROLES = {
    Role.REVIEWER: "Reviewer: decides requests",
    Role.OPERATOR: "Operator: starts and cancels runs",
    Role.AUDITOR: "Auditor: reads everything",
    Role.ADMIN: "Admin: manages people and rules",
}
LIFETIMES = {"7": "In 7 days", "30": "In 30 days", "90": "In 90 days", "365": "In a year", "never": "Never"}


def _name(help_text: str, max_length: int) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", "autocapitalize": "none", "autofocus": True})
    return forms.CharField(label="Name", help_text=help_text, max_length=max_length, widget=widget)


def _teams() -> list[tuple[str, str]]:
    return [(name, name) for name in Team.objects.values_list("name", flat=True)]


@cache
def _zones() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in sorted(available_timezones() - {"localtime", "Factory"})]


class ProfileForm(ActionForm):
    email = forms.EmailField(
        label="Email (optional)",
        required=False,
        help_text="Password links are mailed to it, and single sign-on finds the account by it.",
        widget=forms.EmailInput({"autocomplete": "off"}),
    )
    roles = forms.MultipleChoiceField(choices=ROLES, required=False, widget=forms.CheckboxSelectMultiple)
    teams = forms.MultipleChoiceField(
        choices=_teams,
        required=False,
        help_text="A rule can ask for the reviewers of a team. Add teams under People, then Teams.",
        widget=forms.CheckboxSelectMultiple,
    )


class InviteForm(ProfileForm):
    username = _name("They sign in with it, and the audit log shows it. It cannot be changed later.", 150)
    field_order = ["username"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        if not settings.SAYSO_PASSWORDS:
            self.fields["username"].help_text = "The audit log shows it. It cannot be changed later."
            require_email(self)

    def clean_email(self) -> Any:
        """Their groups may have made them an account already, and single sign-on cannot choose between two."""
        email = self.cleaned_data["email"]
        relies_on_emails = settings.SAYSO_OIDC_GROUPS or not settings.SAYSO_PASSWORDS
        if relies_on_emails and (holder := User.objects.with_email(email).first()):
            raise forms.ValidationError(f"The account {holder} has this email. Change or reactivate that one.")
        return email


class EditForm(ProfileForm):
    seen = forms.CharField(widget=forms.HiddenInput)


class ServiceForm(ActionForm):
    username = _name("The audit log shows it. It cannot be changed later.", 150)


class TeamForm(ActionForm):
    name = _name("Rules refer to it. It cannot be changed later.", 64)
    members = forms.ModelMultipleChoiceField(
        User.objects.none(),
        required=False,
        help_text="These are the reviewers. To add someone later, open their page and choose Change.",
        widget=forms.CheckboxSelectMultiple,
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        members = self.fields["members"]
        assert isinstance(members, forms.ModelMultipleChoiceField)
        members.queryset = User.objects.active(Role.REVIEWER)


class TokenForm(ActionForm):
    name = _name("What will use it, so that you know which one to revoke.", 100)
    lifetime = forms.ChoiceField(label="Expires", choices=LIFETIMES, initial="90")

    def clean_lifetime(self) -> timedelta | None:
        days = self.cleaned_data["lifetime"]
        return None if days == "never" else timedelta(days=int(days))


class StandInForm(ActionForm):
    deputy = forms.ModelChoiceField(User.objects.none(), label="Stand-in", empty_label="Choose a reviewer")
    first_day = forms.DateField(widget=forms.DateInput({"type": "date"}))
    last_day = forms.DateField(help_text="Both days count in full.", widget=forms.DateInput({"type": "date"}))
    zone = forms.TypedChoiceField(label="Time zone", choices=_zones, coerce=ZoneInfo, initial="UTC")

    def __init__(self, data: Any, away: User) -> None:
        super().__init__(data)
        deputy = self.fields["deputy"]
        assert isinstance(deputy, forms.ModelChoiceField)
        deputy.queryset = User.objects.active(Role.REVIEWER).exclude(pk=away.pk)
        self.fields["zone"].widget.attrs["data-local-zone"] = not self.is_bound
