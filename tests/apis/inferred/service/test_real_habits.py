"""Habits of real APIs that a comparison with recordings showed."""

import pytest

from tests.apis.inferred.service.specs import INTEGER, TEXT, Api, crud, operation, ref, spec, thing

FORM = "application/x-www-form-urlencoded"


def orders(*required, **fields):
    return spec(crud("/orders", "Order", thing(note=TEXT)), Order=thing("id", *required, id=TEXT, note=TEXT, **fields))


@pytest.mark.parametrize("has_action", [False, True])
@pytest.mark.parametrize(
    ("listed", "first"),
    [(["canceled", "complete", "open"], "open"), (["placed", "canceled", "open"], "placed")],
)
def test_a_new_record_has_not_ended(listed, first, has_action):
    document = orders("status", status={"type": "string", "enum": listed})
    if has_action:
        document["paths"]["/orders/{id}/cancel"] = {"post": operation(ref("Order"))}
    assert Api(document).ok("POST /orders", {"note": "Rush"})["status"] == first


def test_a_documented_location_leads_to_the_new_record():
    document = orders()
    api = Api(document)
    api.ok("POST /orders", {"note": "Rush"})
    assert "Location" not in api.response.headers
    document["paths"]["/orders"]["post"]["responses"][201]["headers"] = {"Location": {"schema": TEXT}}
    api = Api(document)
    made = api.ok("POST /orders", {"note": "Rush"})
    assert api.response.headers["Location"] == f"http://gym/e/orders/{made['id']}"
    assert api.ok(f"GET {api.response.headers['Location']}") == made


@pytest.fixture(scope="module")
def forms():
    body = thing(note=TEXT, title=TEXT, due={"anyOf": [INTEGER, {"type": "string", "enum": ["now"]}]})
    routes = crud("/orders", "Order", body)
    for each in routes.values():
        if "requestBody" in each:
            each["requestBody"] = {"content": {FORM: {"schema": body}}}
    return Api(spec(routes, Order=thing("id", id=TEXT, note={"type": ["string", "null"]}, title=TEXT, due=INTEGER)))


def test_an_empty_field_of_a_form_is_null_where_the_record_allows_that(forms):
    _, made = forms("POST /orders", b"note=Rush&title=Tea", FORM)
    _, changed = forms(f"PATCH /orders/{made['id']}", b"note=&title=", FORM)
    assert (made["note"], changed["note"], changed["title"]) == ("Rush", None, "")


def test_an_offered_word_that_no_record_can_show_is_called_not_simulated(forms):
    assert forms("POST /orders", b"due=now", FORM) == (400, {"message": 'The value "now" of due is not simulated.'})
