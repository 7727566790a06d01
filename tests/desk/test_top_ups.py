"""A top-up's invoice is no debt, but the transfer that pays it is found and booked like any other."""

import re

import pytest

from backoffice import worklist
from backoffice.display import list_url, url_of
from core import clock
from invoices import transfer
from invoices.models import Invoice
from payments.models import Payment
from payments.models.bank import BankTransfer
from tests.support import b2b
from tests.support.receipts import top_up


@pytest.fixture
def firm(story, manager):
    return b2b.company(story, None, manager=manager.user)


def offered(person, invoice):
    return set(re.findall(r'href="/admin/do/([\w-]+)/', person.read(url_of(invoice))))


def test_one_past_its_due_date_is_nobodys_debt(story, firm, manager, boss, api, mailoutbox):
    invoice = top_up(firm, 5000)
    firm.pay(1000)
    story.jump_to("02-16")
    story.tick()
    assert worklist.most_urgent(None, clock.now().date(), 5) == []
    for page in ("/admin/", f"{list_url(Invoice)}?overdue=any"):
        assert url_of(invoice) not in manager.read(page)
    assert api.items("/reports/receivables") == []
    assert [letter for letter in mailoutbox if letter.to == [manager.user.email]] == []
    assert offered(boss, invoice) == {"confirm-payment", "resend-invoice", "void-invoice"}
    firm.pay()
    assert offered(boss, invoice) == {"resend-invoice"}
    assert all(url_of(payment) in boss.read(url_of(invoice)) for payment in Payment.objects.all())


def test_its_transfer_is_booked_once_by_statement_review_or_hand_and_can_be_undone(story, firm, boss):
    invoice = top_up(firm, 5000)
    story.jump_to("02-04")
    paid = b2b.credit("02-02", 5000, transfer.bank_details(invoice)[-1][1])
    for _again in range(2):
        b2b.upload("02-01", "02-03", paid)
    assert (b2b.outcomes(), b2b.balances(firm), firm.credit, firm.tasks) == (
        ["booked inn_and_number"],
        [0],
        5000,
        [],
    )
    row = BankTransfer.objects.get()
    boss.do("undo-transfer", row, reason="Not theirs")
    assert (b2b.balances(firm), firm.credit, firm.invoices[0].is_debt) == ([5000], 0, False)
    assert "by top-up invoice" not in boss.read("/admin/review/")
    boss.do("settle-transfer", row, invoice_0="10001")
    firm.pay(5000, invoice=invoice, reference="п/п 55")
    assert (b2b.balances(firm), firm.credit) == ([0], 5000)

    boss.do("confirm-payment", top_up(firm, 700), reference="п/п 56")
    top_up(firm, 900)
    story.jump_to("02-08")
    for_them = b2b.credit("02-05", 900, "Оплата за ООО «Ромашка» по счёту 10003", "57", b2b.OTHER_INN)
    b2b.upload("02-04", "02-05", b2b.credit("02-04", 700, "По счёту 10002", "56"), for_them)
    assert "to the balance, by top-up invoice 10003" in boss.read("/admin/review/")
    row = BankTransfer.objects.get(outcome="review")
    [(suggestion, _label), *_] = (
        boss.get(f"/admin/do/accept-suggestion/{row.pk}/").context["form"].fields["suggestion"].choices
    )
    boss.do("accept-suggestion", row, suggestion=suggestion)
    assert (b2b.balances(firm), firm.credit, b2b.money_held()) == ([0, 0, 0], 6600, 6600)


def test_undoing_a_transfer_for_several_invoices_takes_back_its_own_part_of_each(story, firm, boss):
    first, _second = top_up(firm, 500), top_up(firm, 300)
    firm.pay(200, invoice=first, reference="п/п 1")
    b2b.bill(firm, 1000)
    story.jump_to("02-24")
    b2b.upload("02-01", "02-23", b2b.credit("02-22", 1400, "Оплата по счетам 10001, 10002, 10003"))
    assert (b2b.balances(firm), firm.credit) == ([0, 0, 0], 600)
    boss.do("undo-transfer", BankTransfer.objects.get(), reason="Not theirs")
    assert (b2b.balances(firm), firm.credit) == ([300, 300, 800], 0)


def test_reversing_an_overpayment_leaves_what_another_payment_brought(story, firm, boss):
    invoice = top_up(firm, 500)
    firm.pay(200, invoice=invoice, reference="п/п 1")
    boss.do("reverse-payment", firm.pay(3000, invoice=invoice, reference="п/п 2"), reason="Mistyped")
    assert (b2b.balances(firm), firm.credit) == ([300], 200)
