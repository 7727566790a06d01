import pytest

from billing import corrections
from core import clock
from customers.models import Seller
from invoices import documents, one_off, paperwork
from invoices.acts import writing
from invoices.models import Act, CreditNote
from payments import account_statement
from reports import act_issuing
from subscriptions.models import Plan
from tests.story import day
from tests.support.b2b import bill, by_staff, company, credit, on_invoice, upload
from tests.support.books import acts, acts_of
from tests.support.forms import scanned, text


def test_a_transfer_letter_has_the_pdf_and_its_purpose_pays_the_invoice(story, mailoutbox):
    Plan.objects.update(vat="22")
    firm = company(story, language="ru", contract="12/05")
    story.run_to("02-19")
    [(name, pdf, kind)] = mailoutbox[0].attachments
    purpose = "Оплата по счету № 10001 от 19.02.2027. В т.ч. НДС 22% 180,33 руб."
    assert (name, kind) == ("invoice-10001.pdf", "application/pdf")
    assert all(purpose in place for place in (mailoutbox[0].body, text(pdf), scanned(pdf)[0]))
    assert "Договор № 12/05" in text(pdf)
    upload("02-19", "02-19", credit("02-19", 1000, purpose))
    assert "Счёт оплачен полностью" in text(documents.invoice_pdf(firm.invoices[0]).render())


def test_a_letter_with_a_payment_link_has_no_attachment(story, mailoutbox):
    story.subscriber("link")
    story.run_to("02-26")
    assert [letter.attachments for letter in mailoutbox] == [[]]


def test_an_invoice_keeps_the_parties_and_the_language_it_was_issued_with(story):
    firm = company(story, None)
    invoice = bill(firm, 300)
    Seller.objects.update(name="ООО «Другое»")
    with firm.acting() as account:
        account.customer.name, account.customer.language = "ООО «Лютик»", "ru"
    printed = text(documents.invoice_pdf(invoice).render())
    assert all(word in printed for word in ("Invoice", "Пример", "Ромашка"))


def test_a_write_off_shares_out_the_vat_and_does_not_print_as_paid(story):
    firm = company(story, None)
    with firm.acting() as account:
        invoice, _ = one_off.issue_once(
            account, [one_off.Item("Setup", 122000, "22"), one_off.Item("Licence", 78000)]
        )
    firm.pay(1000)
    on_invoice(firm, corrections.write_off, invoice, "Bankrupt")
    note = text(documents.credit_note_pdf(CreditNote.objects.get()).render())
    assert all(part in note for part in ("610.00", "390.00", "110.00", "Bankrupt"))
    printed = text(documents.invoice_pdf(firm.invoices[0]).render())
    assert ("written off" in printed, "paid in full" in printed) == (True, False)


def test_acts_exist_for_served_periods_only_and_go_out_once_in_bulk(story, mailoutbox):
    paid, unpaid = company(story), company(story)
    in_arrears = company(story, "postpaid", paid_until="02-01")
    story.run_to("02-20")
    paid.pay()
    story.run_to("03-01")
    assert (acts(paid), acts(in_arrears)) == ([], ["02-28 1000"])
    story.jump_to("04-01")
    act_issuing.issue_all(clock.now())
    assert (acts(paid), acts(unpaid)) == (["03-31 1000"], [])
    [march], everything = acts_of(paid), list(Act.objects.values_list("pk", flat=True))
    assert [writing.send_unsent(everything, **by_staff()) for _ in range(2)] == [2, 0]
    story.tick()
    sent = {
        name: pdf for letter in mailoutbox for name, pdf, _ in letter.attachments if name.startswith("act")
    }
    assert len(sent) == 2
    assert f"№ {march.number} от 31 марта 2027" in text(sent[f"act-{march.number}.pdf"])
    story.jump_to("04-01 12:05")
    with paid.acting() as account:
        writing.send(account, march.id)
    story.tick()
    assert paid.letters.count("04-01 act") == 2


def test_resending_an_invoice_twice_sends_one_copy_and_none_if_it_is_void_by_then(story, mailoutbox):
    firm = company(story, None)
    kept, voided = bill(firm, 300), bill(firm, 400)
    story.run_to("02-02")
    for invoice in (kept, kept, voided):
        on_invoice(firm, paperwork.resend_invoice, invoice)
    on_invoice(firm, corrections.void, voided, "A mistake")
    story.tick()
    assert (firm.letters[2:], mailoutbox[-2].attachments[0][0]) == (
        ["02-02 invoice_copy", "02-02 invoice_void"],
        "invoice-10001.pdf",
    )


def test_a_reconciliation_carries_in_the_earlier_debt_and_lists_the_days_asked_for(story):
    firm = company(story, None)
    bill(firm, 1000)
    story.jump_to("03-10")
    bill(firm, 500)
    story.jump_to("04-01")
    upload("03-01", "03-19", credit("03-15", 600), credit("03-16", 400, number="56"))
    story.tick()
    statement = account_statement.reconcile(firm.customer, day("03-10"), day("03-15"))
    assert (statement.opening_debt, [entry.amount for entry in statement.entries]) == (
        100000,
        [50000, -60000],
    )
    pdf = account_statement.reconciliation_pdf(firm.customer, day("03-10"), day("03-15")).render()
    assert "в пользу ООО «Пример» составляет 900,00" in text(pdf)
    with pytest.raises(account_statement.BadRange):
        account_statement.reconcile(firm.customer, day("02-15"), day("02-10"))
