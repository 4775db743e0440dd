"""Turns the form on a request's page into a decision, or into the next step of an edit."""

from django.http import QueryDict

from approvals.accounts.actor import Actor, Via
from approvals.accounts.models import User
from approvals.calls import access, decisions
from approvals.calls.models import Choice, Kind, Request, Status
from approvals.core import canonical
from approvals.core.errors import Conflict, Invalid, StaleDigest
from approvals.views.inbox.editor import Editor, Mode
from approvals.views.parsers import with_newlines


class DecisionForm:
    def __init__(self, request: Request, user: User, data: QueryDict) -> None:
        self.request, self.user, self.data = request, user, data
        self.action, self.digest = data.get("action", ""), data.get("digest", "")
        self.reason = with_newlines(data.get("reason", ""))
        self.answer = with_newlines(data.get("answer", ""))
        self.option = data.get("option", "")
        self.resized = data.get("add") or data.get("clear") or data.get("remove", "").rpartition("-")[0]
        """The list or object whose button was pressed, to which the next page returns."""
        self.is_resumed = "resumed" in data
        """The browser sent it unasked, to bring back an edit that it had kept."""
        mode = mode_of(data.get("mode")) if request.kind == Kind.APPROVAL else None
        self.editor = Editor(request, mode, data.get("draft", ""), data.get("given")) if mode else None

    def submit(self) -> bool:
        """Whether it made a decision. Raises a Refusal, after which the form can be shown again as it was typed."""
        if self.data.get("reader", str(self.user.pk)) != str(self.user.pk):
            raise Conflict(f"You are now signed in as {self.user}. Read the request again, then decide.")
        if self.action == Choice.ASK and self._was_asked():
            return True
        if not self.editor:
            self._decide(self.action, answer=self._answer() if self.action == Choice.ANSWER else None)
            return True
        self.editor.read(self.data)
        if self.action == Choice.EDIT and self._is_saved(self.editor):
            return True
        try:
            (self._confirm if self.action == Choice.EDIT else self._take_step)(self.editor)
        except Invalid as refusal:
            self.editor.reopen(refusal)
            raise
        return self.action == Choice.EDIT

    def _was_asked(self) -> bool:
        """Whether this form was sent before. It says how many questions they had asked when it was drawn."""
        theirs = [each.question for each in self.request.thread if each.by == self.user]
        return (self.data.get("asked"), self.reason.strip()) in [(str(n), text) for n, text in enumerate(theirs)]

    def _is_saved(self, editor: Editor) -> bool:
        """Whether this form was sent before, and its edit is the version that stands."""
        if self.digest == self.request.digest:
            return False
        edit = self.request.decisions.filter(by=self.user, action=Choice.EDIT, revision=self.request.revision).last()
        if not edit or edit.reason != self.reason.strip():
            return False
        sent, saved = editor.draft_given or editor.draft, edit.new_given or edit.new_arguments
        return canonical.dumps(canonical.loads(sent)) == canonical.dumps(canonical.loads(saved))

    def _take_step(self, editor: Editor) -> None:
        step = mode_of(self.data.get("step")) or Mode.FIELDS  # adding or removing an item names no step
        editor.show(editor.mode if step == Mode.REVIEW else step)
        if self.digest != self.request.digest:
            raise StaleDigest("Someone edited this request while you did. Check your values against theirs.")
        if step == Mode.REVIEW and self.request.status == Status.PENDING:
            self._review(editor)

    def _confirm(self, editor: Editor) -> None:
        editor.show(Mode.FIELDS)
        # If it is closed or has been edited, deciding says so, and puts the attempt on record.
        if self.request.status == Status.PENDING and self.digest == self.request.digest:
            self._review(editor)
            if self.data.get("previewed") != editor.previewed:
                raise Conflict("The preview has changed since you reviewed it. Read it again, then decide.")
        self._decide(Choice.EDIT, arguments=editor.draft)

    def _review(self, editor: Editor) -> None:
        access.require_decider(self.user, self.request)  # it runs the tool's hooks
        editor.review(self.user)

    def _answer(self) -> str:
        # An option is sent by its position, since a browser may rewrite its text.
        options = {str(index): option for index, option in enumerate(self.request.options)}
        return options.get(self.option, self.answer)

    def _decide(self, action: str, *, arguments: str | None = None, answer: str | None = None) -> None:
        decisions.decide(
            self.request.pk,
            by=Actor(self.user, Via.BROWSER),
            action=action,
            digest=self.digest,
            reason=self.reason,
            arguments=arguments,
            answer=answer,
            previewed=self.data.get("previewed"),
            given=self.editor.draft_given if self.editor else None,
            passkey=self.data.get("passkey", ""),
        )


def mode_of(name: object) -> Mode | None:
    return next((mode for mode in Mode if mode == name), None)
