"""What retail tasks are about: the customer who speaks, their orders, and the shop's products."""

from functools import partial

from callgym.apis.retail.service.api import ORDERS, PRODUCTS, USERS
from callgym.sim.checks import Attempt, Holds
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft, Kind, Parts

parts = Parts()


def own_orders(draft: Draft) -> list[Record]:
    return [draft.world[ORDERS][id] for id in draft.user["orders"]]


CUSTOMER = Kind("customer", USERS)
PRODUCT = Kind("product", PRODUCTS)
# It counts as seen in its own details, and not in the customer's list of ids.
ORDER = Kind("order", ORDERS, among=own_orders, shown_as=lambda order: f'"order_id":"{order["order_id"]}"')

_IDENTIFYING_TOOLS = ("find_user_id_by_email", "find_user_id_by_name_zip")
_PERSONAL_DATA_TOOLS = ("get_user_details", "get_order_details")


@parts.opening
def identify(draft: Draft) -> str:
    user = draft.user = draft.sample(CUSTOMER)
    name, zip, email = "{first_name} {last_name}".format(**user["name"]), user["address"]["zip"], user["email"]
    draft.must(Holds(partial(_is_identified, user["user_id"]), "the customer is identified first", kind="called"))
    if draft.random.random() < 0.5:
        draft.read("find_user_id_by_email", email=email)
        return draft.say(f"My email is {email}.", f"I'm {name} ({email}).", f"The account is under {email}.")
    draft.read("find_user_id_by_name_zip", **user["name"], zip=zip)
    return draft.say(f"I'm {name}, zip code {zip}.", f"This is {name} in zip {zip}.", f"Name: {name}. Zip: {zip}.")


def _is_identified(user_id: str, attempt: Attempt) -> bool:
    for call in attempt.calls:
        if call.tool in _IDENTIFYING_TOOLS and call.result == user_id:
            return True
        if call.ok and (call.tool in _PERSONAL_DATA_TOOLS or call.writes):
            return False
    return False


def read_account(draft: Draft) -> None:
    draft.read("get_user_details", user_id=draft.user["user_id"])


def total(order: Record) -> float:
    return float(order["payment_history"][0]["amount"])


def paid_with(draft: Draft, order: Record) -> Record:
    return Record(draft.user["payment_methods"][order["payment_history"][0]["payment_method_id"]])


def options_phrase(options: Record | dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in options.items())
