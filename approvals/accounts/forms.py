from typing import Any

from django import forms

from approvals.errors import Invalid

PASSWORD_HELP = "At least 10 characters, and not a common password."


class SetUpForm(forms.Form):
    username = forms.CharField(
        label="Name",
        help_text="You sign in with it, and the audit log shows it. It cannot be changed later.",
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none", "autofocus": True}),
    )
    email = forms.EmailField(
        label="Email (optional)", required=False, widget=forms.EmailInput({"autocomplete": "email"})
    )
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

    def add_refusal(self, refusal: Invalid) -> None:
        for field, message in refusal.fields.items():
            self.add_error(field if field in self.fields else None, message)
