"""Kinds of spec that vendors write. What is written through each must read back."""

import pytest

import callgym
from tests.apis.inferred.service.specs import INTEGER, TEXT, Api, array, crud, operation, ref, spec, states, thing

NAMED = thing("name", name=TEXT)
RECORD = thing("id", "name", id=INTEGER, name=TEXT)
FLAG = {"type": "boolean"}


def choice(*values):
    return {"type": "string", "enum": list(values)}


def stateful(api):
    return set(states(api.suite).values()) == {"stateful"}


def test_twilio_shows_the_message_that_was_just_sent(data):
    episode = callgym.from_openapi(data / "own-api" / "twilio.json.gz").start()
    account = episode.call("ListAccount", {}).body["accounts"][0]["sid"]
    sent = {"AccountSid": account, "To": "+12025550101", "From": "+12025550102", "Body": "hello"}
    sid = episode.call("CreateMessage", sent).body["sid"]
    read = episode.call("FetchMessage", {"AccountSid": account, "Sid": sid}).body
    assert (read["body"], read["to"], read["from"]) == ("hello", "+12025550101", "+12025550102")
    assert episode.call("ListMessage", {"AccountSid": account, "To": "+12025550101"}).body["messages"][-1] == read


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ("FriendlyName", "friendly_name"),
        ("callback_url", "CallbackURL"),
        ("first-name", "firstName"),
        ("new_title", "title"),
        ("note_title", "title"),
        ("assign_to", "assigned_to"),
    ],
)
def test_a_parameter_sets_its_field_however_it_is_spelt(sent, shown):
    api = Api(spec(crud("/notes", "Note", thing(**{sent: TEXT})), Note=thing("id", id=TEXT, **{shown: TEXT})))
    id = api.ok("POST /notes", {sent: "one"})["id"]
    assert api.ok(f"GET /notes/{id}")[shown] == "one"
    api.ok(f"PATCH /notes/{id}", {sent: "two"})
    assert api.ok("GET /notes")[-1][shown] == "two" and stateful(api)


def test_a_write_may_give_its_fields_in_the_query():
    routes = crud("/cards", "Card", NAMED) | {"PATCH /cards/{id}": operation(ref("Card"), name=TEXT, notify=FLAG)}
    api = Api(spec(routes, Card=RECORD))
    id = api.ok("GET /cards")[0]["id"]
    api.ok(f"PATCH /cards/{id}?name=Moved")
    assert api.ok(f"GET /cards/{id}")["name"] == "Moved" and api(f"PATCH /cards/{id}?notify=true")[0] == 400


def test_a_list_that_is_sent_may_come_back_as_a_page():
    line = thing(sku=TEXT)
    cart = thing("id", id=TEXT, lines=thing("data", "has_more", data=array(line), has_more=FLAG))
    api = Api(spec(crud("/carts", "Cart", thing("lines", lines=array(line))), Cart=cart))
    id = api.ok("POST /carts", {"lines": [{"sku": "A"}]})["id"]
    assert api.ok(f"GET /carts/{id}")["lines"] == {"data": [{"sku": "A"}], "has_more": False} and stateful(api)


def test_a_required_field_that_comes_back_as_something_else_fails_its_operation():
    cart = thing("id", id=TEXT, name=TEXT, lines=thing(count=INTEGER))
    routes = crud("/carts", "Cart", thing("lines", name=TEXT, lines=array(TEXT)))
    assert states(callgym.from_openapi(spec(routes, Cart=cart)))["POST /carts"] == "failed"


def test_credentials_in_the_query_are_no_arguments():
    routes = crud("/pets", "Pet", NAMED)
    for each in routes.values():
        each["parameters"] += [{"name": x, "in": "query", "required": True, "schema": TEXT} for x in ("login", "key")]
    api = Api(spec(routes, Pet=RECORD))
    assert api.episode.call("create_pet", {"name": "Rex"}).ok and api.ok("GET /pets?key=1")[-1]["name"] == "Rex"


def test_an_idempotency_key_beside_the_record_changes_no_state():
    body = thing("booking", "idempotency_key", booking=NAMED, idempotency_key=TEXT)
    suite, diffs = callgym.from_openapi(spec(crud("/bookings", "Booking", body), Booking=RECORD)), []
    for key in "ab":
        api = Api(suite)
        assert api.ok("POST /bookings", {"booking": {"name": "Ada"}, "idempotency_key": key})["name"] == "Ada"
        diffs.append(api.episode.diff())
    assert diffs[0] == diffs[1] and stateful(api)


def test_each_entry_of_a_list_may_wrap_its_record():
    api = Api(spec(crud("/products", "Product", thing(product=NAMED)), Product=thing(product=RECORD)))
    assert api.ok("POST /products", {"product": {"name": "Tea"}}) == api.ok("GET /products")[-1] and stateful(api)


def test_a_path_that_ends_in_a_parameter_may_be_a_list():
    routes = crud("/repos/{space}", "Repo", NAMED) | crud("/repos/{space}/{id}/hooks", "Hook", NAMED, key="hook_id")
    assert stateful(Api(spec(routes, Repo=RECORD, Hook=RECORD)))


def test_a_path_takes_an_id_as_responses_show_it_and_as_the_spec_types_it():
    episode = callgym.from_openapi(spec(crud("/pets", "Pet", NAMED), Pet=RECORD)).start()
    pet = episode.call("list_pets", {}).body[0]
    assert [episode.call("get_pet", {"id": id}).body for id in (pet["id"], str(pet["id"]))] == [pet, pet]


def test_a_link_may_be_given_by_the_slug_where_its_description_says_so():
    body = thing(name=TEXT, team_id={**TEXT, "description": "The team's id or slug."}, home_team_id=TEXT)
    routes = crud("/teams", "Team", thing(slug=TEXT)) | crud("/bots", "Bot", body)
    api = Api(spec(routes, Team=thing("id", id=TEXT, slug=TEXT), Bot={"allOf": [body, thing("id", id=TEXT)]}))
    team = api.ok("POST /teams", {"slug": "dawn"})["id"]
    assert api.ok("POST /bots", {"team_id": "dawn"})["team_id"] == team
    assert api("POST /bots", {"home_team_id": "dawn"})[0] == 400


def test_each_operation_may_have_its_own_envelope():
    routes = {
        "POST /servers": operation(thing(server=ref("Server"), action=RECORD, password=TEXT), NAMED, status=201),
        "GET /servers/{id}": operation(thing(result=thing(cloud_server=ref("Server")))),
        "GET /servers": operation(thing(href=TEXT, next_page_uri=TEXT, found=array(ref("Server")))),
    }
    api = Api(spec(routes, Server=RECORD))
    made = api.ok("POST /servers", {"name": "web"})["server"]
    assert api.ok(f"GET /servers/{made['id']}")["result"]["cloud_server"] == made == api.ok("GET /servers")["found"][-1]


@pytest.mark.parametrize("brief", ["ProjectBrief", "Project"])
def test_projects_and_project_briefs_with_like_schemas_are_two_resources(brief):
    routes = crud("/projects", "Project", NAMED) | crud("/project_briefs", brief, NAMED)
    del routes["POST /project_briefs"]
    routes["POST /projects/{id}/project_briefs"] = operation(ref(brief), NAMED, status=201)
    api = Api(spec(routes, Project=RECORD, ProjectBrief=RECORD))
    project = api.ok("GET /projects")[0]["id"]
    made = api.ok(f"POST /projects/{project}/project_briefs", {"name": "Goals"})
    assert api.ok(f"GET /project_briefs/{made['id']}") == made and api(f"GET /projects/{made['id']}")[0] == 404
    assert [each.name for each in api.suite.inferred.resources] == ["projects", "project_briefs"] and stateful(api)


@pytest.mark.parametrize("key", ["gid", "sid", "uuid", "guid", "pk", "taskId"])
def test_ids_of_any_name_with_one_example_give_distinct_records(key):
    task = thing(**{key: {**TEXT, "example": "12345"}}, name={**TEXT, "example": "Buy milk"})
    routes = {
        "GET /tasks": operation(thing(data=array(ref("Task")))),
        f"GET /tasks/{{task_{key.removeprefix('task')}}}": operation(thing(data=ref("Task"))),
        f"PUT /tasks/{{task_{key.removeprefix('task')}}}": operation(thing(data=ref("Task")), thing(data=ref("Task"))),
    }
    api = Api(spec(routes, Task=task))
    tasks = api.ok("GET /tasks")["data"]
    assert len({each[key] for each in tasks}) == 30 and len({each["name"] for each in tasks}) > 20
    assert api.ok(f"GET /tasks/{tasks[3][key]}")["data"] == tasks[3] and stateful(api)


@pytest.mark.parametrize(
    ("field", "reference"),
    [
        ("service", ref("ServiceReference")),
        ("affected", thing("id", "type", id=TEXT, type=choice("service_reference"))),
        ("service", ref("Reference")),
    ],
)
def test_a_link_written_as_a_reference_points_at_a_record(field, reference):
    body = thing(field, title=TEXT, **{field: reference})
    schemas = {
        "Reference": thing("id", "type", id=TEXT, type=TEXT, summary=TEXT),
        "ServiceReference": {"allOf": [ref("Reference"), thing(type=choice("service_reference"))]},
        "Service": thing("id", id=TEXT, name=TEXT, type=choice("service")),
        "Incident": {"allOf": [body, thing("id", id=TEXT)]},
    }
    api = Api(spec(crud("/services", "Service", NAMED) | crud("/incidents", "Incident", body), **schemas))
    services = [each["id"] for each in api.ok("GET /services")]
    assert all(each[field]["id"] in services for each in api.ok("GET /incidents"))
    sent = {field: {"id": services[-1], "type": "service_reference"}}
    assert api.ok("POST /incidents", sent)[field]["id"] == services[-1] and stateful(api)
    assert api("POST /incidents", {field: {"id": "none", "type": "service_reference"}})[0] == 400


@pytest.mark.parametrize("tag", [choice("service"), choice("service", "service_reference"), TEXT])
def test_a_put_that_requires_only_the_type_erases_nothing(tag):
    body = thing("type", type=tag, name=TEXT, description=TEXT)
    routes = crud("/services", "Service", body) | {"PUT /services/{id}": operation(ref("Service"), body)}
    del routes["PATCH /services/{id}"]
    api = Api(spec(routes, Service={"allOf": [body, thing("id", id=TEXT)]}))
    before = api.ok("GET /services")[0]
    assert (
        api.ok(f"PUT /services/{before['id']}", {"type": "service", "name": "Web"})["description"]
        == before["description"]
    )


def test_a_put_that_clears_says_so_to_the_agent():
    body = thing("name", name=TEXT, note=TEXT)
    routes = crud("/teams", "Team", body) | {"PUT /teams/{id}": operation(ref("Team"), body)}
    suite = callgym.from_openapi(spec(routes, Team={"allOf": [body, RECORD]}))
    assert "left out are cleared" in suite.operations["replace_team"].description
    assert "cleared" not in suite.operations["update_team"].description


def json_api():
    def linkage(type):
        return thing("id", "type", id=TEXT, type=choice(type))

    def document(type, *required, **parts):
        return thing("data", data=thing("type", *required, id=TEXT, type=choice(type), **parts))

    attributes = thing(title=TEXT, wordCount=INTEGER)
    related = thing(writer=thing(data=linkage("people")), tags=thing(data=array(linkage("tags"))))
    shown = {
        "articles": document("articles", "id", attributes=attributes, relationships=related),
        "people": document("people", "id", attributes=NAMED),
        "tags": document("tags", "id", attributes=NAMED),
    }
    routes, tags = {}, thing("data", data=array(linkage("tags")))
    for name, one in shown.items():
        routes[f"GET /{name}"] = operation(thing(data=array(one["properties"]["data"]), links=thing(next=TEXT)))
        routes[f"GET /{name}/{{id}}"] = operation(one)
    routes["POST /articles"] = operation(
        shown["articles"], document("articles", attributes=attributes, relationships=related)
    )
    routes["PATCH /articles/{id}"] = operation(shown["articles"], shown["articles"])
    routes["GET /articles/{id}/relationships/tags"] = operation(tags)
    routes |= {
        f"{method} /articles/{{id}}/relationships/tags": operation(None, tags, status=204)
        for method in ("POST", "DELETE")
    }
    return spec(routes)


def test_json_api_attributes_and_relationships_read_back():
    api = Api(json_api())
    writer, tag = (
        {key: api.ok(f"GET /{name}")["data"][0][key] for key in ("id", "type")} for name in ("people", "tags")
    )
    sent = {"attributes": {"title": "Tides", "wordCount": 5}, "relationships": {"writer": {"data": writer}}}
    id = api.ok("POST /articles", {"data": {"type": "articles", **sent}})["data"]["id"]
    api.ok(f"PATCH /articles/{id}", {"data": {"type": "articles", "id": id, "attributes": {"wordCount": 6}}})
    api.ok(f"POST /articles/{id}/relationships/tags", {"data": [tag]})
    read = api.ok(f"GET /articles/{id}")["data"]
    assert read["attributes"] == {"title": "Tides", "wordCount": 6}
    assert read["relationships"] == {"writer": {"data": writer}, "tags": {"data": [tag]}}
    assert api.ok(f"GET /articles/{id}/relationships/tags") == {"data": [tag]}
    assert "failed" not in states(api.suite).values()


def test_own_records_are_written_as_json_api_shows_them():
    records = {"people": [{"id": "1", "type": "people", "attributes": {"name": "Ada"}}]}
    assert Api(json_api(), records=records).ok("GET /people")["data"] == records["people"]


def test_swagger_2_is_a_service():
    pet = {"200": {"description": "", "schema": {"$ref": "#/definitions/Pet"}}}
    id = {"name": "id", "in": "path", "required": True, "type": "integer"}
    body = {"name": "pet", "in": "body", "required": True, "schema": NAMED}
    paths = {
        "/pets": {"post": {"parameters": [body], "responses": pet}},
        "/pets/{id}": {
            "parameters": [id],
            "get": {"responses": pet},
            "post": {"parameters": [{"name": "name", "in": "formData", "type": "string"}], "responses": pet},
        },
    }
    api = Api({"swagger": "2.0", "basePath": "/v2", "paths": paths, "definitions": {"Pet": RECORD}})
    made = api.ok("POST /v2/pets", {"name": "Rex"})
    assert api(f"POST /v2/pets/{made['id']}", b"name=Max", "application/x-www-form-urlencoded")[0] == 200
    assert api.ok(f"GET /v2/pets/{made['id']}") == {**made, "name": "Max"} and stateful(api)


USERS = operation(array(ref("User")))
WAYS = {
    "in the path": (
        {"PUT /teams/{id}/members/{user_id}": operation(), "DELETE /teams/{id}/members/{user_id}": operation()},
        lambda user: [(f"PUT {{}}/members/{user}", None), (f"DELETE {{}}/members/{user}", None)],
    ),
    "one in the body": (
        {
            "POST /teams/{id}/members": operation(None, thing("user_id", user_id=INTEGER)),
            "DELETE /teams/{id}/members/{user_id}": operation(),
        },
        lambda user: [("POST {}/members", {"user_id": user}), (f"DELETE {{}}/members/{user}", None)],
    ),
    "a list in the body": (
        {f"{x} /teams/{{id}}/members": operation(None, thing(user_ids=array(INTEGER))) for x in ("POST", "DELETE")},
        lambda user: [(f"{x} {{}}/members", {"user_ids": [user]}) for x in ("POST", "DELETE")],
    ),
    "joined in the query": (
        {f"{x} /teams/{{id}}/members": operation(ids=TEXT) for x in ("PUT", "DELETE")},
        lambda user: [(f"{x} {{}}/members?ids={user},{user}", None) for x in ("PUT", "DELETE")],
    ),
    "by a verb": (
        {f"POST /teams/{{id}}/{x}Member": operation(None, thing(user=INTEGER)) for x in ("add", "remove")},
        lambda user: [(f"POST {{}}/{x}Member", {"user": user}) for x in ("add", "remove")],
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_members_are_added_listed_and_removed_and_nobody_is_deleted(way):
    routes, calls = WAYS[way]
    routes = crud("/users", "User", NAMED) | crud("/teams", "Team", NAMED) | routes | {"GET /teams/{id}/members": USERS}
    api = Api(spec(routes, Team=RECORD, User=RECORD))
    team, user = f"/teams/{api.ok('GET /teams')[0]['id']}", api.ok("GET /users")[-1]
    before = api.ok(f"GET {team}/members")
    (add, added), (remove, removed) = calls(user["id"])
    for _ in range(2):
        api.ok(add.format(team), added)
    assert api.ok(f"GET {team}/members") == [*before, user] and before
    api.ok(remove.format(team), removed)
    assert api.ok(f"GET {team}/members") == before and not api.episode.diff() and stateful(api)
    assert api(calls(1)[0][0].format(team), calls(1)[0][1])[0] in (400, 404)


def test_the_two_sides_of_a_membership_agree_and_a_deleted_member_leaves():
    routes = crud("/users", "User", NAMED) | crud("/teams", "Team", NAMED) | {"GET /teams/{id}/users": USERS}
    routes |= {"PUT /teams/{id}/users/{user_id}": operation(), "DELETE /users/{id}/teams/{team_id}": operation()}
    api = Api(spec(routes | {"GET /users/{id}/teams": operation(array(ref("Team")))}, Team=RECORD, User=RECORD))
    team, user = api.ok("POST /teams", {"name": "Dawn"}), api.ok("POST /users", {"name": "Ada"})
    api.ok(f"PUT /teams/{team['id']}/users/{user['id']}")
    assert api.ok(f"GET /users/{user['id']}/teams") == [team]
    api.ok(f"DELETE /users/{user['id']}/teams/{team['id']}")
    assert api.ok(f"GET /teams/{team['id']}/users") == []
    api.ok(f"PUT /teams/{team['id']}/users/{user['id']}")
    api.ok(f"DELETE /users/{user['id']}")
    api.ok(f"DELETE /teams/{team['id']}")
    assert not api.episode.diff()


def orders(verb, **fields):
    routes = crud("/orders", "Order", NAMED) | {f"POST /orders/{{id}}{verb}": operation(ref("Order"))}
    return spec(routes, Order={"allOf": [RECORD, thing(**fields)]})


@pytest.mark.parametrize(
    ("verb", "fields", "after"),
    [
        ("/cancel", {"status": choice("open", "CANCELLED")}, {"status": "CANCELLED"}),
        (":ship", {"state": choice("new", "shipped")}, {"state": "shipped"}),
        ("/actions/mark_as_paid", {"status": {**TEXT, "description": "`due` or `paid`"}}, {"status": "paid"}),
        ("/archive", {"is_archived": FLAG}, {"is_archived": True}),
        ("/disable", {"enabled": FLAG}, {"enabled": False}),
        ("/void", {"status": choice("open", "void"), "voided_at": TEXT}, {"voided_at": "2026-01-15T09:00:01Z"}),
    ],
)
def test_an_action_sets_the_status_that_its_verb_names(verb, fields, after):
    api = Api(orders(verb, **fields))
    made = api.ok("POST /orders", {"name": "Tea"})
    assert not after.items() <= made.items()
    api.ok(f"POST /orders/{made['id']}{verb}")
    assert api.ok(f"GET /orders/{made['id']}").items() >= after.items() and stateful(api)


def test_an_action_whose_verb_names_no_state_is_not_offered_and_never_succeeds():
    api = Api(orders("/expedite", status=choice("open", "closed")))
    status, error = api(f"POST /orders/{api.ok('GET /orders')[0]['id']}/expedite")
    assert status == 501 and "is not simulated" in error["message"]
    assert api.episode.call("post_orders_expedite", {}).failure == "unknown_tool"
    assert "POST /orders/{id}/expedite (post_orders_expedite): " in str(api.suite.inferred)


def test_a_new_record_is_in_the_state_that_lists_show_by_default():
    routes = crud("/bugs", "Bug", NAMED)
    routes["GET /bugs"] = operation(array(ref("Bug")), state={**choice("open", "closed", "all"), "default": "open"})
    api = Api(spec(routes, Bug=thing("id", "state", id=INTEGER, name=TEXT, state=TEXT)))
    assert api.ok("POST /bugs", {"name": "Leak"}) == api.ok("GET /bugs")[-1]
