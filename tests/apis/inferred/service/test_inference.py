"""Specs as teams write them."""

import datetime
import uuid

import pytest
from fastapi import FastAPI
from pydantic import BaseModel, Field

import callgym
from callgym.diagnose.check import check
from tests.apis.inferred.service.specs import INTEGER, TEXT, Api, array, crud, operation, ref, spec, states, thing

NAMED = thing("name", name=TEXT)
RECORD = thing("id", "name", id=INTEGER, name=TEXT)


def fastapi_spec():
    class TeamOut(BaseModel):
        id: int
        name: str

    class HeroIn(BaseModel):
        name: str
        age: int | None = Field(None, gt=0)
        rank: int = 3
        team_id: int | None = None

    class HeroOut(HeroIn):
        id: uuid.UUID
        created_at: datetime.datetime

    class HeroWithTeam(HeroOut):
        team: TeamOut | None = None

    class TeamWithHeroes(TeamOut):
        heroes: list[HeroOut]

    class HeroPatch(BaseModel):
        name: str | None = None
        age: int | None = None
        team_id: int | None = None

    class Named(BaseModel):
        name: str

    app = FastAPI(telemetry={"auto_configure": False})

    @app.post("/heroes/", response_model=HeroOut)
    def create_hero(hero: HeroIn): ...
    @app.get("/heroes/", response_model=list[HeroOut])
    def read_heroes(skip: int = 0, limit: int = 100, name: str | None = None): ...
    @app.get("/heroes/{hero_id}", response_model=HeroWithTeam)
    def read_hero(hero_id: uuid.UUID): ...
    @app.patch("/heroes/{hero_id}", response_model=HeroOut)
    def update_hero(hero_id: uuid.UUID, hero: HeroPatch): ...
    @app.delete("/heroes/{hero_id}")
    def delete_hero(hero_id: uuid.UUID): ...
    @app.post("/teams/", response_model=TeamOut)
    def create_team(team: Named): ...
    @app.get("/teams/{team_id}", response_model=TeamWithHeroes)
    def read_team(team_id: int): ...
    @app.post("/memos")
    def create_memo(memo: Named): ...
    @app.get("/memos")
    def read_memos(): ...
    @app.get("/memos/{memo_id}")
    def read_memo(memo_id: int): ...
    @app.get("/health")
    def health(): ...

    return app.openapi()


@pytest.fixture(scope="module")
def heroes():
    return callgym.from_openapi(fastapi_spec())


def test_fastapis_output_is_stateful_with_its_relations(heroes):
    api = Api(heroes)
    assert [route for route, state in states(heroes).items() if state != "stateful"] == ["GET /health"]
    team = api.ok("POST /teams/", {"name": "Dawn"})
    hero = api.ok("POST /heroes", {"name": "Ada", "team_id": team["id"]})
    assert uuid.UUID(hero["id"]) and (hero["age"], hero["rank"]) == (None, 3)
    assert api.ok(f"GET /heroes/{hero['id']}") == {**hero, "team": team}
    assert api.ok(f"GET /teams/{team['id']}") == {**team, "heroes": [hero]}
    assert api.ok("GET /heroes/?name=Ada") == [hero]
    assert api.ok(f"PATCH /heroes/{hero['id']}", {"team_id": None, "age": 9}) == {**hero, "team_id": None, "age": 9}


def test_fastapis_errors_have_its_shapes(heroes):
    api = Api(heroes)
    assert api("GET /teams/1") == (404, {"detail": "There is no team with id 1."})
    status, error = api("POST /heroes/", {"name": "Ada", "team_id": 1})
    assert status == 422 and error["detail"][0]["msg"] == "team_id: there is no team with id 1."


def test_null_is_refused_for_a_field_that_every_response_must_hold(heroes):
    api = Api(heroes)
    hero = api.ok("GET /heroes/")[0]
    assert api(f"PATCH /heroes/{hero['id']}", {"name": None})[0] == 422 and not api.episode.diff()


def test_routes_with_no_response_model_show_what_was_sent(heroes):
    api = Api(heroes)
    memo = api.ok("POST /memos", {"name": "Milk"})
    assert memo == {"id": memo["id"], "name": "Milk"} == api.ok(f"GET /memos/{memo['id']}") == api.ok("GET /memos")[-1]


def test_tasks_from_fastapis_output_pass_check(heroes):
    assert check(heroes.load(size=7)).findings == []


def test_tools_without_operation_ids_are_named_for_what_they_do():
    routes = crud("/categories", "Category", NAMED) | {"POST /categories/{id}/merge": operation()}
    names = list(callgym.from_openapi(spec(routes, Category=RECORD)).operations)
    assert names == [
        *("list_categories", "create_category", "get_category", "update_category", "delete_category"),
        "post_categories_merge",
    ]


def test_wrapped_requests_and_responses_are_seen_through():
    answer, body = thing("data", data=ref("User"), success={"type": "boolean"}), thing("user", user=NAMED)
    routes = {"POST /users": operation(answer, body), "GET /users/{id}": operation(answer)}
    api = Api(spec(routes, User=RECORD))
    made = api.ok("POST /users", {"user": {"name": "Ada"}})
    assert made["success"] and made["data"]["name"] == "Ada" and api.ok(f"GET /users/{made['data']['id']}") == made


def test_a_resource_at_a_nested_and_a_flat_path_is_one():
    task = thing("id", id=INTEGER, name=TEXT, projectId=INTEGER)
    routes = crud("/projects", "Project", NAMED) | {
        "POST /projects/{id}/tasks": operation(ref("Task"), NAMED),
        "GET /projects/{id}/tasks": operation(array(ref("Task"))),
        "GET /tasks/{taskId}": operation(ref("Task")),
    }
    api = Api(spec(routes, Project=RECORD, Task=task))
    project = api.ok("POST /projects", {"name": "Move"})["id"]
    made = api.ok(f"POST /projects/{project}/tasks", {"name": "Pack"})
    assert made["projectId"] == project and [api.ok(f"GET /tasks/{made['id']}")] == api.ok(
        f"GET /projects/{project}/tasks"
    )
    api.ok(f"DELETE /projects/{project}")
    assert api(f"GET /tasks/{made['id']}")[0] == 404


def test_leaving_a_team_clears_the_link_and_deletes_nobody():
    routes = crud("/users", "User", NAMED) | crud("/teams", "Team", NAMED)
    routes |= {
        "DELETE /teams/{id}/users/{user_id}": operation(),
        "GET /teams/{id}/users": operation(array(ref("User"))),
    }
    routes["GET /users/{id}/friends"] = operation(array(ref("User")))
    api = Api(spec(routes, Team=RECORD, User=thing("id", id=INTEGER, name=TEXT, team_id=INTEGER)))
    assert [route for route, state in states(api.suite).items() if state != "stateful"] == ["GET /users/{id}/friends"]
    user, other = api.ok("GET /users")[:2]
    assert user in api.ok(f"GET /teams/{user['team_id']}/users")
    api.ok(f"DELETE /teams/{user['team_id']}/users/{user['id']}")
    assert "team_id" not in api.ok(f"GET /users/{user['id']}")
    api.ok(f"DELETE /teams/{other['team_id']}")
    assert api(f"GET /users/{other['id']}")[0] == 200


def test_a_name_that_the_client_chooses_is_a_key_under_each_parent():
    label = thing("name", name=TEXT, color=TEXT)
    api = Api(spec(crud("/{tenant}/labels", "Label", label, key="name"), Label=label))
    assert [api(f"POST /{each}/labels", {"name": "a/b"})[0] for each in ("one", "two", "one")] == [201, 201, 409]
    api.ok("DELETE /one/labels/a%2Fb")
    assert api("GET /one/labels/a%2Fb")[0] == 404 and api.ok("GET /two/labels") == [{"name": "a/b"}]
    status, error = api("PATCH /two/labels/a%2Fb", {"name": "c"})
    assert status == 400 and "changing it is not simulated" in error["message"]


def test_put_creates_where_there_is_no_other_way_to():
    flag = thing("key", "on", key=TEXT, on={"type": "boolean"})
    routes = {"PUT /flags/{key}": operation(ref("Flag"), flag), "GET /flags/{key}": operation(ref("Flag"))}
    api = Api(spec(routes, Flag=flag))
    assert api("GET /flags/beta")[0] == 404
    assert api.episode.call("replace_flag", {"key": "beta", "on": True}).ok
    assert api.ok("GET /flags/beta") == {"key": "beta", "on": True}


def test_each_parent_has_its_own_settings_from_the_start():
    settings = thing(theme={"type": "string", "default": "light"})
    routes = crud("/users", "User", NAMED)
    routes |= {
        "GET /users/{id}/settings": operation(settings),
        "PATCH /users/{id}/settings": operation(settings, settings),
    }
    api = Api(spec(routes, User=RECORD))
    one, two = (f"/users/{each['id']}/settings" for each in api.ok("GET /users")[:2])
    api.ok(f"PATCH {one}", {"theme": "dark"})
    assert [api.ok(f"GET {each}")["theme"] for each in (one, two)] == ["dark", "light"]
    api.ok(f"PATCH {one}", {"theme": "light"})
    assert not api.episode.diff() and api("GET /users/1/settings")[0] == 404


def test_a_secret_is_stored_and_never_shown():
    user = thing("id", "password", id={**INTEGER, "readOnly": True}, name=TEXT, password={**TEXT, "writeOnly": True})
    api = Api(spec(crud("/users", "User", user), User=user))
    assert "password" not in api.ok("POST /users", {"name": "Ada", "password": "tide"})
    assert api.episode.diff()[0].after["password"] == "tide"


def test_a_schema_that_holds_itself_is_linked_and_shown_to_a_fixed_depth():
    folder = thing("id", id=TEXT, name=TEXT, parent=ref("Folder"))
    api = Api(spec(crud("/folders", "Folder", thing(name=TEXT, parent=thing(id=TEXT))), Folder=folder))
    id = api.ok("POST /folders", {"name": "Loop"})["id"]
    assert api.ok(f"PATCH /folders/{id}", {"parent": {"id": id}})["parent"]["parent"]["parent"] == {"id": id}
    assert api(f"PATCH /folders/{id}", {"parent": {"id": "nowhere"}})[0] == 400


def test_a_bare_word_is_text_and_an_id_of_nothing_known_is_reported():
    order = thing("id", id=TEXT, comment=TEXT, coupon_id=TEXT, total=INTEGER)
    routes = crud("/comments", "Comment", NAMED) | crud("/orders", "Order", thing(comment=TEXT, coupon_id=TEXT))
    api = Api(spec(routes, Order=order, Comment=thing(id=TEXT, name=TEXT)))
    assert api("POST /orders", {"comment": "Ring twice", "coupon_id": "x"})[0] == 201
    orders = api.suite.inferred.resources[1]
    assert (orders.links, orders.unlinked, orders.constant) == ({}, ["coupon_id"], ["total"])


def test_a_field_may_have_any_name():
    body = thing(world=TEXT, self=TEXT, **{"first-name": TEXT})
    api = Api(spec(crud("/maps", "Map", body), Map={"allOf": [body, thing(id=INTEGER)]}))
    sent = {"world": "a", "self": "b", "first-name": "c"}
    assert api.ok("POST /maps", sent).items() > sent.items()


def test_an_unknown_field_deep_in_a_closed_schema_is_named():
    body = thing(name=TEXT, home=ref("Home"))
    home = {**thing(city=TEXT), "additionalProperties": False}
    api = Api(spec(crud("/users", "User", body), User=RECORD, Home=home))
    assert "home.cty is not a parameter" in api("POST /users", {"home": {"cty": "Leeds"}})[1]["message"]


def test_an_invalid_schema_costs_only_its_operation():
    routes = crud("/users", "User", NAMED)
    routes["POST /users"] = operation(ref("User"), thing(name={"type": "string", "pattern": "(["}))
    found = states(callgym.from_openapi(spec(routes, User=RECORD)))
    assert (found["POST /users"], found["GET /users"]) == ("not simulated", "stateful")
