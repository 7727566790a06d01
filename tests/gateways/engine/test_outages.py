"""A gateway that is down, or gone from the settings, is never the customer's fault."""

import pytest

from core import clock
from customers.models import StaffTask
from monitoring import watchdog
from payments.models import Attempt, GatewayState

pytestmark = pytest.mark.gateways_take_turns


def health():
    return [finding.name for finding in watchdog.findings(clock.now())]


def charges_sent(till):
    return sum(request.operation in ("prepare", "charge") for request in till.fake.requests)


def test_charges_pause_while_a_gateway_is_down_and_go_as_soon_as_it_is_back(till, story, boss):
    subscribers = [till.subscriber() for _ in range(3)]
    story.jump_to("03-01 10:00")
    till.fake.go_down()
    story.tick()
    story.jump_to("03-02 10:00")
    story.tick()
    assert Attempt.objects.filter(code="gateway_paused").count() == 3
    assert "gateway_down" in health()
    assert StaffTask.objects.get(closed_at=None).kind == "gateway.trouble"
    assert "Down: charges are paused" in boss.read("/admin/gateways/")

    till.fake.come_up()
    till.fake.decline_next(times=3)
    # The next probe is at 10:02. Left to themselves, the customers would try again at 10:10.
    story.run_to("03-02 10:01")
    assert [subscriber.letters for subscriber in subscribers] == [[], [], []]
    story.run_to("03-02 10:02")
    assert Attempt.objects.filter(state="declined").count() == 3
    assert "gateway_down" not in health()
    assert {(s.letters[0], f"{s.subscription.grace_ends_on}") for s in subscribers} == {
        ("03-02 overdue", "2027-03-09")
    }
    assert not StaffTask.objects.filter(closed_at=None).exists()
    # The gateway's lists, which could not be read either, are tried again within a quarter of an hour.
    story.run_to("03-02 10:15")
    assert health() == []


def test_a_gateway_that_answers_questions_but_fails_charges_is_probed_less_and_less(open_till, story):
    till = open_till("yookassa")
    for _ in range(3):
        till.subscriber()
    till.fake.fail_next("429", times=9)
    story.jump_to("03-01 10:00")
    story.run_to("03-01 10:06")
    assert (charges_sent(till), till.agreed_charges()) == (9, 0)
    story.run_to("03-01 10:07")
    assert (till.agreed_charges(), GatewayState.objects.get().failures) == (3, 0)


def test_one_gateways_outage_holds_up_no_other_and_pages_go_to_one_that_works(open_till, story):
    down, up = open_till("yookassa"), open_till("tbank")
    anna, *_others = [down.subscriber() for _ in range(3)]
    up.subscriber()
    down.fake.go_down()
    story.jump_to("03-01 10:00")
    story.tick()
    up.fake.pay_page(up.open_page(anna))
    up.hear()
    assert (up.agreed_charges(), anna.invoices[0].status) == (2, "paid")


def test_a_card_whose_gateway_left_the_settings_alerts_staff_and_its_owner_can_still_pay(
    open_till, story, settings, boss
):
    old, new = open_till("yookassa"), open_till("tbank")
    anna = old.subscriber()
    settings.BILLING_GATEWAYS = {"tbank": new.options()}
    story.jump_to("03-01 10:00")
    story.tick()
    assert "no longer in BILLING_GATEWAYS" in str(StaffTask.objects.get(closed_at=None))
    assert (health(), anna.letters) == (["cards_without_gateway"], [])
    assert "cannot be charged" in boss.read("/admin/gateways/")
    new.fake.pay_page(new.open_page(anna, save=True))
    new.hear()
    assert (new.agreed_charges(), health(), old.fake.requests) == (1, [], [])


def test_wrong_credentials_pause_charges_and_blame_nobody(till, story, settings):
    subscribers = [till.subscriber() for _ in range(3)]
    settings.BILLING_GATEWAYS = {till.name: till.options(**{till.fake.secret_option: "spoiled"})}
    story.jump_to("03-01 10:00")
    story.run_to("03-01 10:31")
    assert "gateway_down" in health()
    assert [subscriber.letters for subscriber in subscribers] == [[], [], []]


@pytest.mark.parametrize("code", ["3", "401", "9999"])
def test_a_payment_that_tbank_rejects_for_a_fault_of_its_own_is_no_decline(open_till, story, code):
    till = open_till("tbank")
    anna = till.subscriber()
    till.fake.decline_next(code)
    story.jump_to("03-01 10:00")
    story.run_to("03-01 10:10")
    assert (till.agreed_charges(), anna.letters) == (1, ["03-01 receipt"])
