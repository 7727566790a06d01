"""What acts, credit notes and the file for 1C say when one sale has several rates of VAT."""

import pytest
from django.utils import translation

from billing import cancellation, changes, corrections
from billing.corrections import Choice
from billing.engine import tick
from core import money
from customers.models import Seller
from invoices import documents
from invoices.acts import upd
from invoices.models import ActLine, CreditNote, Invoice
from reports.models import Entry
from subscriptions.models import Plan
from tests.story import day, give_credit
from tests.support import books, commands, forms
from tests.support.b2b import PAYER_INN, company
from tests.support.books import ED, acts, acts_of, on, texts
from tests.support.import_files import imported, load, row
from tests.support.reports import correct, refund

BY_CARD = {"card": ["ok"], "paid_until": None}


def test_money_given_back_keeps_each_rate_of_vat_where_usage_had_another(story):
    def stated(firm):
        lines = ActLine.objects.filter(customer=firm.id).order_by("pk")
        return [(line.amount / 100, line.vat_rate, line.vat / 100) for line in lines][1:]

    story.metered_plan("api", 1220, next_vat="22", next_vat_from=day("03-01"))
    left, refunded = (company(story, "card", plan="api", **BY_CARD) for _ in range(2))
    on(story, "02-01", "02-20")
    for firm in (left, refunded):
        firm.use(1000)
    on(story, "02-26", "03-01", "03-01 13:00")
    left.do(cancellation.cancel_now, "credit")
    refund(left, left.invoices[-1], 400)
    refund(refunded, refunded.invoices[-1], 1110)
    notes = list(CreditNote.objects.order_by("pk"))
    assert [note.vat / 100 for note in notes] == [220, 0, 110]
    text = forms.text(documents.credit_note_pdf(notes[0]).render())
    assert ("22%" in text, "670.45" in text) == (True, False)
    correct(left, corrections.void, left.invoices[-1], Choice.REISSUE)
    assert [note.vat for note in left.invoices[-1].credit_notes.order_by("pk")] == [22_000, 0]
    on(story, "04-01")
    assert stated(left) == [(1000, "none", 0), (-400, "none", 0)]
    assert stated(refunded) == [(1000, "none", 0), (-500, "none", 0), (610, "22", 110)]


def test_a_credit_on_an_upgrade_to_a_plan_with_no_vat_puts_none_on_that_plan(story, api):
    story.plan("taxed", 1220, vat="22")
    story.plan("exempt", 2800)
    firm = company(story, "card", plan="taxed", **BY_CARD)
    on(story, "02-01", "02-15")
    api.call("POST", f"/subscriptions/{firm.subscription.id}/change", {"plan": "exempt"})
    on(story, "02-15 13:00", "02-22")
    firm.do(cancellation.cancel_now, "credit")
    on(story, "03-01")
    lines = [(one.amount / 100, one.vat_rate, one.vat / 100) for one in ActLine.objects.order_by("pk")]
    assert lines == [(915, "22", 165), (-305, "22", -55), (700, "none", 0)]


def test_days_handed_in_at_another_rate_of_vat_come_off_the_act_that_states_them(story):
    story.plan("taxed", 1220, vat="22")
    exempt, yearly = story.plan("exempt", 2800), story.plan("yearly", 36500, interval="year")
    Seller.objects.update(acts_by="period", director="Петров Пётр")
    prompt, longer, late = firms = [company(story, plan="taxed", paid_until=None) for _ in range(3)]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in zip(firms, (exempt, yearly, exempt), strict=True):
        firm.do(changes.change, plan=plan)
    prompt.pay()
    longer.pay()
    on(story, "03-01", "03-02")
    late.pay()
    tick.run()
    refund(late, late.invoices[1], 395)
    tick.run()
    assert [acts(firm) for firm in firms] == [
        ["02-28 2010"],
        ["02-28 610"],
        [
            "02-28 1220",
            "02-28 1400",
            "03-02 -610 corrects 02-28",
            "03-02 -700 corrects 02-28",
            "03-02 305 corrects 02-28",
        ],
    ]
    files = [books.upd(upd.document(act).render()) for firm in firms for act in acts_of(firm)]
    totals = [float(one.find(".//ВсегоОпл").get("СтТовУчНалВсего")) for one in files]
    assert totals == [2010, 610, 1220, 1400, 610, 700, 915]


def test_days_paid_elsewhere_and_handed_in_at_other_vat_correct_a_sale_that_is_not_here(story, history):
    story.plan("taxed", 1220, vat="22")
    exempt = story.plan("exempt", 2800)
    Seller.objects.update(director="Петров Пётр")
    details = {"plan": "taxed", "kind": "company", "collection": "transfer", "inn": PAYER_INN}
    load(row(**details), row("b", **details))
    january = {"period_start": "2027-01-01", "period_end": "2027-01-31", "issue_date": "2027-01-01"}
    february = {"period_start": "2027-02-01", "period_end": "2027-02-28", "customer_id": "b", "number": "7"}
    paid = (
        commands.invoice(status="paid", plan="taxed", total="1220", vat="22", **one)
        for one in (january, february)
    )
    commands.run(*history(*paid))
    elsewhere, here = imported(), imported("b")
    on(story, "02-15")
    for firm in (elsewhere, here):
        firm.do(changes.change, plan=exempt)
    elsewhere.pay()
    on(story, "03-01", "03-02")
    here.pay()
    tick.run()
    refund(elsewhere, elsewhere.invoices[1], 395)
    tick.run()
    assert acts(here) == ["02-28 1220", "02-28 -610 corrects 02-28", "02-28 1400"]
    assert acts(elsewhere) == [
        "01-31 1220",
        "02-28 1400",
        "02-28 -610",
        "02-28 -700 corrects 02-28",
        "02-28 305 corrects 02-28",
    ]
    with pytest.raises(upd.NoUpd, match="where it was issued"), translation.override("en"):
        upd.document(acts_of(elsewhere)[2])
    body = books.exported(day("02-01"))
    assert not [one.text for one in body.iterfind(".//Услуги/Строка/*", ED) if str(one.text).startswith("-")]
    assert books.sales_in(body) == {"acts": 240_500, "vat": 5_500}
    assert len(texts(body, "*/ДокументРеализации/*")) == 2


def test_days_are_handed_in_at_the_rates_of_vat_at_which_they_were_earned(story):
    story.plan("taxed", 1220, vat="22")
    exempt, dear = story.plan("exempt", 2800), story.plan("dear", 6100, vat="22")
    yearly = story.plan("yearly", 3650, interval="year")
    Seller.objects.update(director="Петров Пётр")
    whole, half, longer, twice = firms = [company(story, plan="taxed", paid_until=None) for _ in range(4)]
    for firm, given in ((whole, 1220), (half, 610), (longer, 610)):
        give_credit(firm, given)
    tick.run()
    for firm in firms[1:]:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in zip(firms, (exempt, exempt, yearly, exempt), strict=True):
        firm.do(changes.change, plan=plan)
        firm.pay()
    refund(twice, twice.invoices[1], 395)
    twice.do(changes.change, plan=dear)
    twice.pay()
    assert [(firm.invoices[-1].total, firm.invoices[-1].vat) for firm in firms] == [
        (79_000, 0),
        (79_000, -5_500),
        (304_000, -5_500),
        (204_500, 49_500),
    ]
    on(story, "03-01")
    assert [[(act.total, act.vat) for act in acts_of(firm)] for firm in firms] == [
        [(79_000, 0)],
        [(140_000, 5_500)],
        [(30_500, 5_500)],
        [(366_000, 66_000)],
    ]
    assert all(len(books.upd(upd.document(acts_of(firm)[0]).render())) for firm in firms)
    assert books.sales_in(books.exported(day("02-01"))) == {"acts": 615_500, "vat": 77_000}


def test_a_credit_note_on_a_move_to_other_vat_has_the_vat_of_its_days(story):
    story.plan("taxed", 1220, vat="22")
    yearly, cheap = story.plan("yearly", 36500, interval="year"), story.plan("cheap", 3650, interval="year")
    waited, refunded, undone = firms = [
        company(story, "link", plan="taxed", paid_until=None) for _ in range(3)
    ]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in zip(firms, (yearly, yearly, cheap), strict=True):
        firm.do(changes.change, plan=plan)
    refunded.pay()
    undone.pay()
    story.jump_to("02-22")
    waited.pay()
    refund(undone, undone.invoices[1], 3040)
    story.jump_to("03-01")
    refund(refunded, refunded.invoices[1], 17550)
    tick.run()
    notes = [CreditNote.objects.get(customer=firm.id) for firm in firms]
    assert [(note.amount, note.vat) for note in notes] == [
        (39_500, -5_500),
        (1_755_000, 0),
        (304_000, -11_000),
    ]
    lines = [ActLine.objects.filter(customer=firm.id, vat_rate="22") for firm in firms]
    taxed = [(sum(one.amount for one in own), sum(one.vat for one in own)) for own in lines]
    assert taxed == [(91_500, 16_500), (61_000, 11_000), (122_000, 22_000)]
    assert [acts(firm) for firm in firms] == [["02-28 1615"], ["02-28 2010"], ["02-28 1220"]]
    printed = forms.text(documents.credit_note_pdf(notes[0]).render())
    assert all(figure in printed for figure in ("22% -305.00", "No VAT 700.00", "22%: -55.00"))


def test_an_upgrade_earns_the_vat_on_its_invoice_though_the_plan_is_edited_before_it_is_paid(story):
    story.plan("taxed", 1220, vat="22")
    dear = story.plan("dear", 2440, vat="22")
    firm = company(story, "link", plan="taxed", paid_until=None)
    tick.run()
    firm.pay()
    story.jump_to("02-15")
    firm.do(changes.change, plan=dear)
    Plan.objects.filter(code="dear").update(vat="none")
    firm.pay()
    on(story, "03-01")
    assert [(act.total, act.vat) for act in acts_of(firm)] == [(183_000, 33_000)]


def test_a_refund_of_periods_at_two_rates_of_vat_has_the_vat_of_the_days_to_come(story):
    story.plan("short", 1220, interval="week", next_vat="22", next_vat_from=day("02-08"))
    firm = company(story, "link", plan="short", paid_until="02-01")
    on(story, "02-08")
    [both] = firm.invoices
    firm.pay()
    refund(firm, both, 1220)
    assert (both.total, both.vat, CreditNote.objects.get().vat) == (244_000, 22_000, 22_000)
    on(story, "03-01")
    stated = ActLine.objects.filter(invoice=both.id).values_list("vat_rate", "amount", "vat")
    assert list(stated) == [("none", 122_000, 0)]


@pytest.mark.parametrize(("old", "new"), [("22", "none"), ("none", "22")])
@pytest.mark.first_case_stands_in
def test_money_taken_off_days_that_were_handed_in_comes_off_those_that_replaced_them(story, api, old, new):
    story.plan("first", 1220, vat=old)
    second = story.plan("second", 3660, vat=new)
    whole, part, voided, both, undone = firms = [
        company(story, plan="first", paid_until=None) for _ in range(5)
    ]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm in firms:
        firm.do(changes.change, plan=second)
        firm.pay()
    refund(both, both.invoices[1], 610)
    for firm, amount in ((whole, 1220), (part, 305), (both, 1220), (undone, 1220)):
        refund(firm, firm.invoices[0], amount)
    refund(both, both.invoices[1], 305)
    correct(voided, corrections.void, voided.invoices[0], Choice.GRANT)
    correct(undone, corrections.void, undone.invoices[1])
    printed = CreditNote.objects.get(customer=whole.id)
    correct(whole, corrections.reissue, whole.invoices[1])
    correct(whole, corrections.reissue, whole.invoices[0])
    on(story, "03-01")

    def at(rate, roubles):
        return {rate: (roubles * 100, money.included_vat(roubles * 100, rate))}

    def by_rate(lines):
        sums = {rate: [(one.amount, one.vat) for one in lines if one.vat_rate == rate] for rate in (old, new)}
        return {
            rate: total for rate, own in sums.items() if any(total := tuple(map(sum, zip(*own, strict=True))))
        }

    left = [at(new, 1220), at(old, 610) | at(new, 1525), at(new, 1220), at(new, 305), {}]
    assert [by_rate(ActLine.objects.filter(customer=firm.id)) for firm in firms] == left
    assert printed.vat == 11_000
    for note in CreditNote.objects.filter(customer=whole.id):
        assert by_rate(documents._credited(note, "")) == at(old, 610) | at(new, 610)
    vat = sum(tax for one in left for _amount, tax in one.values())
    assert books.sales_in(books.exported(day("02-01"))) == {"acts": 488_000, "vat": vat}
    sales = Entry.objects.filter(kind__in=["invoices", "voided", "credit_notes"], day__lt=day("03-01"))
    march = Invoice.objects.filter(period_start=day("03-01")).values("pk")
    assert sum(one.vat for one in sales.exclude(subject__in=march)) == vat
    for kind in ("counted", "daily", "monthly", "period_start", "payment_date"):
        assert sum(one.amount for one in Entry.objects.filter(kind=kind)) == 488_000 - vat


def test_vat_that_came_off_an_upgrade_is_not_reversed_again_by_the_next_or_by_a_reissue(story):
    story.plan("first", 1220)
    taxed = story.plan("taxed", 12200, vat="22", interval="year")
    exempt, monthly = story.plan("exempt", 36600, interval="year"), story.plan("monthly", 3660, vat="22")
    before, after, reissued = firms = [company(story, plan="first", paid_until=None) for _ in range(3)]
    tick.run()
    for firm in firms:
        firm.pay()
    story.jump_to("02-15")
    for firm, plan in ((before, taxed), (after, taxed), (after, exempt)):
        firm.do(changes.change, plan=plan)
        firm.pay()
    reissued.do(changes.change, plan=monthly)
    for firm in firms:
        refund(firm, firm.invoices[0], 1220)
    before.do(changes.change, plan=exempt)
    correct(reissued, corrections.write_off, reissued.invoices[1], Choice.REISSUE)
    before.pay()
    reissued.pay()
    vats = [
        sum(one.vat for one in firm.invoices)
        - sum(one.vat for one in CreditNote.objects.filter(customer=firm.id))
        for firm in firms
    ]
    assert vats == [0, 0, 22_000]
    on(story, "03-01")
    assert [[act.vat for act in acts_of(firm)] for firm in firms] == [[0], [0], [22_000]]


def test_a_refund_follows_the_days_to_come_through_every_upgrade(story):
    story.plan("first", 2800)
    taxed, exempt = story.plan("taxed", 5600, vat="22"), story.plan("exempt", 8400)
    firm = company(story, plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, plan in (("02-15", taxed), ("02-22", exempt)):
        story.jump_to(when)
        firm.do(changes.change, plan=plan)
        firm.pay()
    refund(firm, firm.invoices[0], 700)
    on(story, "03-01")
    assert [(act.total, act.vat) for act in acts_of(firm)] == [(420_000, money.included_vat(140_000, "22"))]


@pytest.mark.parametrize(
    ("old", "price", "new", "dearer"), [("none", 1000, "22", 1220), ("22", 610, "10", 1210)]
)
@pytest.mark.first_case_stands_in
def test_a_refund_lowers_both_rates_of_an_upgrade_whose_money_or_vat_cancels_out(
    story, old, price, new, dearer
):
    story.plan("first", price, vat=old)
    second = story.plan("second", dearer, vat=new)
    firm = company(story, plan="first", paid_until=None)
    tick.run()
    firm.pay()
    story.jump_to("02-15")
    firm.do(changes.change, plan=second)
    firm.pay()
    refund(firm, firm.invoices[1], firm.invoices[1].total / 200)
    on(story, "03-01")
    halves = [(old, -price * 25), (new, dearer * 25)]
    stated = ActLine.objects.filter(invoice=firm.invoices[1].id).order_by("pk")
    for lines in (stated, documents._credited(CreditNote.objects.get(), "")):
        assert [(one.vat_rate, one.amount, one.vat) for one in lines] == [
            (rate, amount, money.included_vat(amount, rate)) for rate, amount in halves
        ]


def test_a_year_handed_in_at_other_vat_leaves_no_kopecks_in_later_acts(story):
    story.plan("first", 2800, vat="22")
    taxed = story.plan("taxed", 35000, vat="22", interval="year")
    exempt = story.plan("exempt", 73000, interval="year")
    Seller.objects.update(director="Петров Пётр")
    firm = company(story, "link", plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, plan in (("02-12", taxed), ("02-18", exempt)):
        story.jump_to(when)
        firm.do(changes.change, plan=plan)
        firm.pay()
    on(story, "07-01")
    later = [(620_000, 0), (600_000, 0)] * 2
    assert [(act.total, act.vat) for act in acts_of(firm)[1:]] == later
    assert all(upd.document(act) for act in acts_of(firm))


@pytest.mark.parametrize(
    "steps",
    [
        [("02-12", "taxed"), ("02-15", "refund"), ("02-18", "exempt")],
        [("02-12", "taxed"), ("02-15", "refund"), ("02-18", "reissue"), ("02-20", "exempt")],
        [("02-08", "credit"), ("02-12", "taxed"), ("02-18", "exempt")],
    ],
)
@pytest.mark.first_case_stands_in
def test_an_upgrade_takes_no_more_off_the_old_rate_of_vat_than_its_days_still_earn(story, steps):
    story.plan("first", 2800, vat="22")
    plans = {
        "taxed": story.plan("taxed", 36500, vat="22", interval="year"),
        "exempt": story.plan("exempt", 73000, interval="year"),
    }
    Seller.objects.update(director="Петров Пётр")
    firm = company(story, "link", plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, step in steps:
        story.jump_to(when)
        if step == "refund":
            refund(firm, firm.invoices[-1], 11484)
        elif step == "reissue":
            correct(firm, corrections.reissue, firm.invoices[-1])
        elif step == "credit":
            give_credit(firm, 2000)
        else:
            firm.do(changes.change, plan=plans[step])
            firm.pay()
    on(story, "05-01")
    acts = acts_of(firm)
    assert [(act.corrects_id, act.vat) for act in acts[1:]] == [(None, 0)] * 2
    assert all(upd.document(act) for act in acts)


def test_kopecks_of_a_rate_of_vat_that_sold_nothing_stay_out_of_later_acts(story):
    story.plan("first", 2800)
    taxed = story.plan("taxed", 36500, vat="22", interval="year")
    exempt = story.plan("exempt", 73000, interval="year")
    firm = company(story, "link", plan="first", paid_until=None)
    tick.run()
    firm.pay()
    for when, plan in (("02-12", taxed), ("02-15", exempt)):
        story.jump_to(when)
        firm.do(changes.change, plan=plan)
        firm.pay()
    correct(firm, corrections.void, firm.invoices[0], Choice.GRANT)
    on(story, "07-01")
    assert [(act.total, act.vat) for act in acts_of(firm)[1:]] == [(620_000, 0), (600_000, 0)] * 2
