import pytest

from tests.apis.desks import Desk


@pytest.fixture
def booking():
    """An episode, and the arguments of a booking that is paid in two parts."""

    def has_two_of_each(solution, report):
        return all(len(solution.calls[-1].arguments[name]) > 1 for name in ("payment_methods", "passengers"))

    desk = Desk("airline", "act:book_trip", level=2, where=has_two_of_each)
    return desk.suite.start(desk.task), desk.arguments("book_reservation")


def test_payments_and_passengers_may_come_in_either_order(booking):
    episode, arguments = booking
    episode.call(
        "book_reservation", arguments | {name: arguments[name][::-1] for name in ("payment_methods", "passengers")}
    )
    assert episode.finish().state_ok


def test_a_cancellation_gives_the_seats_back_and_works_once(booking):
    episode, arguments = booking
    id = episode.call("book_reservation", arguments).body["reservation_id"]
    assert "airline.flights" in {change.collection for change in episode.diff()}
    assert episode.call("cancel_reservation", {"reservation_id": id}).ok
    assert "airline.flights" not in {change.collection for change in episode.diff()}
    assert episode.call("cancel_reservation", {"reservation_id": id}).text == f"Error: Reservation {id} is cancelled"


def test_a_gift_card_cannot_be_spent_twice_in_one_booking(booking):
    episode, arguments = booking
    result = episode.call("book_reservation", arguments | {"payment_methods": arguments["payment_methods"][:1] * 2})
    assert "listed once" in result.text and not episode.diff()
