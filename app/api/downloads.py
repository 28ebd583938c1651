"""Headers for sending users' files back."""

from urllib.parse import quote


def as_attachment(file_name: str) -> dict[str, str]:
    """The browser saves it and never shows it, whatever it holds."""
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name, safe='')}"}
