import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext

from core import clock
from customers.models import Customer
from payments.bank import booking, coverage, queue, review
from payments.models import Payment
from tests.story import day, everything_stored
from tests.support.b2b import (
    OTHER_INN,
    balances,
    bill,
    by_staff,
    company,
    credit,
    money_held,
    outcomes,
    statement,
    upload,
)
from tests.support.exchange_files import OUR_SECOND, OURS
from tests.support.factories import BankAccountFactory
from tests.support.receipts import top_up


def test_overlapping_statements_book_each_transfer_once_and_twins_twice(story):
    bill(company(story, None), 12000)
    story.jump_to("02-16")
    twins = [credit("02-07", 5000)] * 2
    files = [("02-01", "02-10", *twins), ("02-05", "02-15", *twins, credit("02-12", 2000, number="56"))]
    results = [upload(*file).as_json() for file in files for _ in range(2)]
    assert [(r["new"], r["known"], r["matched"]) for r in results] == [
        (2, 0, 2),
        (0, 2, 0),
        (1, 2, 1),
        (0, 3, 0),
    ]
    assert (Payment.objects.count(), money_held()) == (3, 12000)


def test_a_twin_that_sorts_before_a_known_one_is_the_only_new_row(story):
    firm = company(story, None)
    bill(firm, 5000), bill(firm, 5000, "Training")
    second = credit("02-01", 5000, "Оплата по счёту № 10002")
    upload("02-01", "02-01", second)
    assert upload("02-01", "02-01", second, credit("02-01", 5000)).as_json()["matched"] == 1
    assert (balances(firm), money_held()) == ([0, 0], 10000)


def test_a_known_order_with_another_purpose_goes_to_review_once(story):
    firm = company(story, None)
    bill(firm, 5000), bill(firm, 5000, "Training")
    upload("02-01", "02-01", credit("02-01", 5000))
    for _ in range(2):
        upload("02-01", "02-01", credit("02-01", 5000, "Оплата по счёту № 10002"))
    assert (outcomes(), money_held()) == (["booked inn_and_number", "review changed"], 5000)


def test_a_part_payment_leaves_the_deadline_and_letters_ask_for_the_rest(story):
    firm = company(story)
    story.run_to("02-25")
    upload("02-24", "02-24", credit("02-24", 600))
    story.run_to("02-26")
    [invoice] = firm.invoices
    assert (invoice.status, invoice.due_date) == ("open", day("03-01"))
    assert (firm.letters[-1], "400.00" in firm.messages[-1].subject) == ("02-26 upcoming", True)


def test_money_dated_before_the_suspension_counts_as_paid_in_grace(story):
    firm = company(story, policy="consumer")
    story.run_to("03-12")
    assert firm.status == "suspended"
    upload("03-01", "03-11", credit("03-05", 1000), credit("03-11", 50, number="56", purpose="сч. 10001"))
    assert (firm.status, firm.subscription.paid_until) == ("active", day("04-01"))
    assert Payment.objects.get().received_on == day("03-05")


def test_a_top_up_that_came_in_grace_is_not_dated_by_a_later_transfer_of_its_statement(story):
    firm = company(story, "link")
    story.run_to("03-03")
    advance, setup = top_up(firm, 1000), bill(firm, 300)
    story.run_to("03-11")
    assert firm.status == "suspended"
    upload(
        "03-01",
        "03-10",
        credit("03-04", 1000, f"Оплата по счёту № {advance.number}"),
        credit("03-10", 300, f"Оплата по счёту № {setup.number}", number="56"),
    )
    assert (firm.status, firm.subscription.paid_until) == ("active", day("04-01"))


def test_a_surplus_waits_until_every_transfer_has_reached_its_invoice(story):
    firm = company(story, None)
    bill(firm, 1000), bill(firm, 700, "Training")
    story.jump_to("02-05")
    upload("02-01", "02-04", credit("02-02", 1300), credit("02-03", 700, "по счёту 10002", "56"))
    assert [payment.unspent for payment in Payment.objects.order_by("pk")] == [30000, 0]


def test_one_transfer_pays_two_customers_who_share_an_inn(story):
    one, other = company(story, None), company(story, None)
    bill(one, 1000), bill(other, 700)
    upload("02-01", "02-01", credit("02-01", 1700, "по счетам 10001 и 10002"))
    assert (balances(one), balances(other), money_held()) == ([0], [0], 1700)


def test_roubles_never_pay_an_invoice_in_dollars(story):
    invoice = bill(company(story, None, currency="USD"), 1000)
    [row] = upload("02-01", "02-01", credit("02-01", 1000)).transfers
    with pytest.raises(review.BadDecision, match="USD"):
        review.settle(row.id, {invoice.id: None}, **by_staff())
    assert (outcomes(), money_held()) == (["review other_currency"], 0)


def test_a_preview_writes_nothing_and_equals_the_import(story):
    firm = company(story, None)
    bill(firm, 1000), bill(firm, 700, "Training")
    firm.pay()
    rows = [credit("02-01", 1000), credit("02-01", 700, "сч 10002", "56"), credit("02-01", 9, inn=OTHER_INN)]
    before = everything_stored()
    preview = upload("02-01", "02-01", *rows, dry_run=True)
    assert everything_stored() == before
    assert preview.as_json() == upload("02-01", "02-01", *rows).as_json()
    assert [f"{row.outcome} {row.reason}" for row in preview.transfers] == outcomes()
    assert preview.counts == {"linked": 1, "booked": 1, "review": 1}


def test_a_failure_half_way_imports_nothing(story, settings, monkeypatch):
    settings.BILLING_BATCH_SIZE = 1
    bill(company(story, None), 1000), bill(last := company(story, None, OTHER_INN), 700)
    real = booking._book_for
    monkeypatch.setattr(booking, "_book_for", lambda a, s: 1 / 0 if a.customer.id == last.id else real(a, s))
    before = everything_stored()
    with pytest.raises(ZeroDivisionError):
        upload("02-01", "02-01", credit("02-01", 1000), credit("02-01", 700, "сч 10002", inn=OTHER_INN))
    assert everything_stored() == before


def test_two_imports_and_a_confirmation_at_once_book_the_money_once(story):
    firm = company(story, None)
    invoice, start = bill(firm, 1000), Barrier(3)

    def run(work):
        start.wait()
        try:
            work()
        finally:
            connection.close()

    jobs = [lambda: upload("02-01", "02-01", credit("02-01", 1000))] * 2 + [
        lambda: firm.pay(1000, invoice=invoice)
    ]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, jobs))
    assert (len(outcomes()), money_held()) == (1, 1000)


def test_the_number_of_queries_does_not_grow_with_the_statement(story):
    def queries(inns):
        rows = [
            credit("02-01", 10, f"сч {bill(company(story, None, n), 10).number}", n, n)
            for n in map(str, inns)
        ]
        with CaptureQueriesContext(connection) as made:
            assert upload("02-01", "02-01", *rows).as_json()["matched"] == len(rows)
        return len(made)

    assert queries(range(7700000001, 7700000003)) == queries(range(7700000011, 7700000031))


def test_the_command_prints_the_agreed_summary_or_fails_with_the_cause(story, tmp_path, capsys):
    bill(company(story, None), 1000)
    file = tmp_path / "kl_to_1c.txt"
    whole = statement("02-01", "02-01", credit("02-01", 1000), credit("02-01", "0.50", inn=OTHER_INN))
    file.write_bytes(whole[:-30])
    with pytest.raises(CommandError, match="cut off"):
        call_command("import_statement", file, "--json")
    with pytest.raises(CommandError, match="Cannot read"):
        call_command("import_statement", tmp_path / "missing.txt")
    file.write_bytes(whole)
    for flags, held in ((["--dry-run"], 0), ([], 1000)):
        call_command("import_statement", file, "--json", *flags)
        expected = {
            "incoming": 2,
            "incoming_total": "1000.50",
            "new": 2,
            "known": 0,
            "matched": 1,
            "review": 1,
        }
        assert (json.loads(capsys.readouterr().out), money_held()) == (expected, held)
    call_command("import_statement", file)
    assert "New: 0. Already known: 2." in capsys.readouterr().out


def test_an_individuals_transfer_needs_a_receipt_until_one_is_recorded(story):
    person = {"inn": "770100001912", "ПлательщикСчет": "40817810000000000001"}
    upload("02-01", "02-01", credit("02-01", 10, **person), credit("02-01", 20))
    [row] = queue.needing_receipts()
    review.record_receipt(row.id, now=clock.now())
    assert (row.amount, row.needs_receipt, queue.needing_receipts().count()) == (1000, True, 0)


def test_a_gap_holds_completeness_back_until_it_is_filled(story):
    bill(company(story, None), 1000)
    story.jump_to("02-12")
    assert coverage.complete_through() is None
    upload("2026-12-01", "2026-12-02")  # before anything was owed
    upload("02-01", "02-05")
    upload("02-08", "02-08")  # after a weekend
    assert coverage.complete_through() == day("02-08")
    with_gap = upload("02-10", "02-12")
    assert "09.02.2027" in with_gap.statement.warnings[-1]
    assert coverage.complete_through() == day("02-08")
    review.vouch_for_days(OURS, day("02-09"), day("02-09"), now=clock.now())
    assert (coverage.gaps(), coverage.complete_through()) == ([], day("02-11"))


def test_statements_are_complete_only_as_far_as_the_account_furthest_behind(story):
    BankAccountFactory(seller_id=1, number=OUR_SECOND)
    story.jump_to("02-12")
    upload("02-01", "02-03", РасчСчет=OUR_SECOND)
    assert coverage.complete_through() == coverage.NO_DAY
    upload("02-01", "02-10")
    assert coverage.complete_through() == day("02-03")


def test_an_import_wakes_payers_and_debtors_and_nobody_else(story):
    debtor, payer, _idle = company(story, None, OTHER_INN), company(story, None), company(story, None, "")
    bill(debtor, 1000)
    story.jump_to("02-12")
    Customer.objects.update(next_action_at=None)
    upload("02-01", "02-10", credit("02-03", 5))
    assert set(Customer.objects.exclude(next_action_at=None).values_list("pk", flat=True)) == {
        debtor.id,
        payer.id,
    }
