"""The clinic's spec, as its users would expect the real service to behave."""

import pytest

import callgym
from tests.apis.inferred.service.specs import CLINIC, Api

ADA = {"name": "Ada", "email": "ada@example.com"}


@pytest.fixture(scope="module")
def clinic():
    return callgym.from_openapi(CLINIC)


@pytest.fixture
def api(clinic):
    return Api(clinic)


def new_pet(api, **fields):
    owner = api.ok("POST /owners", ADA)
    return api.ok("POST /pets", {"name": "Rex", "species": "dog", "owner_id": owner["id"], **fields})


def test_a_record_is_created_read_listed_and_deleted(api):
    status, made = api("POST /api/v1/owners", ADA)
    assert status == 201 and type(made["id"]) is int
    assert made == {**ADA, "id": made["id"], "phone": None, "city": None, "created_at": "2026-01-15T09:00:00Z"}
    assert api(f"GET /api/v1/owners/{made['id']}") == (200, made)
    assert api.ok("GET /owners?email=ada@example.com") == {"total": 1, "has_more": False, "items": [made]}
    assert api(f"DELETE /owners/{made['id']}") == (204, None)
    gone = {"code": "not_found", "message": f"There is no owner with id {made['id']}."}
    assert api(f"GET /owners/{made['id']}") == api(f"DELETE /owners/{made['id']}") == (404, gone)
    assert api(f"PUT /owners/{made['id']}", ADA)[0] == 404
    assert not api.episode.diff()


def test_put_clears_what_it_omits_and_patch_keeps_it(api):
    owner = api.ok("POST /owners", {**ADA, "city": "Leeds"})
    assert api.ok(f"PUT /owners/{owner['id']}", {**ADA, "phone": "1"}) == {**owner, "phone": "1", "city": None}
    pet = new_pet(api, weight_kg=4, chip="AB-123456")
    changed = api.ok(f"PATCH /pets/{pet['id']}", {"chip": None})
    assert (changed["weight_kg"], changed["chip"]) == (4, None) and changed["updated_at"] > pet["updated_at"]


def test_sending_back_what_was_read_changes_nothing(api):
    owner, pet = (api.ok(f"GET /{name}")["items"][0] for name in ("owners", "pets"))
    assert api.ok(f"PUT /owners/{owner['id']}", owner) == owner
    assert api.ok(f"PATCH /pets/{pet['id']}", pet) == pet
    assert not api.episode.world.written()


def test_a_client_cannot_set_what_is_read_only(api):
    made = api.ok("POST /owners", {**ADA, "id": 7, "created_at": "2001-01-01T00:00:00Z"})
    assert made["id"] != 7 and made["created_at"].startswith("2026")
    assert "id is not a parameter" in api.episode.call("create_owner", {**ADA, "id": 7}).text


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("POST /owners", {"name": "Ada"}, "email is required"),
        ("POST /owners", {**ADA, "email": "ada"}, 'is not a "email"'),
        ("POST /owners", {**ADA, "name": None}, "name"),
        ("POST /owners", b"{", "not valid JSON"),
        ("POST /owners", [ADA], "must be a JSON object"),
        ("POST /owners", None, "needs a body"),
        ("POST /pets", {"name": "Rex", "species": "dog", "owner_id": 1}, "there is no owner with id 1"),
        ("POST /pets", {"name": "Rex", "species": "yak", "owner_id": 1}, "species: must be one of"),
        ("GET /pets?limit=51", None, "limit"),
        ("GET /pets/rex", None, "pet_id"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(api, route, body, cause):
    status, error = api(route, body)
    assert status == 422 and cause in error["message"] and not api.episode.diff()


def test_a_nested_record_is_found_only_under_its_parent_and_goes_with_it(api):
    pet, other = new_pet(api), new_pet(api)
    booking = {"date": "2026-02-01", "reason": "Limp"}
    visit = api.ok(f"POST /pets/{pet['id']}/visits", booking)
    assert (visit["pet_id"], visit["status"]) == (pet["id"], "booked")
    assert api.ok(f"GET /pets/{pet['id']}/visits") == [visit] and api.ok(f"GET /pets/{other['id']}/visits") == []
    assert api(f"GET /pets/{other['id']}/visits/{visit['id']}")[0] == api("POST /pets/1/visits", booking)[0] == 404
    assert api(f"DELETE /owners/{pet['owner_id']}")[0] == 409
    api.ok(f"DELETE /pets/{pet['id']}")
    assert visit["id"] not in api.episode.world["visits"]
    assert api(f"DELETE /owners/{pet['owner_id']}")[0] == 204


def test_an_unknown_method_is_told_from_an_unknown_path(api):
    assert api("PUT /pets")[0] == 405 and api.response.headers["Allow"] == "GET, POST"
    assert api("GET /yaks")[0] == 404


def test_forks_and_faults_work_as_on_any_service(clinic):
    episode = clinic.start(faults=[{"kind": "timeout_after_write", "call": 1}])
    branch = episode.fork()
    result = episode.call("create_owner", ADA)
    assert (result.status, result.body["code"]) == (504, "gateway_timeout")
    assert len(episode.diff()) == 1 and not branch.diff()
