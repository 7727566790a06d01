"""Reading acts, УПД and 1C files, and judging the files by their schemas in the folder that DOZHIM_SPECS names."""

import copy
import os
from collections import Counter
from datetime import date
from decimal import Decimal
from functools import cache
from pathlib import Path

import pytest
from lxml import etree

from billing.engine import tick
from core import clock, money
from invoices.acts import drafting, printing, writing
from invoices.acts.drafts import Dating
from invoices.models import Act
from reports.one_c import file
from tests.story import short
from tests.support import b2b, forms

FOLDER = os.environ.get("DOZHIM_SPECS")
XS = "{http://www.w3.org/2001/XMLSchema}"
ED = {None: file.FORMAT}
RETURNED = "ТоварыВозвратПродажи/Строка"
needs_schemas = pytest.mark.skipif(not FOLDER, reason="DOZHIM_SPECS is not set")


def acts_of(subscriber):
    return list(Act.objects.filter(customer=subscriber.id).order_by("pk"))


def acts(subscriber):
    """Like ["03-31 1000", "04-05 -400 corrects 03-31"]."""
    return [
        f"{short(act.issue_date)} {money.to_text(act.total).removesuffix('.00')}"
        + (f" corrects {short(act.corrects.issue_date)}" if act.corrects else "")
        for act in acts_of(subscriber)
    ]


def printed(act):
    return forms.text(printing.pdf(act).render())


@cache
def _upd_schema():
    """The official 5.02, with what 5.03 changed: the version and the VAT rates."""
    tree = etree.parse(Path(FOLDER, "ON_NSCHFDOPPR_1_997_01_05_02_01.xsd"))
    tree.find(f".//{XS}attribute[@name='ВерсФорм']//{XS}enumeration").set("value", "5.03")
    rate = tree.find(f".//{XS}attribute[@name='НалСт']//{XS}enumeration")
    for value in ("5%", "7%", "22%"):
        rate.addnext(added := copy.deepcopy(rate))
        added.set("value", value)
    return etree.XMLSchema(tree)


@cache
def _one_c_schema():
    """Its `Body` lists only directories and documents."""
    tree = etree.parse(Path(FOLDER, "EnterpriseData_1_21.xsd"))
    objects = tree.find(f"{XS}element[@name='Body']//{XS}choice")
    etree.SubElement(objects, f"{XS}element", name="УдалениеОбъекта", type="tns:УдалениеОбъекта")
    return etree.XMLSchema(tree)


def upd(data):
    """The parsed file. With the schemas at hand, it is also validated."""
    root = etree.fromstring(data)
    assert root.getroottree().docinfo.encoding == "windows-1251"
    if FOLDER:
        _upd_schema().assertValid(root)
    for total, column in (("СтТовУчНалВсего", "СтТовУчНал"), ("СтТовБезНДСВсего", "СтТовБезНДС")):
        assert Decimal(root.find(".//ВсегоОпл").get(total)) == sum(
            Decimal(row.get(column)) for row in root.iter("СведТов")
        )
    return root


def one_c(data):
    """The file's body. With the schemas at hand, it is also validated."""
    body = etree.fromstring(data).find("Body", ED)
    if FOLDER:
        _one_c_schema().assertValid(body)
    own = [one.findtext("КлючевыеСвойства/Ссылка", namespaces=ED) or one[0][0][0].text for one in body]
    assert len(set(own)) == len(own)
    named = ("Контрагент", "Договор", "Номенклатура")
    assert {one.text for name in named for one in body.iterfind(f".//{name}/Ссылка", ED)} <= set(own)
    return body


def exported(month):
    return one_c(b"".join(file.stream(month, clock.now())))


def kopecks(element, path):
    return sum(money.to_minor(Decimal(one.text)) for one in element.iterfind(path, ED))


def sales_in(body):
    """What 1C would post from the lines, with VAT: "acts" and "retail", and the "vat" in both."""
    sums = Counter()
    for name, kind in (
        ("РеализацияТоваровУслуг", "acts"),
        ("КорректировкаРеализацииТоваров", "acts"),
        ("ОтчетОРозничныхПродажах", "retail"),
    ):
        for document in body.iterfind(f"Документ.{name}", ED):
            after = kopecks(document, "Услуги/Строка/Сумма") - kopecks(document, f"{RETURNED}/Сумма")
            sums["vat"] -= kopecks(document, f"{RETURNED}/СуммаНДС")
            assert after == kopecks(document, "Сумма")
            sums[kind] += after - kopecks(document, "Услуги/Строка/СуммаДоИзменения")
            sums["vat"] += kopecks(document, "Услуги/Строка/СуммаНДС") - kopecks(
                document, "Услуги/Строка/СуммаНДСДоИзменения"
            )
    return sums


def add_act(story):
    """For a new company's one-off invoice, without moving the clock."""
    firm = b2b.company(story, None, inn="")
    b2b.bill(firm, 100)
    firm.pay()
    with firm.acting() as account:
        dating = Dating(date.max, date.min)
        [draft], _next_day = drafting.Sales([firm.id]).drafts(account.customer, dating, by_month=True)
        return writing.issue(account, draft, mailing=False)


def on(story, *days):
    for when in days:
        story.jump_to(when)
        tick.run()


def texts(body, path):
    return [one.text for one in body.iterfind(path, ED)]
