"""`verify` on a service that was made from a spec."""

import json

import pytest

from callgym.fidelity.verification import verify
from tests.apis.inferred.service.specs import CLINIC, INTEGER, TEXT, crud, operation, spec, thing


def test_a_service_fits_the_spec_that_it_was_made_from(cli):
    assert cli("verify", CLINIC, "--spec", CLINIC).code == 0


@pytest.fixture
def replayed(tmp_path):
    routes = {
        **crud("/authors", "Author", thing("name", name=TEXT)),
        **crud("/authors/{author_id}/books", "Book", thing("title", title=TEXT)),
        **crud("/contracts", "Contract", thing(renews=TEXT)),
        "POST /translate": operation(thing(text=TEXT), thing(text=TEXT)),
    }
    document = spec(
        routes,
        Author=thing("id", id=INTEGER, name=TEXT, born=INTEGER),
        Book=thing("id", id=INTEGER, title=TEXT, pages=INTEGER),
        Contract=thing("id", id=TEXT, renews=TEXT),
    )
    (tmp_path / "books.json").write_text(json.dumps(document))

    def replay(*exchanges):
        lines = [
            {
                "method": method,
                "uri": f"https://staging.example.com{path}",
                "request_headers": {"content-type": "application/json"},
                "request_body": "" if sent is None else json.dumps(sent),
                "status": status,
                "response_body": answer,
            }
            for method, path, sent, status, answer in exchanges
        ]
        (tmp_path / "traffic.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return verify(str(tmp_path / "books.json"), recordings=[tmp_path / "traffic.jsonl"]).recordings

    return replay


@pytest.mark.parametrize(("name_read", "matched"), [("Ada", 2), ("Another", 1)])
def test_a_recording_from_staging_with_serial_ids_is_replayed(replayed, name_read, matched):
    found = replayed(
        ("POST", "/authors", {"name": "Ada"}, 201, {"id": 7, "name": "Ada"}),
        ("GET", "/authors/7", None, 200, {"id": 7, "name": name_read}),
    )
    assert (found.matched, found.matched_on_seeded) == (matched, 0)


def test_a_record_takes_its_recorded_number_only_once(replayed):
    found = replayed(
        ("POST", "/authors", {"name": "Ada"}, 201, {"id": 7, "name": "Ada"}),
        ("GET", "/authors/7", None, 200, {"id": 8, "name": "Ada"}),
    )
    assert [each.verdict for each in found.outcomes] == ["matched", "different"]


def test_what_a_recording_takes_for_granted_is_seeded(replayed):
    found = replayed(
        ("GET", "/authors/7/books", None, 200, [{"id": 3, "title": "Emma", "pages": 400}]),
        ("GET", "/authors/7", None, 200, {"id": 7, "name": "Ada"}),
        ("PATCH", "/authors/7/books/4", {"title": "Ulysses"}, 200, {"id": 4, "title": "Ulysses", "pages": 700}),
        ("GET", "/authors/8", None, 404, {"message": "No."}),
    )
    assert (found.matched, found.matched_on_seeded, found.sent_values, found.sent_values_shown) == (4, 3, 1, 1)


def test_seeding_does_not_do_the_work_of_a_write(replayed):
    # The spec's request has no `born`, so the simulator drops it. A record that was seeded whole would hide that.
    found = replayed(
        ("PATCH", "/authors/7", {"name": "Ada", "born": 1815}, 200, {"id": 7, "name": "Ada", "born": 1815}),
        ("DELETE", "/authors/7", None, 204, ""),
        ("GET", "/authors/7", None, 200, {"id": 7, "name": "Ada"}),
    )
    assert [[x.place for x in each.differences] for each in found.outcomes] == [["born"], [], ["status"]]
    assert (found.same_status, found.sent_values, found.sent_values_shown) == (2, 2, 1)


def test_what_the_real_service_made_on_the_side_is_not_seeded(replayed):
    found = replayed(
        ("POST", "/authors", {"name": "Ada"}, 201, {"id": 7, "name": "Ada", "contract": "con_00000001"}),
        ("GET", "/contracts/con_00000001", None, 200, {"id": "con_00000001"}),
        ("POST", "/contracts", {}, 201, {"id": "con_00000002"}),
        ("GET", "/contracts/con_00000003", None, 200, {"id": "con_00000003", "renews": "con_00000002"}),
        ("GET", "/contracts/con_00000004", None, 200, {"id": "con_00000004"}),
    )
    assert [each.same_status for each in found.outcomes] == [True, False, True, False, True]


def test_an_operation_that_is_not_simulated_counts_as_usable(replayed):
    found = replayed(("POST", "/translate", {"text": "Hi"}, 200, {"text": "Hi"}), ("GET", "/authors", None, 429, {}))
    assert (found.usable, found.same_status, found.sent_values, found.sent_values_shown) == (1, 0, 1, 0)
    assert found.outcomes[0].reason == "Its operation is not simulated."
