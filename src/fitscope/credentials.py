"""How local commands find the server and its token: through the data folder."""

import os
import secrets
from contextlib import suppress

from fitscope.settings import Settings

_TOKEN_FILE = "token"
_ADDRESS_FILE = "server-url"


def find_token(settings: Settings) -> str | None:
    return settings.token or _read(settings, _TOKEN_FILE)


def find_or_make_token(settings: Settings) -> str:
    if token := find_token(settings):
        return token
    token = secrets.token_urlsafe(24)
    _write(settings, _TOKEN_FILE, token)
    return token


def find_server_url(settings: Settings) -> str:
    """FITSCOPE_URL, else where this folder's server listens, else the default port."""
    return settings.url or _read(settings, _ADDRESS_FILE) or f"http://127.0.0.1:{settings.port}"


def knows_server(settings: Settings) -> bool:
    """Whether a server was named, or is running from this data folder."""
    return bool(settings.url or _read(settings, _ADDRESS_FILE))


def forget_server_url(settings: Settings, url: str) -> None:
    if _read(settings, _ADDRESS_FILE) == url:  # Unless another server has started since.
        with suppress(OSError):
            (settings.home / _ADDRESS_FILE).unlink()


def remember_server_url(settings: Settings, url: str) -> None:
    _write(settings, _ADDRESS_FILE, url)


def _read(settings: Settings, name: str) -> str | None:
    with suppress(OSError, UnicodeError):
        return (settings.home / name).read_text(encoding="utf-8-sig").strip() or None
    return None


def _write(settings: Settings, name: str, text: str) -> None:
    draft = settings.make_folder() / f".{name}.{os.getpid()}"
    draft.touch(mode=0o600)
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(settings.home / name)
