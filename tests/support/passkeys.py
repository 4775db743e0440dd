"""A WebAuthn authenticator in software, with the browser round it. It signs what a page's button holds."""

import hashlib
import html
import json
import re
import secrets

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from approvals.accounts.models import Passkey
from approvals.core.assertions import encoded
from tests.support.pages import RequestPage
from tests.support.people import PASSWORD

PRESENT, VERIFIED, HAS_KEY = 0x01, 0x04, 0x40


def ceremony_in(page):
    (found,) = re.findall(r'data-passkey="([^"]*)"', page)
    return json.loads(html.unescape(found))


class Device:
    def __init__(self, person, *, counts=True):
        self.person, self.client = person, person.client
        self.key, self.id = ec.generate_private_key(ec.SECP256R1()), secrets.token_bytes(16)
        self.count, self.step = 0, int(counts)
        self.origin, self.flags = "http://localhost:8000", PRESENT | VERIFIED

    @property
    def row(self):
        return Passkey.objects.get(credential=encoded(self.id))

    def respond(self, page):
        """What static/js/passkeys.js would put in the form."""
        ceremony = ceremony_in(page)
        options, is_new = ceremony["options"], ceremony["method"] == "create"
        client = {"type": f"webauthn.{ceremony['method']}", "challenge": options["challenge"], "origin": self.origin}
        client_data = json.dumps(client).encode()
        self.count += self.step
        data = hashlib.sha256((options["rp"]["id"] if is_new else options["rpId"]).encode()).digest()
        data += bytes([self.flags | (HAS_KEY if is_new else 0)]) + self.count.to_bytes(4)
        if is_new:
            point = self.key.public_key().public_numbers()
            key = cbor2.dumps({1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)})
            data += bytes(16) + len(self.id).to_bytes(2) + self.id + key
            fields = {"attestationObject": cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})}
        else:
            signature = self.key.sign(data + hashlib.sha256(client_data).digest(), ec.ECDSA(hashes.SHA256()))
            fields = {"authenticatorData": data, "signature": signature}
        response = {name: encoded(value) for name, value in (fields | {"clientDataJSON": client_data}).items()}
        credential = {"type": "public-key", "id": encoded(self.id), "rawId": encoded(self.id), "response": response}
        return json.dumps({"nonce": ceremony["nonce"], "credential": credential})

    def send(self, page, action, client=None, **fields):
        client = client or self.client
        return client.post(action, {"passkey": self.respond(client.get(page).text), **fields}, follow=True)

    def confirm(self):
        return self.send("/account/passkeys", "/account/passkeys/confirm")

    def create(self, name="Laptop"):
        return self.send("/account/passkeys", "/account/passkeys/add", name=name)

    def add(self):
        """As a first passkey."""
        self.client.post("/account/passkeys/confirm", {"password": PASSWORD})
        assert "Your passkey is added." in self.create().text
        return self

    def press(self, page, button):
        page.form.values["passkey"] = self.respond(page.html)
        return page.press(button)

    def approve(self, request):
        return self.press(RequestPage(self.person, request), "Approve")

    def review(self, request, amount):
        page = RequestPage(self.person, request, "?edit=json")
        return page.fill("Arguments", json.dumps(request.values | {"amount": amount})).press("Review changes")

    def edit(self, request, amount):
        return self.press(self.review(request, amount), "Approve with changes")
