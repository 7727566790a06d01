import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backoffice import search
from backoffice.display import list_url, url_of
from customers import finding, search_words
from customers.models import Customer, SearchText
from tests.support import b2b

FIRM = "ООО «Ёлочка-Плюс»"
URAL = "ООО «Уралтехмонтаж-Сервис»"


@pytest.fixture
def find(story, boss):
    contacts = {"email": "Buh@Elka.ru", "extra_emails": ["Director@holding.ru", "o'neil@holding.ru"]}
    story.customer("Acc-17", name=FIRM, inn="1234567894", **contacts)
    story.customer("other", name="ООО «Сосна»")
    return lambda text: [
        row.name for row in boss.get(list_url(Customer), {"q": text}).context["cl"].result_list
    ]


def names(text):
    """As a list finds them, but without the page."""
    ids = [*finding.exactly(text, 10), *finding.partly(text, 10).ids]
    return [customer.name for customer in Customer.objects.filter(pk__in=ids)]


def test_a_customer_is_found_however_staff_type_it(story, find):
    story.customer("u", name=URAL, inn="7701007776", email="e.smirnova@utm-service.ru")
    story.customer("p", name="Щукин Пётр Ильич", email="shchukin@mail.ru")
    wanted = {
        FIRM: [
            *['ооо "елочка плюс"', "ПЛЮС ЁЛОЧ", " Е\u0308лочка ", FIRM, "123456", "acc-17"],
            *["buh@elka.ru", "BUH@", "@elka.ru", "director@holding.ru", "O'Neil@holding.ru"],
        ],
        URAL: [
            *[
                "монтаж",
                "Ура",
                "ур",
                "урал тех монтаж",
                "монтажсервис",
                "„Уралтехмонтаж — Сервис“",
                "АО Урал",
            ],
            *["Общество с ограниченной ответственностью Уралтехмонтаж", "ИНН 7701007776", "инн:7701007776"],
            *["7701 007 776", "77 01 00 77 76", "7776", "ИНН/КПП 7701007776/770101001", "монтаж ИНН 7701"],
            *["smirnova", "utm-serv", "<e.smirnova@utm-service.ru>"],
        ],
        "Щукин Пётр Ильич": ["петр щукин", "ИП Щукин П. И."],
    }
    expected = {text: [name] for name, texts in wanted.items() for text in texts}
    assert {text: names(text) for text in expected} == expected
    assert find("монтаж") == [URAL]

    Customer.objects.filter(name=URAL).update(name="АО «Кедр»")
    assert (names("монтаж"), names("кедр")) == ([], ["АО «Кедр»"])


def test_an_invoices_number_finds_its_customer(story, find, boss):
    ural = story.customer("u", name=URAL)
    story.customer("school", name="Школа № 10001")
    assert find("№10001") == ["Школа № 10001"]
    b2b.bill(ural, 5)
    assert (find("счёт 10001"), find("№10001"), find("10001")) == ([URAL], [URAL], [URAL, "Школа № 10001"])
    said = ["Счет № 10001 от 1 марта", "по сч. 10 001", "invoice #10001", "N10001", "счёт на оплату №10001"]
    assert {search.document_number(text) for text in said} == {"10001"}
    assert [search.document_number(text) for text in ("NORD-15", "счёт А-15/2")] == ["NORD-15", "А-15/2"]

    assert boss.get("/admin/find/", {"q": "счёт 10001"}).url == url_of(ural.customer)
    assert boss.get("/admin/find/", {"q": "10001"}).url == f"{list_url(Customer)}?q=10001"


def test_signs_of_the_query_language_are_only_text(find):
    texts = ["'", "\\", "!", "%", "_", "ёлоч_а", "ё%ка", "@", ":* | &", "ёлочка | сосна", "я" * 5000]
    assert [text for text in texts if find(text)] == []


def test_too_many_matches_are_cut_short_with_a_warning(find, boss, monkeypatch):
    monkeypatch.setattr(search, "MOST_CUSTOMERS", 1)
    assert len(find("ооо")) == 1
    assert "only some are shown" in boss.read(f"{list_url(Customer)}?q=ооо")


def test_a_table_too_large_to_read_is_searched_by_its_index(story, find, monkeypatch):
    firms = (
        Customer(external_id=f"x{n}", name=f"ООО «Строймонтаж-{n}»", email=f"{n}@example.com")
        for n in range(900)
    )
    Customer.objects.bulk_create(firms)
    story.customer("short", name="АО «Строй»")
    monkeypatch.setattr(finding, "SAMPLE_PAGES", 6)

    def asked_of_the_index(text):
        with CaptureQueriesContext(connection) as made:
            found = finding.partly(text, 500)
        return found, [query["sql"] for query in made if "search_grams" in query["sql"]]

    common, asked = asked_of_the_index("монтаж")
    assert (bool(common.ids), common.is_complete, asked) == (True, False, [])
    assert find("строй")[0] == "АО «Строй»"

    rare, (asked,) = asked_of_the_index("монтаж 777@example.com")
    assert (len(rare.ids), rare.is_complete) == (1, True)
    assert "exa" not in asked.partition("LIKE")[0]
    with connection.cursor() as cursor:
        cursor.execute(f"SET enable_seqscan = off; EXPLAIN {asked}; RESET enable_seqscan")
        cursor.nextset()
        assert "Index Scan on search_grams" in str(cursor.fetchall())
    assert [names(text) for text in ("лочк", "ё п", "сосны")] == [[FIRM], [FIRM], []]
    assert [one.name for one in finding.with_contact("O'Neil@holding.ru", 10)] == [FIRM]


def test_the_database_folds_text_as_the_query_does(story):
    for name in ("ООО «Ёж & Co.» №\u00a01", "Straße — GmbH", "ТОО „Қазақ_100%“", "株式会社\\山"):
        stored = SearchText.objects.get(pk=story.customer(name=name).id)
        assert stored.text.startswith(f" {search_words.fold(name)} ")
        assert stored.bare_name == search_words.bare_name(name)
