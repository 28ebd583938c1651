"""The script's process, which gets each signal exactly once, as if it had been started directly."""

import ctypes
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from fitscope.local.run.relay import open_relays

_FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
_PASSED_ON = {*_FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
_WATCHED = {*_PASSED_ON, signal.SIGWINCH}
_PR_SET_PDEATHSIG = 1


class Child:
    """Make it before any thread starts: threads inherit the signal mask that is set here."""

    def __init__(self, command: Sequence[str], folder: Path | None = None) -> None:
        output, errors = open_relays()
        self.relays = list(dict.fromkeys((output, errors)))
        # In a terminal it shares this process's group, so that keys and job control reach it.
        self._shares_group = any(map(os.isatty, (0, 1, 2)))
        self._mask = signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            stdout=output.child_end,
            stderr=errors.child_end,
            close_fds=False,  # The shell may have passed some, as for `<(zcat data.gz)`.
            preexec_fn=self._prepare,
        )
        for relay in self.relays:
            os.close(relay.child_end)
        threading.Thread(target=self._pass_signals_on, name="signals", daemon=True).start()

    def _prepare(self) -> None:
        if not self._shares_group:
            os.setpgid(0, 0)
        if sys.platform == "linux":  # `kill -9` of the command must end the script too.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        signal.pthread_sigmask(signal.SIG_SETMASK, self._mask)

    def _pass_signals_on(self) -> None:
        while True:
            number, is_from_keyboard = _wait_for_signal()
            if number == signal.SIGWINCH:
                for relay in self.relays:
                    relay.copy_size()
            elif self.process.returncode is not None:
                if signal.getsignal(number) != signal.SIG_IGN:
                    os._exit(128 + number)  # The user will not wait for the report.
            elif not (is_from_keyboard and self._shares_group):
                with suppress(OSError):
                    send = os.killpg if is_from_keyboard else os.kill
                    send(self.process.pid, number)


def _wait_for_signal() -> tuple[int, bool]:
    if sys.platform == "linux":
        info = signal.sigwaitinfo(_WATCHED)
        return info.si_signo, info.si_signo in _FROM_KEYBOARD and info.si_pid == 0
    number = signal.sigwait(_WATCHED)
    return number, number in _FROM_KEYBOARD


def exit_like(exit_code: int) -> NoReturn:
    """End as the script did, by the same signal if it was one, so that a shell reacts the same."""
    from fitscope.notifications.sender import finish_sending  # Not before the script starts.

    finish_sending()
    sys.stderr.flush()
    if exit_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # The script's core is the useful one.
        with suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-exit_code, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-exit_code})
        signal.raise_signal(-exit_code)
    os._exit(exit_code if exit_code >= 0 else 128 - exit_code)
