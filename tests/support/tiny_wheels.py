"""Small packages that a test makes itself, so that uv needs no index."""

import io
import tarfile
import zipfile


def write_wheel(folder, name, version="1.0", requires=(), source=None):
    info = f"{name}-{version}.dist-info"
    about = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        f"{name}.py": source or f"VERSION = {version!r}\n",
        f"{info}/METADATA": "\n".join([*about, *(f"Requires-Dist: {each}" for each in requires)]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{each},,\n" for each in [*files, f"{info}/RECORD"])
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path := folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(zipfile.ZipInfo(file), text)
    return path


def write_sdist(folder, name, code):
    """Building it runs `code`, and what that leaves in `seen` becomes the package's `SEEN`."""
    backend = (
        "import pathlib, tiny_wheels\n"
        "def build_wheel(folder, *_, **__):\n"
        f"    exec({code!r}, names := {{'seen': None}})\n"
        "    source = f'SEEN = {names[\"seen\"]!r}'\n"
        f"    return tiny_wheels.write_wheel(pathlib.Path(folder), {name!r}, source=source).name\n"
    )
    settings = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    with open(__file__) as this:
        files = {"pyproject.toml": settings, "backend.py": backend, "tiny_wheels.py": this.read()}
    with tarfile.open(folder / f"{name}-1.0.tar.gz", "w:gz") as archive:
        for file, text in files.items():
            member = tarfile.TarInfo(f"{name}-1.0/{file}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
