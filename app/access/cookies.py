"""The token that a request brings, and the cookie that stands for it in a browser."""

from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import Response

from fitscope.app.access.people import Person
from fitscope.app.access.tokens import Secret
from fitscope.app.context import Context

_COOKIE_SECONDS = 30 * 24 * 3600


def secret_of(context: Context, request: HTTPConnection) -> Secret:
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return Secret(credentials.strip())
    return Secret(request.cookies.get(context.tokens.cookie_name, ""), is_cookie=True)


def sign_in(
    context: Context, request: HTTPConnection, person: Person | None, response: Response
) -> Response:
    """Without a person, it signs out."""
    public = urlsplit(context.settings.url or "")
    is_behind_tls = public.scheme == "https" and request.headers["host"] == public.netloc
    response.set_cookie(
        context.tokens.cookie_name,
        person.cookie if person else "",
        max_age=_COOKIE_SECONDS if person else 0,
        path=context.settings.path_prefix or "/",
        httponly=True,
        samesite="lax",
        secure=is_behind_tls or request.scope["scheme"] == "https",
    )
    return response


def local_address(address: str) -> str:
    """The address if it is a path on this server, or else the front page."""
    is_local = address.startswith("/") and not address.startswith(("//", "/\\"))
    return address if is_local and address.isprintable() else "/"
