"""The routes of the HTTP API that read the status, and pause or resume an agent or a service account."""

from ninja import Router
from pydantic import BaseModel

from agents.operations import status
from agents.operations.status import Overview, PauseStatus
from approvals.accounts.models import User
from approvals.api.base import ApiRequest, actor_of, responses
from approvals.calls import pauses
from approvals.core.input import Body

router = Router(tags=["operations"])


class PauseIn(Body):
    reason: str = ""


class PauseOut(BaseModel):
    name: str
    pause: PauseStatus | None


@router.get("/status", response=responses({200: Overview}, 403))
def get_status(request: ApiRequest) -> Overview:
    """For operators, auditors and admins."""
    status.require_reader(request.auth)
    return status.read()


@router.post("/agents/{name}/pause", response=responses({200: PauseOut}, 403, 404))
def pause_agent(request: ApiRequest, name: str, body: PauseIn | None = None) -> PauseOut:
    """For operators. Its runs queue, and none of its calls is claimed. A call in flight is not stopped."""
    return _pause(request, status.get_agent(request.auth, name), body)


@router.post("/agents/{name}/resume", response=responses({200: PauseOut}, 403, 404))
def resume_agent(request: ApiRequest, name: str) -> PauseOut:
    return _resume(request, status.get_agent(request.auth, name))


@router.post("/services/{name}/pause", response=responses({200: PauseOut}, 403, 404))
def pause_service(request: ApiRequest, name: str, body: PauseIn | None = None) -> PauseOut:
    """For operators. The account's runs queue, and its claims are refused with `paused`."""
    return _pause(request, status.get_service(request.auth, name), body)


@router.post("/services/{name}/resume", response=responses({200: PauseOut}, 403, 404))
def resume_service(request: ApiRequest, name: str) -> PauseOut:
    return _resume(request, status.get_service(request.auth, name))


def _pause(request: ApiRequest, what: str | User, body: PauseIn | None) -> PauseOut:
    pause = pauses.pause(what, by=actor_of(request), reason=body.reason if body else "")
    return PauseOut(name=str(what), pause=PauseStatus.of(pause))


def _resume(request: ApiRequest, what: str | User) -> PauseOut:
    pauses.resume(what, by=actor_of(request))
    return PauseOut(name=str(what), pause=None)
