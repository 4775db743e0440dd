"""Text from people, models and tools, as HTML in which it stays text."""

import re

import nh3
from django.utils.html import escape, format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from approvals.core.budget import Budget, Spent
from approvals.core.display import hidden

MAX_DIFF_LINES = 5000
MAX_MARKDOWN = 100_000
MARKDOWN_STEPS = 30_000
"""The most steps for one text. A short text gets 1,000, and one more for each character."""


def _charge_for_block(state: StateBlock, *_: object) -> bool:
    """A Markdown rule that matches nothing. It is tried at each line, and charges for the tokens made since."""
    state.env["budget"].spend(1 + len(state.tokens) - state.env["tokens"])
    state.env["tokens"] = len(state.tokens)
    return False


def _charge_for_inline(state: StateInline, *_: object) -> bool:
    state.env["budget"].spend(1 + len(state.src) // 20_000)  # some rules copy the rest of the paragraph
    return False


_MARKDOWN = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"])
_MARKDOWN.disable(["image", "reference"])  # a reference's definition would vanish from the page
_MARKDOWN.block.ruler.before("table", "budget", _charge_for_block, {"alt": ["paragraph", "blockquote", "list"]})
_MARKDOWN.inline.ruler.before("text", "budget", _charge_for_inline)
_HUNK = re.compile(r"^@@ -\d+(,\d+)? \+\d+(,\d+)? @@", re.MULTILINE)
_LINE_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


def visible(text: object) -> SafeString:
    """The text as HTML with hidden characters marked, and isolated so that right-to-left text reorders nothing else."""
    return format_html("<bdi>{}</bdi>", _marked(str(text)))


def diff(text: str) -> SafeString:
    """Colours a unified diff. Other text stays plain: a list's dashes are not removals."""
    if not _HUNK.search(text) or text.count("\n") > MAX_DIFF_LINES or hidden.count(text) > hidden.MAX_MARKS:
        return format_html('<pre class="code">{}</pre>', _marked(text))
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    body = next(number for number, line in enumerate(lines) if _HUNK.match(line))
    rows = (
        ("hunk" if number < body else _LINE_KINDS.get(line[:1], "same"), _marked(line))
        for number, line in enumerate(lines)
    )
    return format_html('<pre class="code diff">{}</pre>', format_html_join("", '<span class="{}">{}\n</span>', rows))


def highlighted(program: str, statement: str, at: int) -> SafeString:
    """A written plan, with the statement that starts `at` that character marked. Another may read just the same."""
    end, line = at + len(statement), program.rfind("\n", 0, at) + 1
    if program[line:at].strip():  # such as the condition of an `if`
        form = '<pre class="code">{}<mark class="within">{}</mark>{}</pre>'
    else:  # with its indentation, which shows the loop or branch that it is in
        form, at = '<pre class="code">{}<mark>{}</mark>{}</pre>', line
    return format_html(form, *map(_marked, (program[:at], program[at:end], program[end:])))


def markdown(text: str) -> SafeString:
    """Renders Markdown without raw HTML or images, so nothing runs and nothing is fetched."""
    try:
        rendered = _rendered(text)
    except Spent:
        note = "This is too long or too intricate to format, so it is shown as it was written."
        return format_html('<small class="length">{}</small><p class="text" dir="auto">{}</p>', note, _marked(text))
    # Revealed afterwards as well, since Markdown turns an entity such as &#x202E; into its character.
    html = nh3.clean(
        hidden.reveal(rendered),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes={"a": {"href"}, "ol": {"start"}},
        url_schemes={"http", "https", "mailto"},
        url_relative="deny",
        link_rel="noopener noreferrer nofollow",
    )
    return format_html('<div class="prose" dir="auto">{}</div>', mark_safe(html))


def _rendered(text: str) -> str:
    if len(text) > MAX_MARKDOWN:
        raise Spent
    budget = Budget(min(1000 + len(text), MARKDOWN_STEPS))
    budget.spend(text.count("\n") + text.count("|"))  # the parser works on all of these before any rule is tried
    return str(_MARKDOWN.render(hidden.reveal(text), {"budget": budget, "tokens": 0}))


def _marked(text: str) -> SafeString:
    return mark_safe("".join(map(_piece, hidden.pieces(text))))


def _piece(piece: hidden.Piece) -> SafeString:
    if not piece.meaning:
        return escape(piece.text)
    return format_html('<span class="escape" title="{}">{}</span>', piece.meaning, piece.text)
