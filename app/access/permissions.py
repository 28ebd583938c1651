"""Which roles may use which route. One that is not named here is for admins, unless it only reads.

Routes are known by their functions' names, which a page's action shares with its twin in the API.
"""

from fastapi import Request

from fitscope.app.access.people import Person
from fitscope.app.http.problems import ForbiddenError
from fitscope.schemas import Role

_READERS: set[Role] = {"viewer", "submitter"}
_GROUPS: list[tuple[set[Role], str]] = [
    (set(), "list_tokens admin_page"),
    ({"viewer", "submitter", "worker"}, "get_me download_script"),
    (_READERS, "read_job_form"),
    ({"worker"}, "report_host claim_run"),
    ({"worker"}, "report_kept link_file"),
    ({"submitter", "worker"}, "add_events add_file"),
    ({"submitter"}, "submit_job start_job upload_script import_log paste_log request_checkup"),
    ({"submitter"}, "start_example rerun_job rerun_run profile_run tune_run time_model"),
    # And then only what they own.
    ({"submitter"}, "cancel_job cancel_run delete_job delete_run delete_script"),
    ({"submitter"}, "label_job label_run"),
]
_ALLOWED = {name: roles for roles, names in _GROUPS for name in names.split()}


async def authorise(request: Request) -> None:
    person: Person | None = request.state.person
    if person is None:  # The guard lets nobody in without a token, but on the open paths.
        return
    usual = _READERS if request.method in ("GET", "HEAD") else set()
    allowed = _ALLOWED.get(request.scope["route"].name, usual)
    if not person.is_admin and person.role not in allowed:
        roles = " or ".join([*sorted(allowed), "admin"])
        raise ForbiddenError(f"The token “{person.name}” is a {person.role}'s. This needs {roles}.")
