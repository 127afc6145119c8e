"""Ways in which a customer gives an address, a payment method, or the variant that they want."""

from callgym.apis.retail.service.api import USERS
from callgym.apis.retail.tasks.kinds import ORDER, options_phrase, parts, read_account
from callgym.sim.state.frozen import Record
from callgym.tasks.composer import Draft
from callgym.tasks.people import address, payment_phrase


def _account(draft: Draft) -> Record:
    """The customer's record, for words that depend on their address or a balance."""
    read_account(draft)
    return draft.get(USERS, draft.user["user_id"])


@parts.value("address")
def typed_address(draft: Draft, old: Record) -> tuple[dict[str, str], str]:
    new = address(draft.random)
    words = "{address1}, {address2}, {city}, {state} {zip}, {country}".format(**new)
    return new, draft.given(words, "my new address (not on file yet)")


@parts.value("address")
def profile_address(draft: Draft, old: Record) -> tuple[Record, str]:
    draft.require(old != draft.user["address"])
    home = _account(draft)["address"]
    return home, draft.say("the address on my profile", "my default address", "my profile's address")


@parts.value("address", hard=True)
def address_of_an_order(draft: Draft, old: Record) -> tuple[Record, str]:
    order = draft.pick(ORDER, lambda _, each: each["address"] not in (old, draft.user["address"]))
    return order["address"], f"the address used on {order}"


@parts.value("payment_method")
def named_method(draft: Draft, cost: float, methods: list[Record]) -> tuple[Record, str]:
    method = draft.one(each for each in methods if each.get("balance", cost) >= cost)
    _account(draft) if "balance" in method else read_account(draft)
    return method, payment_phrase(method)


@parts.value("payment_method", hard=True)
def gift_card_if_enough(draft: Draft, cost: float, methods: list[Record]) -> tuple[Record, str]:
    card = draft.one(each for each in methods if "balance" in each and cost > 0)
    other = draft.one(each for each in methods if "balance" not in each)
    _account(draft)
    words = f"my gift card (or {payment_phrase(other)}, if its balance is too low)"
    return card if card["balance"] >= cost else other, words


def _variants(draft: Draft, item: Record, *, available: bool = True) -> list[Record]:
    variants = draft.read("get_product_details", product_id=item["product_id"])["variants"].values()
    return [each for each in variants if each["available"] == available]


def _changed(item: Record, variant: Record) -> dict[str, str]:
    return {name: value for name, value in variant["options"].items() if item["options"][name] != value}


@parts.value("variant")
def one_option_changed(draft: Draft, item: Record, available: bool) -> tuple[Record, str]:
    new = draft.one(each for each in _variants(draft, item, available=available) if len(_changed(item, each)) == 1)
    wish = options_phrase(_changed(item, new))
    return new, draft.say(f"one with {wish} that is otherwise the same", f"the same in {wish}", f"its twin in {wish}")


@parts.value("variant")
def all_options_given(draft: Draft, item: Record, available: bool) -> tuple[Record, str]:
    new = draft.one(each for each in _variants(draft, item, available=available) if _changed(item, each))
    return new, draft.given(f"the one with {options_phrase(new['options'])}", "the version that I have in mind")


@parts.value("variant", hard=True)
def variant_by_price(draft: Draft, item: Record, available: bool) -> tuple[Record, str]:
    option, is_cheapest = draft.one(item["options"]), draft.random.random() < 0.6
    alike = [each for each in _variants(draft, item) if option not in _changed(item, each)]
    new = draft.best(alike, lambda each: each["price"], lowest=is_cheapest)
    draft.require(available and new["item_id"] != item["item_id"])
    return new, f"the {'cheapest' if is_cheapest else 'most expensive'} one in stock with the same {option}"
