from collections import Counter
from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.matching import run_trials
from invoices.pdf.payment import payment_purpose
from payments.bank.formats.statement import Transfer
from payments.bank.matching import invoice_index
from payments.bank.matching.flags import Flag, flags_of
from payments.bank.matching.matcher import match_transfers
from payments.bank.matching.numbers import serial_of
from payments.bank.matching.purpose import named_serials
from payments.bank.matching.verdict import Candidate, Evidence, Reason
from tests.support import forms
from tests.support.exchange_files import OURS, PAYER, PAYER_INN

PAID_ON = date(2026, 4, 20)


def invoice(number, roubles, day=1, **changes):
    amount = roubles * 100
    issued = date(2026, 4, day)
    return replace(
        Candidate(number, number, "us", PAYER_INN, "ООО «Ромашка»", issued, amount, amount, True), **changes
    )


def transfer(purpose, roubles=1000, **changes):
    payer = {"payer_inn": PAYER_INN, "payer_account": PAYER, "payer_name": 'ООО "РОМАШКА"'}
    return replace(
        Transfer(OURS, roubles * 100, "RUB", PAID_ON, PAID_ON, purpose=purpose, **payer), **changes
    )


INVOICES = [
    invoice("10412", 1000),
    invoice("10415", 1000, day=2),
    invoice("10420", 500, day=3),
    invoice("АБ-77", 70),
    invoice("АБ-78", 70),
    invoice("10301", 1000, balance=0, is_open=False),
    invoice("10302", 1000, is_open=False),
    invoice("10500", 3000, customer_id="them", inn="7702000020", name="АО «Вектор»"),
    invoice("10600", 900, customer_id="branch", day=4),
    invoice("10700", 600, day=25),
    invoice("10800", 800, currency="USD"),
]


def judge(one, invoices=INVOICES, undone=()):
    [verdict] = match_transfers([one], invoices, undone)
    return verdict


def shares(split):
    return {allocation.invoice_id: allocation.amount // 100 for allocation in split.allocations}


@pytest.mark.parametrize("held_out", [False, True])
def test_the_made_up_set_has_no_wrong_match_and_95_percent_of_named_invoices_are_found(held_out):
    trials = [trial for trial in run_trials() if trial.held_out == held_out]
    named = [trial.outcome for trial in trials if trial.label == "named"]
    assert [trial.purpose for trial in trials if trial.outcome == "wrong"] == []
    assert named.count("right") >= 0.95 * len(named) > 50


@pytest.mark.parametrize(
    ("purpose", "roubles", "expected", "surplus"),
    [
        ("по счету 10415", 400, {"10415": 400}, 0),
        ("по счету 10415", 1200, {"10415": 1000}, 200),
        ("по счетам 10415, 10412. Сумма 1500-00", 1500, {"10412": 1000, "10415": 500}, 0),
        ("по счетам 10412и10600", 1900, {"10412": 1000, "10600": 900}, 0),
        ("по счетам АБ 77 и АБ 78", 140, {"АБ-77": 70, "АБ-78": 70}, 0),
        ("по счету Nо 1О412 (55555)", 1000, {"10412": 1000}, 0),
        ("по счету и акту № 10412", 1000, {"10412": 1000}, 0),
        ("по счету за доступ к сервису № 10412", 300, {"10412": 300}, 0),
        ("по счету 10412 за сервис проверки штрафов", 1000, {"10412": 1000}, 0),
        ("окончательный расчет счет 10412", 300, {"10412": 300}, 0),
        ("по договору 7", 500, {"10420": 500}, 0),
    ],
)
def test_what_is_certain_is_allocated(purpose, roubles, expected, surplus):
    split = judge(transfer(purpose, roubles)).certain
    assert (shares(split), split.surplus, split.customer_id) == (expected, surplus * 100, "us")


@pytest.mark.parametrize(
    ("one", "reason"),
    [
        (transfer("по счету 10412", payer_inn=""), Reason.NO_INN),
        (transfer("по счету 10412", payer_account="30232810000000000001"), Reason.TRANSIT_ACCOUNT),
        (transfer("возврат по счету 10412"), Reason.NOT_A_PAYMENT),
        (transfer("оплата за пени по счету 10412", 10), Reason.NOT_A_PAYMENT),
        (transfer("за ООО Вектор", 500), Reason.FOR_SOMEONE_ELSE),
        (transfer("по счету 10412 " * 100), Reason.UNCLEAR_PURPOSE),
        (transfer("по счетам 10412,15", 500), Reason.UNCLEAR_PURPOSE),
        (transfer("по счету за услуги 91", 500), Reason.UNKNOWN_NUMBER),
        (transfer("по счету 10412, 10999", 500), Reason.UNKNOWN_NUMBER),
        (transfer("по счету 10500", 500), Reason.ANOTHER_PAYERS_INVOICE),
        (transfer("по счету 10301"), Reason.INVOICE_NOT_OPEN),
        (transfer("по счету 10302"), Reason.INVOICE_NOT_OPEN),
        (transfer("по счету 10800", 800), Reason.OTHER_CURRENCY),
        (transfer("за услуги", 600), Reason.OLDER_THAN_INVOICE),
        (transfer("за услуги", 500, document_date=date(2026, 4, 2)), Reason.OLDER_THAN_INVOICE),
        (transfer("по счету 10412 от 03.04.2026", 500), Reason.DATE_DISAGREES),
        (transfer("по счетам 10412, 15", 2000), Reason.UNCLEAR_SPLIT),
        (transfer("по счетам 10412, 10600", 1500), Reason.UNCLEAR_SPLIT),
        (transfer("по счету 10412 200р и счету 10415", 1200), Reason.UNCLEAR_SPLIT),
        (transfer("по счету 10412 аванс, по счету 10415 полностью", 1200), Reason.UNCLEAR_SPLIT),
        (transfer("за услуги"), Reason.SEVERAL_OF_THAT_AMOUNT),
        (transfer("за услуги", 3000), Reason.NONE_OF_THAT_AMOUNT),
        (transfer("за услуги", payer_inn="7703000031"), Reason.NO_OPEN_INVOICES),
    ],
)
def test_anything_else_goes_to_review_with_its_reason(one, reason):
    verdict = judge(one)
    assert (verdict.certain, verdict.reason) == (None, reason)


def test_a_shortened_number_that_fits_two_invoices_needs_a_person():
    invoices = [invoice("2025/7", 1000), invoice("2026/7", 1000)]
    assert judge(transfer("по счету 7"), invoices).reason is Reason.AMBIGUOUS_NUMBER


def test_a_number_broken_between_purpose_lines_is_found():
    broken = transfer("по счету 104 15", unbroken_purpose="по счету 10415")
    assert shares(judge(broken).certain) == {"10415": 1000}


@pytest.mark.parametrize("language", ["ru", "en"])
@pytest.mark.parametrize("number", ["10412", "АБ-412", "2026/412"])
def test_the_purpose_that_an_invoice_prints_is_matched(number, language):
    lines = [forms.line(), forms.line(rate="10")]
    purpose = payment_purpose(forms.invoice(number=number, language=language, lines=lines))
    candidates = [invoice(number, 24400, issue_date=forms.ISSUED), invoice("10001", 24400)]
    assert shares(judge(transfer(purpose, 24400), candidates).certain) == {number: 24400}


@pytest.mark.parametrize(
    ("one", "expected", "evidence"),
    [
        (transfer("по счету 10500", 3000), {"10500": 3000}, Evidence.NUMBER_AND_AMOUNT),
        (transfer("по счету 10301"), {"10412": 1000}, Evidence.INN_AND_AMOUNT),
        (transfer("по акту 10415"), {"10415": 1000}, Evidence.NUMBER_AND_INN),
        (transfer("долг", 1140), {"10412": 1000, "АБ-77": 70, "АБ-78": 70}, Evidence.INN_AND_SUM),
        (transfer("по счету 14020", 300), {"10420": 300}, Evidence.SIMILAR_NUMBER),
        (transfer("за услуги", 500, payer_inn=""), {"10420": 500}, Evidence.NAME_AND_AMOUNT),
    ],
)
def test_the_likeliest_suggestion_comes_first(one, expected, evidence):
    best = judge(one).suggestions[0]
    assert (shares(best.split), best.evidence) == (expected, evidence)


def test_an_undone_match_is_neither_made_nor_suggested_again():
    one = transfer("по счету 10412")
    verdict = judge(one, undone=[(one.key, "10412")])
    assert (verdict.certain, verdict.reason) == (None, Reason.UNDONE_BEFORE)
    assert shares(verdict.suggestions[0].split) == {"10415": 1000}
    assert not any("10412" in shares(each.split) for each in verdict.suggestions)


def test_a_transfer_that_names_an_invoice_gets_it_before_one_that_does_not():
    unnamed, named, again = match_transfers(
        [transfer("за услуги", 500), transfer("сч. 10420", 500), transfer("сч. 10420", 500)], INVOICES
    )
    assert shares(named.certain) == {"10420": 500}
    assert (unnamed.reason, again.reason) == (Reason.NONE_OF_THAT_AMOUNT, Reason.INVOICE_NOT_OPEN)


def test_an_acquiring_payout_is_not_even_offered_an_invoice():
    verdict = judge(transfer("Возмещение по договору эквайринга, счет 10412"))
    assert (verdict.certain, verdict.reason, verdict.suggestions) == (None, Reason.ACQUIRING_PAYOUT, ())


@pytest.mark.parametrize(
    ("changes", "flags"),
    [
        ({}, set()),
        ({"payer_account": "40817810000000000001"}, {Flag.INDIVIDUAL}),
        ({"payer_inn": "123456789047", "payer_account": ""}, {Flag.INDIVIDUAL}),
        ({"payer_inn": "123456789047", "payer_account": "40802810000000000001"}, set()),
        (
            {"payer_account": "30233810000000000001", "payer_name": "ПАО БАНК//ИВАНОВ ИВАН ИВАНОВИЧ//МОСКВА"},
            {Flag.TRANSIT, Flag.INDIVIDUAL},
        ),
        ({"payer_account": "47422810000000000001", "purpose": "Мерчант 5"}, {Flag.TRANSIT, Flag.ACQUIRING}),
    ],
)
def test_individuals_and_banks_are_flagged(changes, flags):
    assert flags_of(replace(transfer("за услуги"), **changes)) == flags


def test_named_serials_lead_to_the_invoices_however_they_are_spelt():
    serials = named_serials(
        transfer("по счетам 010412, аб412 и 26-413 по договору 555 от 05.03.2026 на 900 руб.")
    )
    assert {serial_of(number) for number in ("10412", "АБ-0412", "2026/413")} <= serials
    assert not serials & {"555", "900", "2026"}


def test_the_invoices_looked_at_grow_in_step_with_the_transfers(monkeypatch):
    class Watched(dict):
        reads = 0

        def __getitem__(self, key):
            Watched.reads += 1
            return super().__getitem__(key)

    class WatchedLedger(invoice_index.Ledger):
        def __init__(self, invoices):
            super().__init__(invoices)
            self._invoices = Watched(self._invoices)

    def reads(count):
        Watched.reads = 0
        transfers = [transfer(f"по счету {10001 + n}" if n % 2 else "за услуги") for n in range(count)]
        match_transfers(transfers, [invoice(str(10001 + n), 1000) for n in range(count)])
        return Watched.reads

    monkeypatch.setattr("payments.bank.matching.matcher.Ledger", WatchedLedger)
    assert 0 < reads(400) <= 4 * reads(100)


PIECES = [
    "по счету",
    "счетам",
    "№",
    "от",
    "05.04.2026",
    "и",
    ",",
    "-",
    "/",
    "акт",
    "руб",
    "сумма",
    "аб",
    "77",
]
PURPOSES = st.lists(
    st.sampled_from(PIECES + [each.number for each in INVOICES]) | st.text(max_size=3), max_size=7
).map(" ".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.builds(transfer, PURPOSES, st.sampled_from([70, 500, 1000, 1500, 3000])), max_size=6))
def test_no_purpose_can_lose_money_overpay_an_invoice_or_pay_a_strangers(transfers):
    verdicts = match_transfers(transfers, INVOICES)
    paid = Counter()
    for one, verdict in zip(transfers, verdicts, strict=True):
        for split in [verdict.certain] if verdict.certain else [each.split for each in verdict.suggestions]:
            assert sum(each.amount for each in split.allocations) + split.surplus == one.amount
        paid.update(shares(verdict.certain) if verdict.certain else {})
    assert paid.keys() <= {"10412", "10415", "10420", "10600", "АБ-77", "АБ-78"}
    assert all(paid[each.id] * 100 <= each.balance for each in INVOICES)

    serials = set().union(*map(named_serials, transfers))
    loaded = [
        each
        for each in INVOICES
        if serial_of(each.number) in serials or (each.is_open and each.inn == PAYER_INN)
    ]
    assert match_transfers(transfers, loaded) == verdicts
