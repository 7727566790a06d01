from datetime import timedelta

import pytest
from django.contrib.messages import get_messages

from backoffice.display import url_of
from backoffice.site import ACTIONS
from core import clock
from payments.disputes import evidence
from payments.methods import cards
from payments.models import ActivityNote, Consent
from tests.story import everything_stored
from tests.support.refunds import dispute_of, enter_dispute, payments_of, refund, refunds_of


def told(response):
    return [(message.level_tag, str(message)) for message in get_messages(response.wsgi_request)]


def test_an_accountant_sees_what_a_refund_will_do_and_a_double_click_refunds_once(staff, sandbox_sale):
    accountant, payment = staff("accountant"), sandbox_sale.payment
    values = {"amount": "400,50", "reason": "Leaving", "ends_access": "on", "once": "1"}
    before = everything_stored()
    preview = accountant.send("refund", payment, **values)
    assert "Credit note on invoice 10001" in preview.text
    assert dict(preview.context["preview"].facts)["“Pro” ends"] == clock.now().date()
    assert everything_stored() == before
    done = accountant.send("refund", payment, **values, seen=preview.context["seen"])
    assert told(done) == [("success", "The gateway has made the refund.")]
    accountant.send("refund", payment, **values, seen=preview.context["seen"])
    assert (sandbox_sale.books(), sandbox_sale.payer.status) == ((400.5, 400.5), "cancelled")


@pytest.mark.parametrize("role", ["manager", "read-only"])
def test_other_roles_can_neither_refund_nor_decide_a_dispute(staff, sandbox_sale, role):
    person, dispute = staff(role), enter_dispute(sandbox_sale.payer, "03-15")
    for slug in ("refund", "record-refund", "enter-dispute"):
        assert person.send(slug, sandbox_sale.payment, amount="1", reason="x").status_code == 403
    for slug in ("dispute-won", "dispute-lost", "dispute-answered"):
        assert person.send(slug, dispute).status_code == 403


def test_a_refusal_is_shown_and_its_task_offers_another_way(boss, sandbox_sale):
    assert "Only" in boss.do("refund", sandbox_sale.payment, amount="1001", reason="x").text
    sandbox_sale.gateway.fail_next("refused", on="refund")
    [(level, text)] = told(boss.do("refund", sandbox_sale.payment, reason="Leaving"))
    assert (level, "told to refuse" in text) == ("error", True)
    assert ACTIONS["record-refund"][0].url(sandbox_sale.payment) in boss.read("/admin/customers/stafftask/")
    boss.do("record-refund", sandbox_sale.payment, reason="Leaving", reference="order 12")
    assert refunds_of(sandbox_sale.payer) == ["1000.00 gateway failed", "1000.00 transfer succeeded"]
    assert sandbox_sale.payer.tasks == []


@pytest.mark.parametrize(("slug", "returned"), [("refund-was-made", 30_000), ("refund-was-not-made", 0)])
def test_staff_settle_a_refund_in_doubt(boss, sandbox_sale, slug, returned):
    sandbox_sale.gateway.fail_next("lost_reply", on="refund")
    boss.do(slug, refund(sandbox_sale.payer, 300), note="Looked it up")
    assert payments_of(sandbox_sale.payer)[0].returned == returned


def test_a_dispute_is_entered_answered_and_lost_by_hand(boss, sandbox_sale):
    payer, payment = sandbox_sale.payer, sandbox_sale.payment
    assert "within a year" in boss.do("enter-dispute", payment, respond_by="2026-03-15", reason="Fraud").text
    boss.do("enter-dispute", payment, respond_by="2027-03-15", reason="Fraud")
    assert "already has" in boss.do("enter-dispute", payment, respond_by="2027-03-15", reason="Fraud").text
    boss.do("dispute-deadline", dispute_of(payer), respond_by="2027-03-18")
    assert "Send the evidence by 18 March 2027" in boss.read(url_of(payer.customer))
    boss.do("dispute-answered", dispute_of(payer))
    assert (payer.tasks, payer.invoices[0].status) == ([], "paid")
    boss.do("dispute-lost", dispute_of(payer))
    assert (dispute_of(payer).closed_by, payer.invoices[0].status) == ("staff:administrator", "open")


def test_the_evidence_holds_the_whole_story_and_no_link(story, api, boss):
    payer = story.subscriber("card", card=["ok"])
    story.run_to("03-03")
    api.create("/customers/c1/activity", {"text": "Exported #3 *reports*", "ip": "203.0.113.9"})
    dispute = enter_dispute(payer, "03-15")
    sections = {each.title: each for each in evidence.gather(dispute_of(payer), "en", clock.now()).sections}
    assert ["Wording", "Test card"] in sections["Consent to automatic charges"].rows
    assert sections["Use of the service"].rows == [
        ["2027-03-03 12:00", "Exported #3 *reports*", "203.0.113.9"]
    ]
    assert [row[0] for row in sections["Invoices"].rows] == ["10001"]
    assert [row[-1] for row in sections["Payments"].rows] == ["The disputed payment"]
    assert [row[2] for row in sections["Letters to the customer"].rows] == [
        letter.subject for letter in payer.messages
    ]
    assert "Invoice 10001 is paid." in [row[1] for row in sections["History of the account"].rows]
    assert ("http" in payer.messages[0].text, "http" in repr(sections)) == (True, False)
    assert "[link]" in sections["Letter of 2027-02-26 10:00"].rows[1][1]
    for language in ("ru", "en"):
        assert boss.get(f"/admin/disputes/{dispute.id}/evidence-{language}.pdf").content[:4] == b"%PDF"
    assert boss.get(f"/admin/disputes/{dispute.id}/evidence-de.pdf").status_code == 404


def test_the_evidence_quotes_no_consent_that_was_given_after_the_payment(story, sandbox_sale):
    payer = sandbox_sale.payer
    story.jump_to("03-05")
    with payer.acting() as account:
        later = account.add(Consent(source="page", given_at=account.now, wording="Later"))
        cards.current(account).consent_id = later.id
    enter_dispute(payer, "03-15")
    [consent] = [
        s for s in evidence.gather(dispute_of(payer), "en", clock.now()).sections if "Consent" in s.title
    ]
    shown = dict(consent.rows)
    assert (shown["Wording"], shown.get("Card")) == ("Test card", str(payer.customer.cards.get()))


def test_a_long_table_keeps_the_rows_nearest_to_the_payment_and_says_so(sandbox_sale):
    payer = sandbox_sale.payer
    ActivityNote.objects.bulk_create(
        ActivityNote(customer_id=payer.id, at=clock.now() + timedelta(hours=hour), text=str(hour))
        for hour in range(-150, 150)
    )
    enter_dispute(payer, "03-15")
    [usage] = [s for s in evidence.gather(dispute_of(payer), "en", clock.now()).sections if "Use" in s.title]
    assert [int(row[1]) for row in usage.rows] == list(range(-50, 50))
    assert "100 of 300" in usage.text
