import pytest

from customers.models import Customer
from payments import manual
from payments.bank import labels, queue, review
from payments.bank.matching.flags import Flag
from payments.bank.matching.verdict import Evidence, Reason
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
    owing_two_invoices,
    upload,
)
from tests.support.exchange_files import PAYER_INN

PAYOUT = {"purpose": "Возмещение по договору эквайринга", "inn": OTHER_INN}


@pytest.fixture
def firm(story):
    return owing_two_invoices(story, 1000, 700)


def arrive(*credits):
    return upload("02-01", "02-19", *credits).transfers


@pytest.mark.parametrize(
    ("confirmed", "dated", "reference", "purpose", "amount", "outcome", "held"),
    [
        (1000, "02-12", "by phone", "по счёту 10001", 1000, "linked confirmed", 1000),
        (1000, "02-12", "by phone", "за услуги", 1000, "linked confirmed", 1000),
        (400, "02-10", "by phone", "по счёту 10001", 400, "linked confirmed", 400),
        (400, "02-16", "п/п 55", "по счёту 10001", 400, "linked confirmed", 400),
        # It may be a second instalment, a mistyped amount, or a confirmation on the wrong invoice.
        (400, "02-16", "by phone", "по счёту 10001", 400, "review perhaps_confirmed", 400),
        (900, "02-16", "by phone", "по счёту 10001", 1000, "review perhaps_confirmed", 900),
        (700, "02-10", "by phone", "по счёту 10002", 700, "review perhaps_confirmed", 700),
        (700, "02-12", "by phone", "за услуги", 700, "review perhaps_confirmed", 700),
        (400, "02-02", "by phone", "по счёту 10001", 600, "booked inn_and_number", 1000),
        (700, "02-02", "by phone", "по счёту 10002", 700, "booked inn_and_number", 1400),
    ],
)
def test_a_confirmed_transfer_is_linked_only_beyond_doubt(
    firm, confirmed, dated, reference, purpose, amount, outcome, held
):
    firm.pay(confirmed, dated=dated, reference=reference)
    arrive(credit("02-10", amount, purpose))
    assert (outcomes(), money_held()) == ([outcome], held)


def test_one_confirmation_stands_for_one_of_two_equal_transfers(firm):
    firm.pay(500, dated="02-10")
    arrive(credit("02-05", 500, number="54"), credit("02-10", 500))
    assert (outcomes(), balances(firm)) == (["booked inn_and_number", "linked confirmed"], [0, 700])


def test_one_transfer_is_linked_to_a_confirmation_on_each_invoice_it_names(firm):
    firm.pay(), firm.pay()
    arrive(credit("02-18", 1700, "по счетам 10001, 10002"))
    assert (outcomes(), money_held()) == (["linked confirmed"], 1700)


@pytest.mark.parametrize("still_owed", [1700, 3000])
def test_a_transfer_that_names_no_invoice_is_linked_to_the_confirmations_that_cite_it(firm, still_owed):
    firm.pay(reference="п/п 55"), firm.pay(reference="п/п 55")
    bill(firm, still_owed, "Support"), firm.pay(100, reference="п/п 56")
    upload("02-20", "02-20", credit("02-20", 1700, "по договору"))
    assert (outcomes(), money_held()) == (["linked confirmed"], 1800)


@pytest.mark.parametrize(("reference", "amount"), [("by phone", 1700), ("п/п 55", 2000)])
def test_a_transfer_that_may_be_several_confirmations_is_offered_a_link_to_them_all(firm, reference, amount):
    parts = [firm.pay(reference=reference, dated="02-18"), firm.pay(reference=reference)]
    bill(firm, amount + 100, "Support"), firm.pay(100, reference="п/п 56")
    [row] = upload("02-20", "02-20", credit("02-20", amount, "по договору")).transfers
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 1800)
    [link] = [each.confirmations for each in queue.suggestions([row])[row.id] if each.confirmations]
    assert link == parts
    review.link(row.id, [payment.id for payment in link], **by_staff())
    assert money_held() == amount + 100


@pytest.mark.parametrize(
    ("dated", "reference", "purpose", "amount"),
    [
        ("02-02", "п/п 55", "по договору", 1700),
        ("02-12", "п/п 54", "по счёту 10003", 1700),
        ("02-20", "п/п 54", "по договору", 1500),
    ],
)
def test_confirmations_of_other_transfers_do_not_stop_a_booking(firm, dated, reference, purpose, amount):
    firm.pay(dated=dated, reference=reference), firm.pay(dated=dated, reference=reference)
    bill(firm, amount, "Support")
    upload("02-20", "02-20", credit("02-20", amount, purpose))
    assert (balances(firm), money_held()) == ([0, 0, 0], 1700 + amount)


def test_a_person_decides_when_the_confirmations_have_too_many_sums_to_try(firm):
    for power in range(12):
        firm.pay(2**power, invoice=firm.invoices[0])
    bill(firm, 4000 + 4095 - 1700, "Support")
    upload("02-20", "02-20", credit("02-20", 4000, "по договору"))
    assert (outcomes(), money_held()) == (["review perhaps_confirmed"], 4095)


def test_a_reversed_confirmation_is_not_linked_and_a_linked_one_cannot_be_reversed(firm):
    def reverse(payment):
        with firm.acting() as account:
            manual.reverse(account, account.get(Payment, payment.id), "a mistake")

    reverse(firm.pay())
    linked = firm.pay(invoice=firm.invoices[1])
    arrive(credit("02-17", 1000), credit("02-18", 700, "сч 10002"))
    assert outcomes() == ["booked inn_and_number", "linked confirmed"]
    with pytest.raises(manual.BadPayment):
        reverse(linked)


def test_confirming_what_a_statement_has_just_booked_books_nothing(firm):
    arrive(credit("02-18", 1000))
    assert firm.pay(1000, invoice=firm.invoices[0]).source == "bank"
    assert money_held() == 1000


def test_linking_by_hand_books_only_what_the_confirmation_lacked(firm):
    confirmed = firm.pay(900)
    [row] = arrive(credit("02-18", 1000))
    best = queue.suggestions([row])[row.id][0]
    assert (best.confirmations, best.surplus) == ([confirmed], 10000)
    review.link(row.id, [confirmed.id], **by_staff())
    assert (balances(firm), money_held()) == ([0, 700], 1000)
    review.undo(row.id, "wrong", **by_staff())
    assert (balances(firm), money_held()) == ([100, 700], 900)


def test_a_third_partys_transfer_is_settled_from_its_best_suggestion_once(firm):
    [row] = arrive(credit("02-18", 700, "по счёту 10002", inn=OTHER_INN))
    assert queue.last_queued() == {OTHER_INN: day("02-20"), firm.customer.id: day("02-20")}
    best = queue.suggestions([row])[row.id][0]
    assert best.why == labels.EVIDENCE[Evidence.NUMBER_AND_AMOUNT]
    chosen = {invoice.id: amount for invoice, amount in best.invoices}
    review.settle(row.id, chosen, **by_staff())
    with pytest.raises(review.AlreadyDecided):
        review.settle(row.id, chosen, **by_staff())
    assert (balances(firm), queue.last_queued()) == ([1000, 0], {})


def test_a_payer_with_no_inn_is_suggested_by_name(firm):
    [row] = arrive(credit("02-18", 700, "за услуги", inn="0", Плательщик1='ООО "РОМАШКА"'))
    assert queue.suggestions([row])[row.id][0].invoices == [(firm.invoices[1], 70000)]


@pytest.mark.parametrize("payer", ["ЁЛКИНА ЗОЯ КОНСТАНТИНОВНА//Москва, Тверская 1//", "Зоя Ильинична Елкина"])
def test_a_person_is_suggested_however_the_bank_writes_their_name(story, payer):
    invoice = bill(story.customer(name="Зоя Ёлкина"), 490)
    bill(story.customer(name="Анна Ёлкина"), 490)
    [row] = arrive(credit("02-18", 490, "за подписку", inn="0", Плательщик1=payer))
    assert [each.invoices for each in queue.suggestions([row])[row.id]] == [[(invoice, 49000)]]


def test_staff_can_give_each_invoice_its_share_but_not_more_than_there_is(firm):
    first, second = firm.invoices
    [row] = arrive(credit("02-18", 900, "за услуги"))
    before = everything_stored()
    for shares in (
        {},
        {first.id: 90001},
        {second.id: 70001},
        {first.id: 0},
        {first.id: 50000, second.id: 50000},
    ):
        with pytest.raises(review.BadDecision):
            review.settle(row.id, shares, **by_staff())
    assert everything_stored() == before
    review.settle(row.id, {first.id: None, second.id: 60000}, **by_staff())
    assert balances(firm) == [700, 100]


def test_a_transfer_put_on_the_balance_pays_what_is_open_and_keeps_the_rest(firm):
    [row] = arrive(credit("02-18", 2000, "аванс"))
    review.credit(row.id, firm.id, **by_staff())
    assert (balances(firm), firm.credit) == ([0, 0], 300)


def test_an_undone_match_is_never_made_again_but_staff_can_book_it_elsewhere(story, firm):
    second = firm.invoices[1]
    [row] = arrive(credit("02-18", 1000))
    story.jump_to("02-24")
    review.undo(row.id, "It was for training", **by_staff())
    assert (balances(firm), firm.invoices[0].day_zero, money_held()) == ([1000, 700], day("02-08"), 0)
    assert (arrive(credit("02-18", 1000)), outcomes()) == ([], ["review undone_before"])
    assert queue.last_queued() == {PAYER_INN: day("02-24")}
    suggested = queue.suggestions(list(queue.waiting()))[row.id]
    assert [invoice for each in suggested for invoice, _ in each.invoices] == [second]
    review.settle(row.id, {second.id: None}, **by_staff())
    assert (balances(firm), money_held()) == ([700, 0], 1000)


def test_undoing_a_renewals_match_leaves_the_wait_for_its_review_and_the_last_gap(story):
    firm = company(story)
    story.run_to("02-25")
    [row] = upload("02-24", "02-24", credit("02-24", 1000)).transfers
    story.run_to("03-15")
    review.undo(row.id, "Another customer's money", **by_staff())
    story.run_to("03-16")
    assert (firm.status, firm.subscription.grace_ends_on) == ("past_due", day("03-22"))


def test_ignoring_wakes_the_payer_and_can_be_undone(firm):
    [row] = arrive(credit("02-18", 5, "Возврат займа"))
    Customer.objects.update(next_action_at=None)
    review.ignore(row.id, **by_staff())
    assert (outcomes(), firm.customer.next_action_at is not None) == (["ignored staff"], True)
    review.undo(row.id, "", **by_staff())
    assert outcomes() == ["review undone_before"]


def test_a_rule_ignores_payouts_now_and_later_but_never_a_certain_match(firm):
    [payout] = arrive(credit("02-10", 1000, **PAYOUT))
    assert (outcomes(), queue.suggestions([payout])) == (["review acquiring_payout"], {payout.id: []})
    assert review.ignore_by_rule(words="по  ДОГОВОРУ", **by_staff()) == 1
    arrive(credit("02-11", 700, **PAYOUT), credit("02-12", 1000, "по договору 7, счёт 10001"))
    assert outcomes() == ["ignored rule", "ignored rule", "booked inn_and_number"]


@pytest.mark.parametrize("rule", [{}, {"words": "а"}, {"payer_inn": "12"}, {"payer_inn": PAYER_INN}])
def test_a_rule_that_could_hide_customers_payments_is_refused(firm, rule):
    with pytest.raises(review.BadDecision):
        review.ignore_by_rule(**rule, **by_staff())


def test_every_reason_evidence_and_flag_has_a_label():
    assert ({*labels.REASONS}, {*labels.EVIDENCE}, {*labels.FLAGS}) == (
        {*Reason, *labels.Cause},
        {*Evidence},
        {*Flag},
    )
