import re

import pytest

from backoffice.display import list_url, url_of
from backoffice.sections.bank import statements
from payments.bank import coverage
from payments.models.bank import BankStatement, BankTransfer, IgnoreRule
from tests.story import day, everything_stored
from tests.support import b2b
from tests.support.exchange_files import PAYER_INN, STRANGER

GOOD = b2b.statement("03-01", "03-04", b2b.credit("03-03", 1000))


@pytest.fixture
def company(late_company, let_invoices_fall_due):
    company = late_company("ООО «Ромашка»", PAYER_INN)
    let_invoices_fall_due()
    return company


def queued(amount=1000, purpose="Оплата за ООО «Ромашка» по счёту 10001", inn=b2b.OTHER_INN, **changes):
    b2b.upload("03-01", "03-04", b2b.credit("03-03", amount, purpose, inn=inn, **changes))
    return BankTransfer.objects.get(outcome="review")


def first_suggestion(person):
    return re.search(r'name="suggestion" value="(\w+)"', person.read("/admin/review/"))[1]


def test_a_preview_writes_nothing_and_its_confirmation_books(company, upload):
    before = everything_stored()
    preview = upload(GOOD)
    assert "names the payer&#x27;s own invoice" in preview.text
    assert everything_stored() == before
    other = b2b.statement("03-01", "03-04", b2b.credit("03-03", 999))
    assert upload(other, seen=preview.context["seen"]).status_code == 200
    assert everything_stored() == before
    assert upload(GOOD, seen=preview.context["seen"]).status_code == 302
    assert b2b.balances(company) == [0]


def test_a_file_that_cannot_be_imported_says_why(company, upload, monkeypatch):
    monkeypatch.setattr(statements, "MAX_BYTES", 2**20)
    before = everything_stored()
    for data, cause in [
        (GOOD[:-40], "cut off"),
        (GOOD.replace(b"40702810200000000001", STRANGER.encode()), STRANGER),
        (b"date;amount\n", "1C"),
        (b" " * (2**20 + 1), "larger than 1 MB"),
    ]:
        assert cause in str(upload(data).context["form"].errors)
    assert everything_stored() == before


def test_a_suggestion_is_settled_in_one_click_and_undone(company, manager, boss):
    transfer = queued()
    assert "The number and the amount match" in manager.read("/admin/review/")
    accepted = manager.send("accept-suggestion", transfer, suggestion=first_suggestion(manager))
    assert b2b.balances(company) == [0]
    assert re.search(r"Done\. <a .*Ромашка.*1,000.00 to invoice 10001\.", manager.read(accepted.url))
    assert "Id at the gateway" not in manager.read(url_of(company.customer.payments.get()))
    assert url_of(company.customer.payments.get()) in manager.read(url_of(transfer))
    boss.do("undo-transfer", transfer, reason="Wrong payer")
    assert (b2b.balances(company), b2b.outcomes()) == ([1000], ["review undone_before"])


def test_a_suggestion_from_a_stale_page_books_nothing(company, manager):
    transfer, suggestion = queued(), first_suggestion(manager)
    company.pay(100)
    assert "things have changed" in manager.send("accept-suggestion", transfer, suggestion=suggestion).text
    assert b2b.money_held() == 100


def test_the_form_of_suggestions_names_the_confirmation_that_a_link_is_to(company, manager):
    company.pay(300, dated="03-02", reference="by phone")
    transfer = queued(300)
    choices = manager.send("accept-suggestion", transfer).context["form"].fields["suggestion"].choices
    [link] = [label for _, label in choices if "Link to a confirmation" in label]
    assert "by phone" in link


def test_a_reader_sees_suggestions_but_cannot_accept_them(company, staff):
    queued()
    html = staff("read-only").read("/admin/review/")
    assert "to invoice 10001" in html
    assert "/admin/do/" not in html


def test_a_transfer_is_shared_among_invoices_by_hand(company, manager):
    b2b.bill(company, 500)
    transfer = queued(700, "За услуги")
    assert "no invoice with this number" in manager.do("settle-transfer", transfer, invoice_0="9").text
    assert "is required" in manager.do("settle-transfer", transfer, share_0="9").text
    assert "at least one line" in manager.do("settle-transfer", transfer).text
    manager.do("settle-transfer", transfer, invoice_0="10001", invoice_2=" 10002", share_2="450,00")
    assert b2b.balances(company) == [750, 50]


def test_a_transfer_is_put_on_a_balance(company, manager):
    transfer = queued(1200, "Аванс")
    assert "No customer has this INN" in manager.do("credit-transfer", transfer).text
    manager.do("credit-transfer", transfer, customer=PAYER_INN)
    assert (b2b.balances(company), company.credit) == ([0], 200)


def test_a_transfer_is_linked_to_a_confirmation(company, manager):
    payment = company.pay()
    manager.do("link-transfer", queued(1000, "За услуги"), payments=[payment.pk])
    assert (b2b.outcomes(), b2b.money_held()) == (["linked staff"], 1000)


def test_transfers_are_ignored_once_or_by_rule(company, boss):
    boss.do("ignore-transfer", queued(5, "Проценты"))
    boss.do("ignore-by-rule", queued(6, "Проценты"))
    b2b.upload("03-01", "03-04", b2b.credit("03-03", 7, "Проценты", inn=b2b.OTHER_INN))
    assert b2b.outcomes() == ["ignored staff", "ignored rule", "ignored rule"]
    boss.do("remove-ignore-rule", IgnoreRule.objects.get())
    assert queued(8, "Проценты").amount == 800
    boss.do("add-ignore-rule", words="проценты")
    assert b2b.outcomes()[-1] == "ignored rule"


def test_an_individuals_transfer_stays_on_the_desk_until_its_receipt_is_issued(company, boss):
    transfer = queued(inn="500100732259", ПлательщикСчет="40817810000000000001", Плательщик1="Иванов И. И.")
    assert "Awaiting a 54-FZ receipt" in boss.read("/admin/")
    assert "Иванов" in boss.read(f"{list_url(BankTransfer)}?receipt=needed")
    boss.do("record-receipt", transfer)
    assert "Awaiting a 54-FZ receipt" not in boss.read("/admin/")


def test_a_gap_is_shown_and_can_be_vouched_for(company, boss):
    b2b.upload("02-01", "02-24")
    b2b.upload("03-03", "03-04")
    assert boss.get(list_url(BankStatement)).context["panels"][0].rows[0][2] == "25.02.2027–02.03.2027"
    boss.do("vouch-for-days")
    assert coverage.complete_through() == day("03-04")
