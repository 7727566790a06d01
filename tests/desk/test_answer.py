"""What a customer's page opens with, in every state."""

import html
import re

from django.test import RequestFactory
from django.utils import translation
from django.utils.html import strip_tags

from backoffice.display import url_of
from backoffice.sections.customers import answer, timeline
from billing import cancellation, pausing
from billing.engine import step
from core import clock
from customers.models import Customer
from dunning import brakes, holds
from subscriptions.models import Subscription
from tests.story import day, moment, work_until
from tests.support import b2b
from tests.support.import_files import imported, load, row


def plain(markup):
    text = html.unescape(strip_tags(str(markup).replace("</p>", " ")))
    return re.sub(r"RUB\s?|₽| 2027", "", " ".join(text.split()))


def told(subscriber):
    """Access, what is owed, what happens next, and the last contact."""
    with translation.override("en"):
        return [
            plain(said) for _label, said in answer.panel(RequestFactory().get("/"), subscriber.customer).facts
        ]


def test_those_who_owe_nothing(story):
    assert told(story.customer()) == [
        "No access: there has never been a subscription.",
        "Nothing is owed.",
        "Nothing is planned.",
        "No letter has been sent, and no call recorded.",
    ]
    story.plan("year", 9000, interval="year")
    story.plan("try", 700, trial_days=14)
    story.plan("rest", 300, can_pause=True)
    anna = story.subscriber("card", card=["ok"], plan="year", paid_until="11-01")
    access, owed, ahead, _contact = told(anna)
    assert (access, owed) == ("Year: full access, paid until 1 November.", "Nothing is owed.")
    assert ahead.endswith(
        "1 November. An invoice for 9,000.00 is issued, due on 1 November. The card is charged 9,000.00."
    )

    anna.subscribe("try", "link")
    anna.subscribe("start", "link")
    access, owed, _ahead, _contact = told(anna)
    assert access.endswith(
        "Try: full access, on trial until 15 February. Start: no access until the first payment."
    )
    assert owed == "Invoice 10001 for 500.00 awaits payment, but is not a debt."

    resting, leaving = (story.subscriber("link", plan="rest", paid_until="02-02") for _ in range(2))
    resting.do(pausing.pause, day("04-20"))
    leaving.do(cancellation.cancel)
    assert told(resting)[0].endswith("A pause is planned from 2 February until 20 April.")
    assert told(leaving)[0].endswith("paid until 2 February. It is cancelled from 2 February.")
    work_until(moment("02-03"))
    assert told(resting)[:2] == ["Rest: no access. It is paused until 20 April.", "Nothing is owed."]
    assert "20 April. " in told(resting)[2]
    assert told(leaving)[:3] == [
        "Rest: no access. It ended on 2 February (the customer's choice).",
        "Nothing is owed.",
        "Nothing is planned.",
    ]

    story.plan("free", 0)
    assert told(story.subscriber("link", plan="free"))[0] == "Free: full access, free of charge."

    load(row())
    # The sandbox releases an import at once.
    Subscription.objects.filter(customer=imported().id).update(awaiting_release=True)
    access, _owed, ahead, _contact = told(imported())
    assert access.endswith("not yet released, so it is not billed or chased here.")
    assert ahead == "What was imported is left alone until an administrator releases it."
    load(row("off", status="suspended"))
    assert told(imported("off"))[0].endswith("To bring them back, issue one from the subscription's page.")


def test_a_debtor_from_the_invoice_to_the_suspension(story, manager, monkeypatch):
    firm = b2b.company(story)
    work_until(moment("02-19"))
    assert told(firm)[1] == "Nothing is overdue. Invoice 10001 asks for 1,000.00 by 1 March."
    work_until(moment("03-05"))
    access, owed, ahead, contact = told(firm)
    assert (
        access
        == "Pro: full access, although a payment is overdue. Unless it is paid, access closes on 11 March."
    )
    assert owed == "1,000.00 is overdue: invoice 10001 was due on 1 March."
    assert re.fullmatch(
        r"If nothing is paid: \d+ March. A letter is sent: .* 11 March. “Pro”: Suspended .*", ahead
    )
    assert contact.endswith(plain(f"Letter: {firm.messages[-1].subject}"))

    # No worker has run since the promise.
    b2b.on_invoice(firm, holds.promise, firm.invoices[0], day("03-11"), "<b>Sure</b>")
    access, owed, _ahead, contact = told(firm)
    assert owed.endswith("They promised to pay invoice 10001 by 11 March.")
    assert contact.startswith(
        "5 March. The customer promised to pay invoice 10001 by 11 March. <b>Sure</b> (anna)"
    )
    story.tick()
    assert firm.subscription.grace_ends_on > day("03-11")
    assert access.endswith(f"access closes on {firm.subscription.grace_ends_on.day} March.")

    brakes.pause("Moving", now=clock.now(), actor="staff:anna")
    access, _owed, ahead, _contact = told(firm)
    assert (access.endswith("at the earliest."), ahead.startswith("Billing is paused")) == (True, True)
    brakes.resume()

    b2b.upload("02-01", "03-02", b2b.credit("03-02", 7, "за услуги"))
    assert "Access does not close until a newer bank statement" in told(firm)[2]
    assert "Suspended" not in told(firm)[2]

    firm.do(lambda account, subscription: setattr(account.customer, "parked_count", 1))
    assert told(firm)[2] == "This customer is not billed or chased until a retry succeeds."
    Customer.objects.update(parked_count=0)
    with monkeypatch.context() as patch:
        patch.setattr(step, "step", lambda account: 1 / 0)
        assert told(firm)[2] == "What comes next could not be worked out."

    work_until(moment("03-26"))
    access, owed, _ahead, _contact = told(firm)
    assert access.endswith("access closes on 26 March at the earliest.")
    assert "by 11 March, and the money has not come." in owed
    b2b.upload("03-03", "03-25")
    work_until(moment("03-26 13:00"))
    access, _owed, ahead, _contact = told(firm)
    assert (
        access
        == "Pro: no access. It was suspended on 26 March (non-payment). Access returns once it is paid."
    )
    assert ahead.endswith("“Pro”: Cancelled (suspended for too long).")
    firm.do(holds.open_access, day("03-30"), "Audit")
    assert told(firm)[0].endswith("staff have opened access. Unless it is paid, access closes on 30 March.")

    page = manager.get(url_of(firm.customer))
    assert page.context["panels"][0].facts[0][0] == "access"
    story_so_far = timeline.timeline(RequestFactory().get("/"), firm.customer).rows
    letters = [row[1] for row in story_so_far if "Letter" in row[1] and "Planned" not in row[2]]
    assert url_of(firm.messages[-1]) in "".join(letters)
    assert not any("Letter sent" in text for text in letters)


def test_a_charge_with_no_answer_is_neither_paid_nor_declined(story):
    anna = story.subscriber("card", card=["slow_ok"], paid_until="02-01")
    story.tick()
    access, owed, ahead, _contact = told(anna)
    assert access == "Pro: full access, although the days from 1 February are not paid for yet."
    assert owed.endswith("whether a charge of 1,000.00 went through. Do not ask to pay again.")
    assert ahead.startswith("We keep asking the gateway")
    work_until(moment("02-01 13:00"))
    assert told(anna)[:2] == ["Pro: full access, paid until 1 March.", "Nothing is owed."]


def test_a_key_account_that_was_given_more_time(story):
    firm = b2b.company(story, ask_before_suspending=True, paid_until="02-02")
    work_until(moment("02-01 13:00"))
    story.jump_to("02-10")
    story.tick(whole_beat=False)
    b2b.on_invoice(firm, holds.extend_grace, firm.invoices[0], day("03-10"), "Audit")
    access, owed, ahead, _contact = told(firm)
    assert access.endswith("access closes on 10 March at the earliest.")
    assert owed.endswith("On 10 February staff gave them more time for invoice 10001.")
    assert ahead.startswith("Access does not close until staff approve that.")
