"""Requests that mean the same leave the same records, and no valid request crashes a handler."""

import pytest

import callgym
from tests.apis.inferred.service.specs import INTEGER, TEXT, Api, array, crud, operation, ref, spec, thing

COUNT = {"anyOf": [INTEGER, TEXT]}
FIELDS = {
    "title": TEXT,
    "price": TEXT,
    "due": {**TEXT, "format": "date-time"},
    "place": thing(city=TEXT, zip={"type": ["string", "null"]}, country={**TEXT, "default": "US"}),
    "owner": ref("User"),
    "watcher_ids": array(INTEGER),
}
SENT = thing(
    **FIELDS, tags={"type": ["array", "null"], "items": TEXT}, rank={"type": ["integer", "null"], "default": 3}
)
SOURCE = spec(
    crud("/users", "User", thing(name=TEXT))
    | crud("/tickets", "Ticket", SENT)
    | {
        "GET /tickets": operation(
            array(ref("Ticket")), limit=COUNT, page=COUNT, offset=COUNT, min_price=COUNT, sort=TEXT
        ),
        "PUT /tickets/{id}/watchers/{user_id}": operation(array(ref("User")), limit={**INTEGER, "default": 1}),
        "DELETE /tickets/{id}/watchers/{user_id}": operation(status=204),
    },
    User=thing(id=INTEGER, name=TEXT),
    Ticket=thing("id", id=INTEGER, **FIELDS, tags=array(TEXT), rank=INTEGER),
)
RECORDS = {
    "users": [{"id": id, "name": f"User {id}"} for id in (1, 2, 3)],
    "tickets": [
        {"id": id, "price": price, "watcher_ids": [1, 2], "tags": ["old"], "rank": 9}
        for id, price in enumerate(["100.00", "9.50", "20.00"], 1)
    ],
}


@pytest.fixture(scope="module")
def suite():
    return callgym.from_openapi(SOURCE, records=RECORDS)


@pytest.mark.parametrize("route", ["POST /tickets", "PATCH /tickets/1"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"due": "2026-02-01T10:00:00Z"}, {"due": "2026-02-01T10:00:00.000+00:00"}),
        ({"due": "2026-02-01T10:00:00.5Z"}, {"due": "2026-02-01T10:00:00.500Z"}),
        ({"place": {"city": "Waco"}}, {"place": {"city": "Waco", "zip": None, "country": "US"}}),
        ({"tags": []}, {"tags": None}),
        ({"rank": 3}, {"rank": None}),
        ({"watcher_ids": [3]}, {"watcher_ids": [3, 3]}),
    ],
)
def test_requests_that_mean_the_same_store_the_same(suite, route, first, second):
    apis = [Api(suite), Api(suite)]
    for api, body in zip(apis, (first, second), strict=True):
        assert first.keys() <= api.ok(route, body).keys()
    assert apis[0].episode.diff() == apis[1].episode.diff() != []


def test_the_same_links_in_another_order_are_no_change(suite):
    api = Api(suite)
    api.ok("PATCH /tickets/1", {"watcher_ids": [2, 1]})
    api.ok("DELETE /tickets/2/watchers/1")
    api.ok("PUT /tickets/2/watchers/1")
    assert not api.episode.diff()


def test_a_sole_record_that_is_put_back_as_it_was_is_no_change():
    mode = thing(mode={**TEXT, "default": "dark"})
    source = spec({"GET /settings": operation(mode), "PATCH /settings": operation(mode, mode)})
    for records in {}, {"settings": [{"mode": "dark"}]}:
        api = Api(source, records=records)
        for value, is_changed in ("dark", False), ("light", True), ("dark", False):
            api.ok("PATCH /settings", {"mode": value})
            assert bool(api.episode.diff()) == is_changed


def test_a_link_without_a_key_is_refused(suite):
    status, error = Api(suite)("POST /tickets", {"owner": {"name": "Nobody"}})
    assert status == 400 and "give the id of a user" in error["message"]


@pytest.mark.parametrize("key", ["", True, [1], {"id": 1}])
def test_a_key_that_no_path_could_name_is_refused(key):
    item = thing(id={"type": ["string", "boolean", "array", "object"]}, name=TEXT)
    assert Api(spec(crud("/items", "Item", item), Item=item))("POST /items", {"id": key})[0] == 400


@pytest.mark.parametrize("name", ["limit", "page", "offset"])
def test_a_word_for_a_count_is_refused(suite, name):
    api = Api(suite)
    assert api(f"GET /tickets?{name}=all") == (400, {"message": f'The value "all" of {name} is not simulated.'})
    assert api.ok(f"GET /tickets?{name}=1")


def test_a_decimal_in_text_is_compared_as_a_number(suite):
    assert [each["price"] for each in Api(suite).ok("GET /tickets?min_price=10&sort=price")] == ["20.00", "100.00"]


def test_a_write_may_answer_with_the_first_page_of_members(suite):
    assert Api(suite).ok("PUT /tickets/1/watchers/3") == [{"id": 1, "name": "User 1"}]


def test_json_apis_patch_replaces_a_relationship():
    def record(kind, **more):
        return thing("id", "type", id=TEXT, type={"enum": [kind]}, attributes=thing(name=TEXT), **more)

    tags = thing(data=array(thing("id", "type", id=TEXT, type={"enum": ["tags"]})))
    routes = {"GET /posts/{id}/relationships/tags": operation(tags)}
    routes["PATCH /posts/{id}/relationships/tags"] = operation(None, tags, status=204)
    for kind, shown in ("tags", record("tags")), ("posts", record("posts", relationships=thing(tags=tags))):
        routes |= {
            f"GET /{kind}": operation(thing(data=array(shown))),
            f"GET /{kind}/{{id}}": operation(thing(data=shown)),
        }
    api = Api(spec(routes))
    path = f"/posts/{api.ok('GET /posts')['data'][0]['id']}/relationships/tags"
    wanted = {"data": [{"id": api.ok("GET /tags")["data"][-1]["id"], "type": "tags"}]}
    api.ok(f"PATCH {path}", wanted)
    assert api.ok(f"GET {path}") == wanted
