"""The token, and the cookie that stands for it in a browser."""

import hmac

from starlette.requests import HTTPConnection
from starlette.responses import Response

_COOKIE_SECONDS = 30 * 24 * 3600


class Access:
    def __init__(self, token: str) -> None:
        self._token = token.encode()
        # Browsers share cookies between a host's ports, so each server's has a name of its own.
        self._cookie_name = f"fitscope_{self._derive('name')[:8]}"
        self._cookie_value = self._derive("session")

    def is_token(self, candidate: str) -> bool:
        return hmac.compare_digest(candidate.strip().encode(errors="replace"), self._token)

    def admits(self, request: HTTPConnection) -> bool:
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_token(credentials)
        cookie = request.cookies.get(self._cookie_name, "")
        return hmac.compare_digest(cookie.encode(errors="replace"), self._cookie_value.encode())

    def sign_in(self, request: HTTPConnection, response: Response) -> Response:
        response.set_cookie(
            self._cookie_name,
            self._cookie_value,
            max_age=_COOKIE_SECONDS,
            httponly=True,
            samesite="lax",
            secure=request.scope["scheme"] == "https",
        )
        return response

    def _derive(self, purpose: str) -> str:
        return hmac.new(self._token, purpose.encode(), "sha256").hexdigest()


def local_address(address: str) -> str:
    """The address if it is a path on this server, or else the front page."""
    is_local = address.startswith("/") and not address.startswith(("//", "/\\"))
    return address if is_local and address.isprintable() else "/"
