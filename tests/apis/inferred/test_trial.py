"""The trial can fail: each handler is broken in turn, and the trial says which operation is at fault."""

import pytest

import callgym
from callgym.apis.inferred.service.handlers import Handler
from callgym.apis.inferred.service.member_handlers import MemberHandler
from tests.apis.inferred.service.specs import INTEGER, TEXT, Api, array, crud, operation, ref, spec, thing

SOURCE = spec(
    crud("/teams", "Team", thing(name=TEXT))
    | {
        "POST /teams/{id}/close": operation(ref("Team")),
        "GET /users": operation(array(ref("User"))),
        "GET /users/{id}": operation(ref("User")),
        "GET /teams/{id}/users": operation(array(ref("User"))),
        "PUT /teams/{id}/users/{user_id}": operation(status=204),
        "DELETE /teams/{id}/users/{user_id}": operation(status=204),
    },
    Team=thing("id", id=INTEGER, name=TEXT, status={"type": "string", "enum": ["open", "closed"]}),
    User=thing("id", id=INTEGER, email=TEXT),
)


def failures(suite):
    return {each.route: each.does for each in suite.inferred.operations if each.state == "failed"}


def forgetful(real):
    """It answers as the real one does, and stores nothing."""
    return lambda self, world, arguments: real(self, world.fork(), arguments)


def of_another(real):
    return lambda self, world, arguments: real(self, world, arguments) | {"id": 7}


def empty(_):
    return lambda *_: []


def exclusive(_):
    return MemberHandler.set_members


def crashing(_):
    return lambda *_: 1 / 0


def test_sound_handlers_pass():
    assert failures(callgym.from_openapi(SOURCE)) == {}


@pytest.mark.parametrize(
    ("handler", "action", "spoil", "route", "cause"),
    [
        (Handler, "create", forgetful, "POST /teams", "it stores no team"),
        (Handler, "update", forgetful, "PATCH /teams/{id}", "nothing that it was sent was read back"),
        (Handler, "act", forgetful, "POST /teams/{id}/close", "its status was not read back"),
        (Handler, "delete", forgetful, "DELETE /teams/{id}", "the team is still shown afterwards"),
        (Handler, "read", of_another, "GET /teams/{id}", "it does not show a team that is there"),
        (Handler, "list", empty, "GET /teams", "it does not show a team that is there"),
        (MemberHandler, "add_members", forgetful, "PUT /teams/{id}/users/{user_id}", "was not read back"),
        (MemberHandler, "add_members", exclusive, "PUT /teams/{id}/users/{user_id}", "it loses another of these"),
        (MemberHandler, "remove_members", forgetful, "DELETE /teams/{id}/users/{user_id}", "was not read back"),
    ],
)
def test_a_broken_handler_fails(monkeypatch, handler, action, spoil, route, cause):
    monkeypatch.setattr(handler, action, spoil(getattr(handler, action)))
    found = failures(callgym.from_openapi(SOURCE))
    assert cause in found[route]
    assert {each.split()[0] for each in found} == {route.split()[0]}


def test_a_handler_that_crashes_is_not_offered(monkeypatch):
    monkeypatch.setattr(Handler, "delete", crashing(Handler.delete))
    api = Api(SOURCE)
    assert failures(api.suite) == {"DELETE /teams/{id}": "the handler of delete_team crashed with ZeroDivisionError"}
    assert "delete_team" not in api.episode.tools and api("DELETE /teams/1")[0] == 501
