"""Gives a process a view of the machine's files of its own, in which writes go to a layer above.

It makes no namespace for process ids or the network, so NVML reports the ids that the worker knows.
"""

import errno
import os
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from fitscope.worker.confinement import nearby_files, other_owners, syscalls
from fitscope.worker.confinement.rules import KERNEL_FOLDERS, Rules, is_within, lies_above

_SYSTEM = ("/bin", "/boot", "/etc", "/lib", "/lib64", "/run", "/sbin", "/snap", "/usr")
_TEMPORARY = ("/tmp", "/var/tmp")
_SHARED_MEMORY = "/dev/shm"
_SMALL_BYTES = 2**16
_MOST_ENTRIES = 10_000


def enter(rules: Rules) -> None:
    for path in rules.named:  # A folder that is mounted on demand cannot be, from inside.
        os.path.exists(f"{path}/.")
    view = _View(rules, _enter_namespaces(rules))
    view.build()
    syscalls.replace_root(view.root)
    syscalls.give_up_privileges()


def _enter_namespaces(rules: Rules) -> list[str] | None:
    """Returns what others own, if it took a user namespace. Root does without one where it may."""
    try:
        syscalls.call("unshare", syscalls.NEW_MOUNT_NAMESPACE)
        strangers = None
    except PermissionError:
        user, group = os.geteuid(), os.getegid()
        strangers = other_owners.find(rules) if rules.other_writes == "discarded" else []
        syscalls.call("unshare", syscalls.NEW_USER_NAMESPACE | syscalls.NEW_MOUNT_NAMESPACE)
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    syscalls.mount("none", "/", flags=syscalls.RECURSIVE | syscalls.PRIVATE)
    return strangers


class _View:
    def __init__(self, rules: Rules, strangers: list[str] | None) -> None:
        """`strangers` is None for root, who alone may have an overlay rename folders."""
        self.root = os.path.join(rules.temp_folder, "root")
        self._rules = rules
        self._mounts = _mount_points()
        temporary = [os.path.realpath(each) for each in (*_TEMPORARY, os.getenv("TMPDIR")) if each]
        self._layered = ["/"] if rules.other_writes == "discarded" else [*temporary, _SHARED_MEMORY]
        self._of_others = [] if strangers is None else strangers
        self._marks = "redirect_dir=on" if strangers is None else "userxattr"
        self._layers, self._bytes_left = 0, nearby_files.MOST_BYTES

    def build(self) -> None:
        os.mkdir(self.root)
        syscalls.bind(self.root, self.root, read_only=False)
        syscalls.mount("none", self.root, flags=syscalls.UNBINDABLE)
        rules = self._rules
        if rules.other_writes == "kept":
            syscalls.bind("/", self.root, read_only=False)
        else:
            self._rebuild("/")
            self._separate_shared_memory()
        for path in sorted({*rules.hidden, *rules.kept, *rules.readable}):  # Outer ones come first.
            if not os.path.exists(path):
                continue
            if path in rules.hidden:
                self._hide(path)
            else:
                self._make_place(path)
                syscalls.bind(path, self.root + path, read_only=path in rules.readable)
        for path in rules.hidden:  # Or a script would seem to save there.
            if os.path.isdir(self.root + path) and os.path.ismount(self.root + path):
                syscalls.mount("none", self.root + path, flags=syscalls.REMOUNT_READ_ONLY)

    def _show(self, folder: str) -> None:
        project = self._rules.project
        is_system = folder in _SYSTEM and not any(is_within(p, [folder]) for p in project)
        is_layered = is_within(folder, self._layered)
        if folder in KERNEL_FOLDERS:
            syscalls.bind(folder, self.root + folder, read_only=False)
        elif is_system or not (is_layered or lies_above(folder, self._layered)):
            syscalls.bind(folder, self.root + folder, read_only=True)
        else:
            try:
                if is_layered and not lies_above(folder, self._mounts):
                    self._lay_over(folder)
                else:
                    self._rebuild(folder)
            except OSError:  # It is closed to this user, or of a kind that takes no overlay.
                syscalls.bind(folder, self.root + folder, read_only=True)

    def _rebuild(self, folder: str) -> None:
        """Entry by entry, because the kernel lays no overlay on a folder with mounts inside."""
        if len(entries := list(os.scandir(folder))) > _MOST_ENTRIES:
            raise OSError(errno.E2BIG, os.strerror(errno.E2BIG), folder)
        for entry in entries:
            with suppress(OSError):  # It has gone, or is a dead mount.
                self._show_entry(entry)

    def _show_entry(self, entry: os.DirEntry[str]) -> None:
        target, status = self.root + entry.path, entry.stat(follow_symlinks=False)
        is_near = is_within(entry.path, [*self._rules.project, *self._rules.named])
        most = min(nearby_files.LARGEST_FILE_BYTES if is_near else _SMALL_BYTES, self._bytes_left)
        is_small = stat.S_ISREG(status.st_mode) and status.st_size <= most
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), target)
        elif entry.is_dir():
            os.mkdir(target)
            self._show(entry.path)
        elif is_small and os.access(entry.path, os.R_OK | os.W_OK):
            self._bytes_left -= status.st_size
            shutil.copy2(entry.path, target)
        else:
            self._make_place(entry.path)
            syscalls.bind(entry.path, target, read_only=True)

    def _lay_over(self, folder: str) -> None:
        self._layers += 1
        upper, work = (
            f"{self._rules.temp_folder}/{kind}-{self._layers}" for kind in ("upper", "work")
        )
        os.mkdir(upper)
        os.mkdir(work)
        other_owners.adopt(self._of_others, folder, upper)
        # By descriptor, since a comma or a colon in a name would be read as an option.
        held = [os.open(each, os.O_PATH) for each in (folder, upper, work)]
        layers = "lowerdir={},upperdir={},workdir={}".format(*(f"/proc/self/fd/{n}" for n in held))
        # Without `volatile`, the end of each run would wait for the whole disk to be flushed.
        options = f"{layers},volatile,{self._marks}"
        try:
            syscalls.mount("overlay", self.root + folder, "overlay", options=options)
        finally:
            for descriptor in held:
                os.close(descriptor)

    def _separate_shared_memory(self) -> None:
        """It stays real shared memory, of the same size, and shows what it held."""
        pipes = os.environ.get("CUDA_MPS_PIPE_DIRECTORY", "/tmp/nvidia-mps")
        if os.path.exists(f"{pipes}/control"):  # NVIDIA's MPS serves its clients through both.
            syscalls.bind(pipes, self.root + os.path.realpath(pipes), read_only=False)
        elif os.path.isdir(_SHARED_MEMORY) and not os.path.islink(_SHARED_MEMORY):
            size = shutil.disk_usage(_SHARED_MEMORY).total
            syscalls.mount("tmpfs", self.root + _SHARED_MEMORY, "tmpfs", options=f"size={size}")
            with suppress(OSError):
                self._rebuild(_SHARED_MEMORY)

    def _hide(self, path: str) -> None:
        if not os.path.exists(self.root + path):  # It is inside another that is hidden.
            return
        if os.path.isdir(path):
            syscalls.mount("tmpfs", self.root + path, "tmpfs", options="mode=700,size=1m")
        else:
            syscalls.bind(os.devnull, self.root + path, read_only=True)

    def _make_place(self, path: str) -> None:
        target = Path(self.root + path)
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.mkdir() if os.path.isdir(path) else target.touch()


def _mount_points() -> list[str]:
    lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    return [
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point))
        for point in (line.split(b" ")[4] for line in lines)
    ]
