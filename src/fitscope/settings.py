"""Every setting, once. Each is a `FITSCOPE_*` variable, and some are flags too."""

import re
import stat
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from fitscope.errors import FitscopeError
from fitscope.probe.outbox.data_folder import (
    CALIBRATION,
    DEFAULT_HOME,
    KEPT,
    OUTBOX,
    make_folder_in,
)

HOST_ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$"

# Earlier versions left these open to others, in a data folder that already existed.
_OWN_ENTRIES = "broker calibration files kept logs outbox runs templates uploads token server-url"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FITSCOPE_", env_ignore_empty=True, use_attribute_docstrings=True
    )

    home: Path = DEFAULT_HOME
    """The data folder."""
    host: str = "127.0.0.1"
    """The address that the server listens on."""
    port: int = Field(8600, ge=0, le=65535)
    """The port that the server listens on. 0 picks a free one."""
    url: str | None = None
    """The server's address, if not this data folder's. For a server, the one that people use."""
    token: str | None = Field(None, repr=False)
    """The token to send, and a server's admin token. Without it, one is made in the data folder."""
    worker_token: str | None = Field(None, repr=False)
    """A worker's token that a server accepts from its start. Without it, one is derived."""
    allowed_hosts: Annotated[list[str], NoDecode] = []
    """Host names that the server answers to, besides localhost and IP addresses."""
    database_url: str | None = Field(None, repr=False)
    """Such as `postgresql://user:password@host/fitscope`. Without it, SQLite in the data folder."""
    broker_url: str | None = Field(None, repr=False)
    """Such as `redis://localhost:6379/0`. Without it, a filesystem broker in the data folder."""
    host_id: str | None = Field(None, pattern=HOST_ID_PATTERN)
    """Names the machine in device ids, if not its host name. Its containers should share one."""
    devices: Literal["all", "cpu", "gpu"] = "all"
    """`cpu` or `gpu` gives only those a worker. `CUDA_VISIBLE_DEVICES` chooses among cards."""
    python: str | None = None
    """The interpreter or environment of scripts, if not the active one or a worker's own."""
    environments_gigabytes: float = Field(30, ge=0, le=10**6)
    """How much disk a worker keeps of the environments that it builds, and of their downloads."""
    lease_seconds: float = Field(20, ge=2)
    """How long a worker may be silent before its run counts as interrupted."""
    retention_days: float | None = Field(None, gt=0, le=10**5)
    """The age at which a run's samples are thinned. Without it, they never are."""
    notify: str | None = Field(None, repr=False)
    """Where to send notifications: Apprise URLs, with spaces or commas between them."""
    hang_seconds: float | None = Field(None, ge=1, le=10**7)
    """How long a training may wait without a step before it counts as hung. Without it, 45."""
    log_format: Literal["text", "json"] = "text"
    """`json` also logs each request and each change of a run's status."""
    calibrate: bool = True
    """Whether a run measures its device first, if that has not been done. Some findings need it."""
    accounting: bool = True
    """Whether a run times the script's lines and the parts of its step, and keeps its source."""
    confinement: Literal["auto", "landlock", "off"] = "auto"
    """How runs are kept from files. `landlock` tries no overlay, and `off` is `--unconfined`."""
    pass_variables: Annotated[list[str], NoDecode] = []
    """More of a worker's variables for jobs that are not admins', such as `DATA_DIR,WANDB_*`."""
    writable_folders: Annotated[list[Path], NoDecode] = []
    """Folders on a worker's disk that jobs which are not admins' may write to, with commas."""
    hidden_paths: Annotated[list[Path], NoDecode] = []
    """Files and folders that no queued script may read, besides the data folder, with commas."""

    @field_validator("home")
    @classmethod
    def _make_absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("token", "worker_token")
    @classmethod
    def _fit_in_a_header(cls, token: str | None) -> str | None:
        if token is not None and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise ValueError("it must be ASCII, without spaces")
        return token

    @field_validator("url")
    @classmethod
    def _be_http(cls, url: str | None) -> str | None:
        if url is not None and not re.match(r"https?://[^/]", url):
            raise ValueError("it must start with http:// or https://")
        if url is not None and not re.fullmatch(r"https?://[^/?#]+[\w./~-]*", url, re.ASCII):
            raise ValueError("its path may have only letters, digits and . _ ~ -, and no query")
        if url is not None and not _is_address(url):
            raise ValueError("it must name a host, and any port as a number up to 65535")
        return url and url.rstrip("/")

    @field_validator("broker_url")
    @classmethod
    def _be_redis(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise ValueError("it must be a Redis URL, such as redis://localhost:6379/0")
        return url

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_names(cls, names: Any) -> Any:
        return re.findall(r"[^\s,;]+", names.lower()) if isinstance(names, str) else names

    @field_validator("pass_variables", "writable_folders", "hidden_paths", mode="before")
    @classmethod
    def _split_at_commas(cls, text: Any) -> Any:
        return [*filter(None, map(str.strip, text.split(",")))] if isinstance(text, str) else text

    @field_validator("writable_folders", "hidden_paths")
    @classmethod
    def _make_all_absolute(cls, paths: list[Path]) -> list[Path]:
        return [path.expanduser().absolute() for path in paths]

    @property
    def path_prefix(self) -> str:
        """Under which a proxy serves the dashboard, such as `/fitscope`."""
        return urlsplit(self.url or "").path

    @property
    def outbox(self) -> Path:
        """Where local runs wait for a server."""
        return self.home / OUTBOX

    @property
    def arriving(self) -> Path:
        """Where files wait until the server has checked them."""
        return self.home / "uploads" / "arriving"

    @property
    def kept(self) -> Path:
        """Where a worker leaves the files that the server did not take."""
        return self.home / KEPT

    @property
    def calibration_folder(self) -> str:
        """Empty, for the probe, when calibration is off."""
        return str(self.home / CALIBRATION) if self.calibrate else ""

    def make_folder(self, *parts: str) -> Path:
        """A folder under the data folder, which only its owner may enter.

        A data folder that exists may be shared, so it keeps its mode, and its entries are closed.
        """
        folder = make_folder_in(self.home, *parts)
        for name in _OWN_ENTRIES.split():
            make_private(self.home / name)
        return folder

    def to_environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        return {
            f"FITSCOPE_{name.upper()}": ",".join(value) if isinstance(value, list) else str(value)
            for name, value in self.model_dump(mode="json", exclude_none=True).items()
        }


def make_private(path: Path) -> None:
    """Unless it is missing, or its file system has no modes."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
            path.chmod(mode & ~0o077)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def load_settings(**flags: Any) -> Settings:
    """Read the environment. A flag that is not None wins over its variable."""
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings(**given)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            name = str(fault["loc"][0])
            source = f"The {name}" if name in given else f"FITSCOPE_{name.upper()}"
            lines.append(f"{source} is not valid: {fault['msg'].removeprefix('Value error, ')}.")
        raise FitscopeError("\n".join(lines)) from None
