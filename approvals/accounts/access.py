from approvals.accounts.actor import SHELL, Actor
from approvals.accounts.models import Token, User, hashed
from approvals.errors import Forbidden


def user_of_token(secret: str) -> User | None:
    token = Token.objects.valid().filter(hash=hashed(secret)).select_related("user").first()
    return token.user if token else None


def require_admin(by: Actor, to: str) -> None:
    if by != SHELL and not by.current_user().is_admin:
        raise Forbidden(f"Only an admin may {to}.")


def needs_setting_up() -> bool:
    return not User.objects.filter(is_sample=False).exists()
