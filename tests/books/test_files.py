"""УПД, the file for 1C, and the page that closes a month."""

import csv
import io
import zipfile
from datetime import date

import pytest
from lxml import etree
from pypdf import PdfReader

from billing import changes
from billing.engine import tick
from core import clock
from customers.models import Seller
from invoices.acts import parties, upd
from invoices.pdf.closing import act_pdf
from invoices.pdf.content import Party
from payments import settlement
from payments.models import Difference, Receipt
from reports import act_issuing
from reports.models import Closing
from subscriptions.models import Plan
from tests.story import day
from tests.support import b2b, books, commands, forms
from tests.support.books import ED
from tests.support.reports import refund
from tests.support.staff import sheet_behind

AWKWARD = ('ООО "Рога & Копыта <Ü> 株式会社" ' + "Очень длинное название " * 12)[:300].strip()


@pytest.fixture
def february(story):
    """A company with VAT that added a seat, a sole trader with none, a company with no details and an individual."""
    Plan.objects.filter(code="pro").update(vat="22")
    Seller.objects.update(director="Петров П.П.", edo_id="2BM-1234567894")
    by_card = {"card": ["ok"], "paid_until": None}
    firm = b2b.company(
        story,
        "card",
        name=AWKWARD,
        kpp="770101001",
        address="Москва",
        contract="12/05 от 12.05.2025",
        **by_card,
    )
    trader = b2b.company(
        story, "card", "123456789047", name="ИП Орлова Анна Ильинична", plan="start", **by_card
    )
    unknown = b2b.company(story, "card", "", plan="start", **by_card)
    person = story.subscriber("card", **by_card)
    tick.run()
    story.jump_to("02-15")
    firm.do(changes.change, quantity=2)
    with person.acting() as account:
        settlement.book(
            account, amount=10_000, fee=350, source="card", gateway="sandbox", received_on=day("02-15")
        )
    tick.run()
    story.jump_to("03-01")
    tick.run()
    return firm, trader, unknown, person


def test_upds_name_both_parties_and_follow_corrections_and_none_is_written_without_details(february, api):
    def fetch(subscriber, place=0):
        return api.send("GET", f"/acts/{books.acts_of(subscriber)[place].number}/xml")

    firm, trader, unknown, _person = february
    answer = fetch(firm)
    root = books.upd(answer.content)
    assert f'filename="{root.get("ИдФайл")}.xml"' in answer["Content-Disposition"]
    assert root.get("ИдФайл").startswith(f"ON_NSCHFDOPPR_{b2b.PAYER_INN}770101001_2BM-1234567894_20270301_")
    assert root.find(".//СвПокуп//СвЮЛУч").get("НаимОрг") == AWKWARD
    assert list(root.find(".//ОснПер").attrib.values()) == ["Договор", "12/05", "12.05.2025"]
    assert (root.find(".//ВсегоОпл").get("СтТовУчНалВсего"), root.findtext(".//СумНалВсего/СумНал")) == (
        "1500.00",
        "270.50",
    )
    assert list(root.find(".//Подписант/ФИО").attrib.values()) == ["Петров", "П.", "П."]

    root = books.upd(fetch(trader).content)
    assert list(root.find(".//СвИП/ФИО").attrib.values()) == ["Орлова", "Анна", "Ильинична"]
    assert (root.findtext(".//СумНалВсего/БезНДС"), root.findtext(".//БезДокОснПер")) == ("без НДС", "1")

    assert (fetch(unknown).json()["code"], "INN" in fetch(unknown).json()["message"]) == (
        "details_missing",
        True,
    )
    api.call("PATCH", f"/customers/{unknown.external_id}", {"inn": forms.BUYER.inn, "edo_id": "2BE-77"})
    assert books.upd(fetch(unknown).content).get("ИдФайл").startswith("ON_NSCHFDOPPR_2BE-77_")

    for amount in (100, 400):
        refund(trader, trader.invoices[0], amount)
        tick.run()
    root = books.upd(fetch(trader, 1).content)
    assert (root.find(".//ИспрДок").get("НомИспр"), root.find(".//ВсегоОпл").get("СтТовУчНалВсего")) == (
        "1",
        "400.00",
    )
    assert root.find(".//СвСчФакт").get("НомерДок") == books.acts_of(trader)[0].number
    assert fetch(trader, 2).json()["code"] == "no_upd"
    assert books.sales_in(books.exported(day("02-01")))["acts"] == 200_000


def test_the_file_for_1c_has_the_month_and_is_the_same_once_that_is_closed(
    february, story, api, boss, tmp_path
):
    def amounts(name, path="Сумма"):
        return sorted(one.text for one in body.iterfind(f"Документ.{name}/{path}", ED))

    firm, _trader, _unknown, person = february
    body = books.one_c(api.send("GET", "/exports/1c?month=2027-02").getvalue())
    assert books.sales_in(body) == {"acts": 250_000, "retail": 100_000, "vat": 27_050 + 18_033}
    assert amounts("ОперацияПоПлатежнойКарте") == [
        "100.00",
        "1000.00",
        "1000.00",
        "500.00",
        "500.00",
        "500.00",
    ]
    assert amounts("ОтчетБанкаПоОперациямЭквайринга", "СуммаКомиссии") == ["3.50"]
    names = {
        one.text for one in body.iterfind("Справочник.Контрагенты/КлючевыеСвойства/НаименованиеПолное", ED)
    }
    assert (AWKWARD in names, person.customer.name in names) == (True, False)
    assert (
        api.refusal("GET", "/exports/1c")
        == api.refusal("GET", "/exports/1c?month=13")
        == "422 invalid_request"
    )

    api.post("/reports/months/2027-02/close")
    for subscriber in (firm, person):
        refund(subscriber, subscriber.invoices[0], 122)
    paid = api.items(f"/payments?customer={firm.external_id}")[0]
    api.post(f"/payments/{paid['id']}/refunds", {"amount": "61", "reference": "п/п 7"}, status=201)
    tick.run()
    commands.run("export_1c", "2027-02", tmp_path / "out.xml")
    assert etree.tostring(books.one_c((tmp_path / "out.xml").read_bytes())) == etree.tostring(body)
    assert "Give a month" in commands.refused("export_1c", "soon", tmp_path / "out.xml")
    body = books.exported(day("03-01"))
    assert books.sales_in(body)["acts"] == -18_300
    assert (
        amounts("ОперацияПоПлатежнойКарте", "КлючевыеСвойства/ВидОперации").count(
            "ВозвратОплатыКлиентуНаПлатежнуюКарту"
        )
        == 2
    )
    assert amounts("ОперацияПоПлатежнойКарте").count("122.00") == 2, (
        "the transfer is not a return to the card"
    )

    text = (
        boss.get("/admin/reports/accounting/rows/?from=2027-02&to=2027-02&format=csv")
        .getvalue()
        .decode("utf-8-sig")
    )
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["Customer"] == AWKWARD]
    [act] = [row for row in rows if row["Kind"].startswith("Acts")]
    facts = [
        act[name] for name in ("Document", "KPP", "Contract", "First day", "Last day", "VAT rate", "Amount")
    ]
    assert facts == ["10001", "770101001", "12/05 от 12.05.2025", "2027-02-01", "2027-02-28", "22", "1500.00"]
    assert "Подписка «Pro»" in act["What was sold"]
    paid = next(row for row in rows if row["Kind"] == "Payments received")
    assert paid["Document"] == f"Card, sandbox, 01.02.2027, Invoice {firm.invoices[0].number}"


def test_the_page_shows_what_is_in_the_way_and_closing_waits_for_it(february, api, staff):
    def in_the_way():
        return {one["code"]: one["count"] for one in api.get("/reports/months/2027-02")["obstacles"]}

    unknown, accountant = february[2], staff("accountant")
    b2b.upload("02-01", "02-24", b2b.credit("02-10", 77, "Аванс", inn=b2b.OTHER_INN))
    found = {
        "gateway": "sandbox",
        "kind": "unbooked",
        "amount": 100,
        "currency": "RUB",
        "found_at": clock.now(),
    }
    for when in ("02-28", "03-01"):
        Difference.objects.create(external_id=when, paid_on=day(when), **found)
    assert in_the_way() == {
        "transfers_in_review": 1,
        "statements_missing": 2,
        "gateway_differences": 1,
        "details_missing": 1,
    }
    assert f"/do/fill-in-details/{unknown.id}/" in accountant.read("/admin/month-end/")
    packed = zipfile.ZipFile(io.BytesIO(accountant.get("/admin/month-end/2027-02/upd/").getvalue()))
    assert (len(packed.namelist()), "INN" in packed.read(upd.LEFT_OUT).decode()) == (3, True)

    assert "Transfers wait for review (1)" in accountant.do("close-month", month="2027-02-01").text
    assert (
        api.refusal("POST", "/reports/months/2027-02/close", {"only_if_ready": True}) == "409 month_not_ready"
    )
    accountant.do("fill-in-details", unknown.customer, inn="7731000016", kpp="770201001")
    assert ("details_missing" in in_the_way(), Closing.objects.exists()) == (False, False)
    accountant.do("close-month", month="2027-02-01", anyway="on")
    assert "This month is closed" in accountant.read("/admin/month-end/?month=2027-02")


def test_a_failed_receipt_stands_in_the_way_of_its_month(story, api, settings, staff):
    options = {"class": "sandbox.gateway.SandboxGateway", "receipts": {"tax_system": "osn"}}
    settings.BILLING_GATEWAYS = {"sandbox": options}
    story.subscriber("card", card=["ok"], paid_until=None)
    tick.run()
    Receipt.objects.update(state="failed", due_at=None)
    story.jump_to("03-01")
    tick.run()
    accountant = staff("accountant")
    assert api.get("/reports/months/2027-01")["obstacles"] == []
    assert "/admin/payments/receipt/?needs=staff" in accountant.read("/admin/month-end/")
    assert "Fiscal receipts are not registered (1)" in accountant.do("close-month", month="2027-02-01").text
    Receipt.objects.update(state="issued")
    accountant.do("close-month", month="2027-02-01")
    assert Closing.objects.exists()


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("№ 7-А от 01.02.2026 г.", ("Договор", "7-А", date(2026, 2, 1))),
        ("Договор-оферта от «1» января 2026 года", ("Договор-оферта", "Без номера", date(2026, 1, 1))),
        ("Контракт 0373/26", ("Контракт", "0373/26", None)),
        ("5 от 31.02.2026", ("Договор", "5 от 31.02.2026", None)),
    ],
)
def test_a_contract_is_read_from_what_staff_typed(text, read):
    assert parties.contract(text) == read


def test_long_and_foreign_names_can_be_read_and_copied_from_a_pdf():
    email, names = (
        "accounts.payable.department@very-long-company.example.com",
        ["北京贸易", "서울상사", "กรงเทพ"],
    )
    pdf = act_pdf(forms.act(buyer=Party(" ".join(names), address=email), contract="Ж" * 200))
    [page] = PdfReader(io.BytesIO(pdf)).pages
    copied = page.extract_text().replace("\n", "")
    assert all(text in copied for text in (email, "Ж" * 200, *names))
    fonts = " ".join(
        font["/BaseFont"] for font in (one.get_object() for one in page["/Resources"]["/Font"].values())
    )
    assert ("CJK" in fonts, "Thai" in fonts) == (True, True)


def test_the_month_end_says_to_wait_only_for_its_own_acts_and_the_list_says_which_are_sent(story, staff):
    accountant, firm = staff("accountant"), b2b.company(story, None)
    b2b.bill(firm, 500)
    story.jump_to("03-01")
    assert "still being issued: 1." in accountant.read("/admin/month-end/")
    act_issuing.issue_all(clock.now())
    b2b.bill(firm, 700)
    story.jump_to("03-02")
    assert act_issuing.waiting(clock.now()) == [firm.id]
    assert "still being issued" not in accountant.read("/admin/month-end/")

    def sent():
        return [row["Sent to the customer"].value for row in sheet_behind(accountant, "/admin/invoices/act/")]

    assert sent() == ["No"]
    accountant.do("send-acts", first_date="2027-02-01", last_date="2027-02-28")
    assert sent() == ["Yes"]
