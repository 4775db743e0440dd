"""Which requests can be approved at a glance: from a row of a table, or a chat message, without opening their page."""

from approvals.calls.models import Kind, Request


def why_it_must_be_opened(request: Request) -> str:
    """Such as "has a preview", to follow "It". Empty if its arguments are all that an approver needs to see."""
    if request.kind != Kind.APPROVAL:
        return f"is a {request.kind}"
    if not all(requirement.batch for requirement in request.current_requirements):
        return "is under a rule that forbids batches"
    if request.preview or request.details or request.images:
        return "has a preview"
    if request.cause:
        return "has a warning"
    return ""
