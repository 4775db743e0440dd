"""Forms for signing in, setting up and choosing a password."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from allauth.account import forms as allauth_forms
from django import forms
from django.conf import settings

from approvals.core.errors import Conflict, Invalid

PASSWORD_HELP = "At least 10 characters, and not a common password."


class ActionForm(forms.Form):
    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        """Turns an Invalid or a Conflict raised in the block into errors on this form."""
        try:
            yield
        except Invalid as refusal:
            for field, message in refusal.fields.items():
                self.add_error(field if field in self.fields else None, message)
        except Conflict as refusal:
            self.add_error(None, str(refusal))


class NewPasswordForm(ActionForm):
    password = forms.CharField(
        strip=False, help_text=PASSWORD_HELP, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )
    again = forms.CharField(
        label="Password again", strip=False, widget=forms.PasswordInput({"autocomplete": "new-password"})
    )

    def clean_again(self) -> Any:
        if self.cleaned_data["again"] != self.data.get("password"):
            raise forms.ValidationError("The two passwords differ. Type both again.")
        return self.cleaned_data["again"]


class SetUpForm(NewPasswordForm):
    username = forms.CharField(
        label="Name",
        help_text="You sign in with it, and the audit log shows it. It cannot be changed later.",
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none", "autofocus": True}),
    )
    email = forms.EmailField(
        label="Email (optional)", required=False, widget=forms.EmailInput({"autocomplete": "email"})
    )
    field_order = ["username", "email"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        if not settings.SAYSO_PASSWORDS:
            del self.fields["password"], self.fields["again"]
            self.fields["username"].help_text = "The audit log shows it. It cannot be changed later."
            require_email(self)


def require_email(form: forms.Form) -> None:
    """With passwords off, an account without an email could never be signed in to."""
    field = form.fields["email"]
    field.required, field.label = True, "Email"
    field.help_text = f"The one that {settings.SAYSO_OIDC['name']} has. Signing in finds the account by it."


class ForgotForm(forms.Form):
    email = forms.EmailField(widget=forms.EmailInput({"autocomplete": "email", "autofocus": True}))


class SignInForm(allauth_forms.LoginForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _relabel(self, login="Name", password="Password")
        self.fields["login"].widget.attrs["autocapitalize"] = "none"
        self.fields["password" if self.data.get("login") else "login"].widget.attrs["autofocus"] = True


class ChangePasswordForm(allauth_forms.ChangePasswordForm):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        _relabel(self, oldpassword="Current password", password1="New password", password2="New password again")
        self.fields["password1"].help_text = PASSWORD_HELP


def _relabel(form: forms.Form, **labels: str) -> None:
    for name, label in labels.items():
        form.fields[name].label = label
        form.fields[name].widget.attrs.pop("placeholder", None)
