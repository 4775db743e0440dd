"""A request's page as a browser without JavaScript uses it: it sends only what the page's form holds."""

import re
from html import unescape
from html.parser import HTMLParser


def words(response):
    """What a response says, with its white space folded."""
    return " ".join(_Text(_shown(response)).text.split())


def _shown(response):
    return re.sub(r'<template id="\w+-controls">.*?</template>', "", response.content.decode(), flags=re.DOTALL)


class _Text(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text = ""
        self.feed(re.sub(r"</(dt|dd|td|th|li|p|h\d)>", " ", html))

    def handle_data(self, data):
        self.text += data


class _Form(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values, self.labels, self.buttons, self.options = {}, {}, {}, {}
        self._open, self._text, self._radio, self._select = {}, "", None, None
        self.feed(re.sub(r"\r\n?", "\n", html).replace("\0", "\ufffd"))

    def handle_starttag(self, tag, pairs):
        attrs = dict(pairs)
        if tag in ("label", "button", "textarea", "option"):
            self._open[tag], self._text = attrs, ""
        elif tag == "form":
            self.action = attrs["action"]
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "input" and attrs.get("type") == "radio":
            self._radio = {attrs["name"]: attrs["value"]}
            self.values |= self._radio if "checked" in attrs else {}
        elif tag == "input":
            kept = attrs.get("type") == "hidden"
            self.values[attrs["name"]] = attrs["value"] if kept else attrs["value"].replace("\n", "")

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        if (attrs := self._open.pop(tag, None)) is None:
            return
        text = " ".join(self._text.split())
        if tag == "textarea":
            self.values[attrs["name"]] = self._text.removeprefix("\n")
            self.labels |= {label: attrs["name"] for label, field in self.labels.items() if field == attrs["id"]}
        elif tag == "button":
            self.buttons[attrs.get("aria-label", text)] = {attrs["name"]: attrs["value"]} if "name" in attrs else {}
        elif tag == "option":
            self.options[text] = {self._select: attrs["value"]}
            self.values |= self.options[text] if "selected" in attrs else {}
        elif "for" in attrs:
            self.labels[text] = attrs["for"]
        else:
            self.options[text] = self._radio


class RequestPage:
    def __init__(self, person, request, query=""):
        self.client, self.url = person.client, request.get_absolute_url()
        self._show(self.client.get(self.url + query))

    def fill(self, label, text):
        """Of several fields with this label, the last."""
        self.form.values[_starting(self.form.labels, label)] = text
        return self

    def value(self, label):
        return self.form.values[_starting(self.form.labels, label)]

    def choose(self, option):
        self.form.values |= _starting(self.form.options, option)
        return self

    def press(self, button):
        sent = {name: re.sub(r"\r?\n", "\r\n", value) for name, value in self.form.values.items()}
        return self._show(self.client.post(self.form.action, sent | self.form.buttons[button], follow=True))

    def follow(self, link):
        (address,) = re.findall(rf'<a [^>]*href="([^"]*)"[^>]*>{link}</a>', self.html)
        return self._show(self.client.get(unescape(address)))

    def _show(self, response):
        self.status, self.html, self.text = response.status_code, _shown(response), words(response)
        # The page has one form at a time, whose note and buttons stand outside its tags.
        found = re.search(r'<div class="request".*<div id="updates"', self.html, re.DOTALL)
        self.form = _Form(found[0] if found else "")
        self.buttons = set(self.form.buttons)
        return self


def _starting(named, start):
    found = [value for name, value in named.items() if name.startswith(start)]
    assert found, f"Nothing is labelled {start!r}: {list(named)}"
    return found[-1]
