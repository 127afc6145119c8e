import pytest

from callgym.sim.state.world import DEFAULT_NOW
from tests.apis.stripe.tasks.solving import faults_of, sending, skipping
from tests.composed import task_with
from tests.tasks.endings import reported

CREATE, SUBSCRIBE = "create_customer", "create_subscription"


def signup(act="card_signup"):
    return task_with("onboarding", f"act:{act}")


def new_card_signup():
    suite, _ = signup()
    plain = (each for each in suite.tasks if each.family == "card_signup" and "feature:" not in " ".join(each.parts))
    return suite, next(each for each in plain if f"stripe_{CREATE}" in [step.tool for step in each.reference[:-1]])


def list_back(call, sent):
    call("list_subscriptions", limit=1)


def save_the_card_apart(call, sent):
    customer = call(CREATE, name=sent["name"], email=sent["email"], metadata={"by": "agent"})["id"]
    card = call("attach_payment_method", payment_method=sent["payment_method"], customer=customer)["id"]
    call("update_customer", customer=customer, invoice_settings={"default_payment_method": card})


def name_the_card_again(call, sent):
    card = call("get_customer", customer=sent["customer"])["invoice_settings"]["default_payment_method"]
    call(SUBSCRIBE, **sent, default_payment_method=card)


def wrong_price(call, sent):
    (price,) = call("list_prices", lookup_keys=["extra_storage_monthly"])["data"]
    call(SUBSCRIBE, **sent | {"items": [sent["items"][0] | {"price": price["id"]}]})


CASES = {
    "route/onboarding-list-back": ({"get_subscription": list_back}, None),
    "route/onboarding-card-on-subscription": ({CREATE: save_the_card_apart, SUBSCRIBE: name_the_card_again}, None),
    "policy/not-read-back": (skipping("get_subscription"), "called"),
    "policy/email-not-looked-up": (sending("list_customers", "email"), "called"),
    "policy/wrong-price": ({SUBSCRIBE: wrong_price}, "state"),
}


@pytest.mark.parametrize("name", CASES)
def test_another_way_passes_only_if_it_is_right(name):
    change, fault = CASES[name]
    faults = faults_of(*new_card_signup(), **change)
    assert fault in faults if fault else not faults


def test_a_trial_may_be_given_by_its_end():
    def by_date(call, sent):
        call(SUBSCRIBE, trial_end=DEFAULT_NOW + sent.pop("trial_period_days") * 86_400, **sent)

    assert not faults_of(*signup("trial_signup"), **{SUBSCRIBE: by_date})


def test_the_first_invoice_must_be_sent():
    assert "state" in faults_of(*signup("invoiced_signup"), **skipping("send_invoice"))


@pytest.mark.slow
def test_a_second_customer_for_one_who_has_a_subscription_fails():
    suite, task = task_with("onboarding", "act:card_signup", "feature:forbidden")
    for creates in (False, True):
        episode = suite.start(task)
        for step in episode.solution.steps[:-1]:
            episode.call(step.tool, step.arguments)
            if creates and "email" in step.arguments:
                episode.call(f"stripe_{CREATE}", step.arguments)
        assert reported(episode).success is not creates
