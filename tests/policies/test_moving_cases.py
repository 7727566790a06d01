"""Under `consumer`, a renewal due on 1 March gets notices on the 1st, 4th and 6th, and is suspended on the 8th."""

import pytest

from dunning.models import Case
from tests.policies.drafts import publish
from tests.story import day, short


@pytest.fixture
def anna(story):
    story.jump_to("02-25")
    return story.subscriber("card", card=["insufficient_funds"])


def last_warning(person):
    warning = [message for message in person.messages if message.kind == "final_warning"][-1]
    return short(warning.sent_at), short(warning.named("suspension"))


def test_a_shorter_grace_keeps_the_day_that_a_letter_named(story, anna):
    story.run_to("03-04")
    publish("consumer", move=True, charge_days=[0], notice_days=[0, 1], suspend_day=2)
    story.run_to("03-07")
    assert (anna.status, anna.subscription.grace_ends_on) == ("past_due", day("03-08"))
    assert last_warning(anna) == ("03-04", "03-08")
    story.run_to("03-08")
    assert anna.status == "suspended"


def test_a_plain_notice_does_not_pass_for_the_new_final_warning(story, anna):
    story.run_to("03-04")
    publish("consumer", move=True, notice_days=[0, 3], suspend_day=9)
    story.run_to("03-10")
    assert last_warning(anna) == ("03-04", "03-10")
    assert anna.letters[-1] == "03-10 suspended"


def test_a_longer_grace_gets_a_new_final_warning(story, anna):
    story.run_to("03-07")
    publish("consumer", move=True, suspend_day=12)
    story.run_to("03-14")
    assert last_warning(anna) == ("03-07", "03-14")
    assert anna.letters[-1] == "03-14 suspended"


def test_a_step_down_that_the_new_version_drops_does_not_happen(story, anna):
    publish("consumer", closed_day=3)
    story.run_to("03-02")
    publish("consumer", move=True, closed_day=None)
    story.run_to("03-05")
    assert anna.subscription.access == "full"
    assert anna.messages[-1].named_days == {"suspension": "2027-03-08"}


def test_moving_again_and_again_stays_within_the_card_networks_cap(story, anna):
    for first in (1, 8, 15):
        publish(
            "consumer", move=True, charge_days=[0, *range(first, first + 7)], notice_days=[22], suspend_day=23
        )
        story.run_to(f"03-{first + 7:02}")
    assert (len(anna.charges), Case.objects.get().version.number) == (15, 3)
