"""What acts and the file for 1C say when something changes after the sale."""

from backfills.personal_data import anonymising
from billing import cancellation, corrections
from billing.corrections import Choice
from billing.engine import tick
from core import clock
from customers.models import Seller
from invoices import documents
from invoices.acts import upd
from invoices.models import ActLine, CreditNote
from notifications.models import Message
from payments import account_statement
from payments.disputes import handling
from reports import act_issuing
from tests.story import day
from tests.support import books, forms, refunds
from tests.support.b2b import PAYER_INN, bill, company
from tests.support.books import ED, acts, acts_of
from tests.support.reports import correct, refund

BY_CARD = {"card": ["ok"], "paid_until": None}
NEW_INN = "7731000016"


def on(story, *days):
    for when in days:
        story.jump_to(when)
        tick.run()


def texts(body, path):
    return [one.text for one in body.iterfind(path, ED)]


def test_acts_by_month_begin_at_once_and_a_late_refund_spares_the_days_served(story, boss):
    story.plan("yearly", 36500, interval="year")
    Seller.objects.update(acts_by="period")
    firm = company(story, "card", plan="yearly", **BY_CARD)
    on(story, "02-01", "02-02", "03-15")
    boss.do("edit-seller", acts_by="month")
    tick.run()
    assert acts(firm) == ["02-28 2800"]
    firm.do(cancellation.cancel_now)
    story.jump_to("03-25")
    refund(firm, firm.invoices[0], 32300)
    on(story, "04-01")
    assert acts(firm) == ["02-28 2800", "03-14 1400"]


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
    assert CreditNote.objects.latest("pk").vat == 22_000
    on(story, "04-01")
    assert stated(left) == [(1000, "none", 0), (-400, "none", 0)]
    assert stated(refunded) == [(1000, "none", 0), (-500, "none", 0), (610, "22", 110)]


def test_documents_stay_with_the_inn_that_they_name(story, api):
    def sold_to(name):
        return texts(body, f"Документ.{name}/Контрагент/ИНН")

    Seller.objects.update(mails_acts=True, director="Петров Пётр")
    firm = company(story, "card", **BY_CARD)
    tick.run()
    firm.do(cancellation.cancel)
    on(story, "03-01", "05-20")
    api.call("PATCH", "/customers/c1", {"inn": NEW_INN, "name": "ООО «Лютик»", "edo_id": "2BE-77"})
    act_issuing.replace(acts_of(firm)[0], now=clock.now(), actor="test")
    body, rows = books.exported(day("02-01")), api.items("/reports/accounting/rows?from=2027-02&to=2027-02")
    seen = {
        "acts": [act.buyer["inn"] for act in acts_of(firm)],
        "mailed": [Message.objects.filter(about=act.id).exists() for act in acts_of(firm)],
        "addressed": [upd.document(act).name.split("_")[2] for act in acts_of(firm)[::2]],
        "sales": sold_to("РеализацияТоваровУслуг"),
        "others": sold_to("КорректировкаРеализацииТоваров") + sold_to("ОперацияПоПлатежнойКарте"),
        "first": texts(body, "Документ.РеализацияТоваровУслуг/Контрагент/Ссылка")[0],
        "rows of the new": [row["kind"] for row in rows if row["inn"] == NEW_INN],
    }
    assert seen == {
        "acts": [PAYER_INN, PAYER_INN, NEW_INN],
        "mailed": [True] * 3,
        "addressed": [PAYER_INN, "2BE-77"],
        "sales": [PAYER_INN, NEW_INN],
        "others": [PAYER_INN] * 2,
        "first": str(firm.id),
        "rows of the new": ["acts"],
    }


def test_a_month_exported_again_withdraws_what_is_gone_and_invents_no_return(story, api):
    story.subscriber("card", **BY_CARD)
    on(story, "02-01", "03-01")
    before = texts(books.exported(day("02-01")), "*/Валюта/../КлючевыеСвойства/Ссылка")
    api.call("PATCH", "/customers/c1", {"kind": "company"})
    tick.run()
    body = books.exported(day("02-01"))
    assert texts(body, "Документ.ОперацияПоПлатежнойКарте/Сумма") == ["1000.00"]
    assert (len(before), texts(body, "УдалениеОбъекта/*/*/*")[:2]) == (2, before)


def test_the_statement_names_a_dispute_that_was_won_and_nobody_erased_is_mailed(story, mailoutbox):
    Seller.objects.update(mails_acts=True)
    disputing, erased = company(story, "card", **BY_CARD), company(story, None)
    erased.pay(invoice=bill(erased, 100))
    tick.run()
    anonymising.anonymise(erased.id, now=clock.now(), actor="test")
    refunds.enter_dispute(disputing, "02-10")
    for verdict in ("lost", "won"):
        refunds.on_dispute(disputing, handling.close, verdict)
    on(story, "03-01")
    entries = account_statement.reconcile(disputing.customer, day("02-01"), day("02-01")).entries
    to_nobody = [letter.subject for letter in mailoutbox if "anonymised" in letter.to[0]]
    assert (entries[1].document, acts(erased), to_nobody) == (
        "Оспоренная оплата восстановлена",
        ["02-01 100"],
        [],
    )
