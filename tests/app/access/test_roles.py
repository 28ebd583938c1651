"""Who may do what."""

import re
import time

import pytest
from fastapi import FastAPI

from fitscope.app import pages
from fitscope.app.access.tokens import Tokens
from fitscope.app.store.tables import TokenRow
from tests.support.lab import API, TOKEN, device, epoch

ROLES = ("viewer", "submitter", "worker", "admin")
OPEN = {"GET /health", "GET /sign-in", "POST /sign-in", "POST /sign-out", "GET /favicon.ico"}
READERS = "viewer submitter admin"
# Every route that does more than read must be named here, so that a new one is decided on.
ALLOWED = {
    "viewer submitter worker admin": "GET /me, GET /workloads/*/script",
    "worker admin": """POST /hosts/*/heartbeat, POST /runs/*/claim, POST /hosts/*/kept,
        POST /runs/*/attempts/*/files""",
    READERS: "POST /jobs/new/plan",
    "submitter worker admin": "POST /runs/*/attempts/*/events, PUT /runs/*/attempts/*/files",
    "submitter admin": """POST /jobs, POST /jobs/new, POST /scripts, DELETE /scripts/*,
        POST /logs, POST /logs/new, POST /examples/*, POST /devices/*/checkup,
        POST /jobs/*/cancel, POST /jobs/*/rerun, DELETE /jobs/*, POST /jobs/*/delete,
        POST /runs/*/cancel, POST /runs/*/rerun, DELETE /runs/*, POST /runs/*/delete,
        POST /runs/*/profile, POST /runs/*/tune, POST /runs/*/latency,
        PATCH /runs/*, PATCH /jobs/*, POST /runs/*, POST /jobs/*""",
    "admin": """GET /tokens, POST /tokens, DELETE /tokens/*, POST /hosts/*/drain,
        POST /hosts/*/resume, GET /admin, POST /admin, POST /admin/tokens/*/revoke,
        POST /admin/hosts/*/drain, POST /admin/hosts/*/resume, POST /admin/notifications/test""",
}
ROLES_OF = {name.strip(): roles for roles, names in ALLOWED.items() for name in names.split(",")}


@pytest.fixture(scope="module")
def routes(site):
    """Of the published schema, and of the pages."""
    (of_pages := FastAPI()).include_router(pages.build_router())
    paths = site.http.get("/openapi.json").json()["paths"] | of_pages.openapi()["paths"]
    found = [
        (method.upper(), re.sub("{.*?}", "*", path)) for path in paths for method in paths[path]
    ]
    return [(f"{method} {path.removeprefix(API)}", method, path) for method, path in found]


def ask(client, method, path):
    # The query is wrong for the event stream, which would otherwise never end.
    return client.request(method, path.replace("*", "1"), params={"type": "none"})


def test_every_route_that_writes_has_been_decided_on(routes):
    names = {name for name, _, _ in routes}
    assert {name for name in names if not name.startswith("GET")} <= OPEN | set(ROLES_OF) <= names


@pytest.mark.parametrize("role", ROLES)
def test_every_route_for_every_role(site, routes, role):
    client = site.join(f"a-{role}", role)
    guarded = [route for route in routes if route[0] not in OPEN]
    statuses = [(name, ask(client, method, path).status_code) for name, method, path in guarded]
    assert [(name, status != 403) for name, status in statuses] == [
        (name, role in ROLES_OF.get(name, READERS).split()) for name, _, _ in guarded
    ]
    assert [name for name, status in statuses if status == 401 or status >= 500] == []


@pytest.mark.parametrize("header", [None, "Bearer wrong", TOKEN])
def test_every_route_but_the_open_ones_needs_a_token(site, routes, header):
    client = site.client(headers={"Authorization": header} if header else {})

    def is_refused(answer):
        return answer.status_code == 401 or answer.headers.get("location", "")[:9] == "/sign-in?"

    let_in = {name for name, method, path in routes if not is_refused(ask(client, method, path))}
    assert let_in | {"POST /sign-in"} == OPEN


def test_a_token_is_stored_hashed_and_revoked_with_its_cookie(lab):
    token = lab.post("/tokens", {"name": " Ada ", "role": "viewer"})["token"]
    with lab.context.database.read() as session:
        assert token[4:] not in str(vars(session.get(TokenRow, "ada")))
    assert token not in str(lab.get("/tokens"))
    program, browser = lab.client(headers={"Authorization": f"Bearer {token}"}), lab.client()
    browser.get(f"/?token={token}")
    assert [each.get(f"{API}/me").json()["name"] for each in (program, browser)] == ["ada"] * 2
    assert lab.http.delete(f"{API}/tokens/ada").status_code == 204
    assert [each.get(f"{API}/me").status_code for each in (program, browser)] == [401] * 2


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio"])
async def test_another_server_drops_a_revoked_token_within_a_second(lab, anyio_backend):
    other = Tokens(lab.settings, lab.context.database)
    secret = lab.post("/tokens", {"name": "ada", "role": "viewer"})["token"]
    assert (await other.identify(secret)).name == "ada"
    lab.http.delete(f"{API}/tokens/ada")
    time.sleep(1)
    assert await other.identify(secret) is None


@pytest.mark.parametrize(
    ("name", "status"), [("Admin", 409), ("worker", 409), ("a/b", 422), ("", 422)]
)
def test_a_name_must_be_plain_and_free(site, name, status):
    assert (
        site.http.post(f"{API}/tokens", json={"name": name, "role": "viewer"}).status_code == status
    )


def test_only_the_owner_or_an_admin_cancels_or_deletes(lab):
    ada, bob = lab.join("ada", "submitter"), lab.join("bob", "submitter")
    script = ada.post(f"{API}/scripts", files={"file": ("train.py", "print(1)")}).json()["id"]
    job = ada.post(f"{API}/jobs", json={"workload": script, "repeats": 2}).json()
    paths = [f"/jobs/{job['id']}", f"/runs/{job['runs'][0]['id']}"]
    assert {lab.get(path)["owner"] for path in paths} == {"ada"}
    for path in paths:
        tries = [bob.post(f"{API}{path}/cancel"), bob.delete(API + path)]
        tries += [bob.post(f"{path}/cancel"), bob.post(f"{path}/delete")]
        assert [(each.status_code, "ada" in each.text) for each in tries] == [(403, True)] * 4
        assert [f"{path}/cancel" in each.get(path).text for each in (ada, bob)] == [True, False]
    assert bob.delete(f"{API}/scripts/{script}").status_code == 403
    assert bob.post(f"{API}{paths[0]}/rerun").json()["owner"] == "bob"
    assert lab.get(paths[0])["status"] == "queued"
    assert ada.post(f"{API}{paths[1]}/cancel").json()["status"] == "cancelled"
    assert lab.http.delete(API + paths[0]).status_code == 204


def test_a_submitter_records_their_own_runs_and_no_other(lab):
    ada, bob = lab.join("ada", "submitter"), lab.join("bob", "submitter")
    queued, own = lab.start_run().path, "/runs/0123456789ab/attempts/1"
    begin = {"type": "begin", "run_id": "0123456789ab", "attempt": 1, "source": "command"}

    def send(client, path, number, event):
        batch = {"after": number - 1, "events": [(number, {"time": time.time(), **event})]}
        return client.post(f"{API}{path}/events", json=batch).status_code

    assert send(ada, own, 1, begin) == 200
    assert send(bob, own, 2, epoch(1, 1)) == send(ada, queued, 1, epoch(1, 1)) == 403
    assert bob.put(f"{API}{own}/files", params={"path": "x"}, content=b"x").status_code == 403
    run = lab.get("/runs/0123456789ab")
    assert (run["owner"], run["epochs"], run["files"]) == ("ada", [], [])


@pytest.mark.parametrize("name", ["प्रिया", "สมศักดิ์", "李雷", "علی\u200cنقی", "Jose\u0301", "İpek"])
def test_a_name_may_be_in_any_script(site, name):
    made, browser = site.post("/tokens", {"name": name, "role": "viewer"}), site.client()
    browser.get(f"/?token={made['token']}")
    assert made["name"] in browser.get("/jobs").text
    assert site.http.delete(f"{API}/tokens/{name}").status_code == 204


def test_a_worker_records_what_it_claimed_and_no_other(lab):
    first, second = lab.join("gpu-1", "worker"), lab.join("gpu-2", "worker")

    def in_turn(method, path, **options):
        answers = (each.request(method, API + path, **options) for each in (second, first))
        return [answer.status_code for answer in answers]

    heartbeat = {"devices": [device("a-cpu")]}
    first.post(f"{API}/hosts/a/heartbeat", json=heartbeat)
    assert in_turn("POST", "/hosts/a/heartbeat", json=heartbeat) == [409, 200]
    run = f"/runs/{lab.submit()['runs'][0]['id']}"
    lab.dispatcher.tick()
    assert in_turn("POST", f"{run}/claim", json={"device_id": "a-cpu"}) == [409, 200]
    batch = {"after": 0, "events": [(1, {"time": time.time(), **epoch(1, 1)})]}
    assert in_turn("POST", f"{run}/attempts/1/events", json=batch) == [403, 200]
    assert in_turn("PUT", f"{run}/attempts/1/files?path=x", content=b"x") == [403, 204]
    kept = {"folder": "/kept", "sizes_bytes": {}}
    assert in_turn("POST", "/hosts/a/kept", json=kept) == [409, 200]
    (lab.settings.arriving / (link := "0" * 16)).touch()
    assert in_turn("POST", f"{run}/attempts/1/files?path=y&link={link}") == [403, 204]
