"""The table of a batch as a browser without JavaScript uses it: it sends only what the page's form holds."""

import re
from html import unescape

from tests.support.pages import words


class TablePage:
    def __init__(self, person, tool="refund", **query):
        self.client = person.client
        self._show(self.client.get("/inbox/batch", {"tool": tool, **query}))

    def _show(self, response):
        self.response, self.html, self.words = response, response.text.partition("<main")[2], words(response)
        picks = re.findall(r'<input type="(\w+)" name="pick" value="((\d+):\w+)"([^>]*)>', self.html)
        self.offered = {int(number): value for _, value, number, _ in picks}
        self.ticked = {int(number) for kind, _, number, rest in picks if kind == "hidden" or rest.endswith(" checked")}
        return self

    def row(self, request):
        html = re.search(rf'(?s)<tr role="row" data-number="{request.number}".*?</tr>', self.html)[0]
        return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())

    @property
    def order(self):
        return [int(number) for number in re.findall(r'data-number="(\d+)"', self.html)]

    def tick(self, *requests):
        self.ticked |= {request.number for request in requests}
        return self

    def form(self, name, value=None, **typed):
        """Where the last button of that name sends the form, and what."""
        fields = dict(re.findall(r'type="hidden" name="(reader|nonce)" value="(\w+)"', self.html))
        value = value or re.findall(rf'<button[^>]* name="{name}" value="([^"]*)"', self.html)[-1]
        action = unescape(re.search(r'method="post" action="([^"]*)"', self.html)[1])
        return action, fields | {"pick": [self.offered[each] for each in self.ticked], name: value} | typed

    def press(self, name, value=None, **typed):
        return self._show(self.client.post(*self.form(name, value, **typed), follow=True))

    def sort_by(self, heading):
        return self.press(
            "sort", re.search(rf'value="([-\w]+)"><span[^>]*>Sort by </span><bdi>{heading}<', self.html)[1]
        )

    def select_all(self):
        return self.press("select")

    def approve(self):
        return self.press("action", "approve")
