import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from backoffice import search
from backoffice.display import list_url
from customers.models import Customer

FIRM = "ООО «Ёлочка-Плюс»"


@pytest.fixture
def find(story, boss):
    contacts = {"email": "Buh@Elka.ru", "extra_emails": ["Director@holding.ru", "o'neil@holding.ru"]}
    story.customer("Acc-17", name=FIRM, inn="1234567894", **contacts)
    story.customer("other", name="ООО «Сосна»")
    return lambda text: [
        row.name for row in boss.get(list_url(Customer), {"q": text}).context["cl"].result_list
    ]


def test_a_customer_is_found_however_staff_type_it(find):
    names = ['ооо "елочка плюс"', "ПЛЮС ЁЛОЧ", " Е\u0308лочка ", FIRM]
    others = [
        "123456",
        "acc-17",
        "buh@elka.ru",
        "BUH@",
        "@elka.ru",
        "director@holding.ru",
        "O'Neil@holding.ru",
    ]
    assert {text: find(text) for text in names + others} == {text: [FIRM] for text in names + others}


def test_signs_of_the_query_language_are_only_text(find):
    texts = ["'", "\\", "!", "%", "@", ":* | &", "ёлочка | сосна", "я" * 5000]
    assert [text for text in texts if find(text)] == []


def test_too_many_matches_are_cut_short_with_a_warning(find, boss, monkeypatch):
    monkeypatch.setattr(search, "MOST_CUSTOMERS", 1)
    assert len(find("ооо")) == 1
    assert "only some are shown" in boss.read(f"{list_url(Customer)}?q=ооо")


def test_the_search_is_answered_from_its_index(find):
    with CaptureQueriesContext(connection) as made:
        find("ёлочка")
    (asked,) = [query["sql"] for query in made if "tsquery" in query["sql"]]
    with connection.cursor() as cursor:
        cursor.execute(f"SET enable_seqscan = off; EXPLAIN {asked}; RESET enable_seqscan")
        cursor.nextset()
        assert "customer_words" in str(cursor.fetchall())
