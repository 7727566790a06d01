from concurrent.futures import ThreadPoolExecutor

from django.contrib.admin.models import LogEntry
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client

from backoffice.sections.start.import_form import LIMITS
from subscriptions.models import Subscription
from tests.story import everything_stored
from tests.support.import_files import as_csv, imported, row


def send(person, data, page=None, **values):
    """With what the page shows, as a browser would."""
    shown = {field.name: field.value() or "" for field in page.context["form"]} if page else {}
    return person.post("/admin/import/", {"file": SimpleUploadedFile("list.csv", data), **shown, **values})


def test_columns_are_chosen_and_previewed_and_two_clicks_import_once(story, boss):
    def cells(name, email):
        return {
            "Ref": name,
            "Who": f"<b>{name}</b>",
            "Box": email,
            "Product": "Gold",
            "Renews": "03/04/2027",
            "Token": f"tok-secret-{name}",
        }

    wrong, data = (
        as_csv(cells("a", "a@example.com"), cells("b", email)) for email in ("nobody", "b@example.com")
    )
    before = everything_stored()
    page = send(boss, wrong)
    guessed = {
        line["field"].name: line["field"].value()
        for line in page.context["form"].read_columns()
        if line["is_guess"]
    }
    assert guessed == {"plan": "Product", "paid_until": "Renews", "card_token": "Token"}
    assert (page.context["form"].samples["Box"] == "a@example.com · nobody", "tok-secret" in page.text) == (
        True,
        False,
    )

    page = send(boss, wrong, page, customer_id="Ref", name="Who", email="Box")
    rows = [(number, message.split()[0]) for number, message in page.context["panels"][0].rows]
    assert (rows, page.context["seen"]) == ([("2, 3", "plan"), ("2, 3", "paid_until"), ("3", "email")], "")
    assert "<b>" not in page.text
    [plan] = page.context["form"].plan_lines()
    page = send(boss, data, page, date_order="dmy", **{plan["field"].name: "pro"})
    go = {"seen": page.context["seen"], "once": page.context["once"]}
    # What was previewed is what is imported, or nothing.
    assert send(boss, data, page, **go, date_order="mdy").status_code == 200
    assert send(boss, data.replace(b"03/04", b"04/04"), page, **go).status_code == 200
    assert everything_stored() == before

    def click(_number):
        window = Client()
        window.cookies = boss.cookies
        try:
            return send(window, data, page, **go).url
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(click, range(2))) == {"/admin/import/forecast/"}
    assert (Subscription.objects.filter(awaiting_release=True).count(), LogEntry.objects.count()) == (2, 1)
    assert f"{imported('b').subscription.paid_until:%m-%d}" == "04-03"
    assert "tok-secret" not in str(everything_stored())
    story.jump_to("03-25")
    assert "is issued, due on 3 April" in boss.read("/admin/import/forecast/").replace("\xa0", " ").replace(
        "April 3", "3 April"
    )


def test_a_file_that_cannot_be_used_is_refused_with_the_cause(story, boss, staff):
    for data, cause in [
        (b"x" * (LIMITS.bytes + 1), "over 10 MB"),
        (bytes(range(32)) * 20, "not a text file"),
        (b"", "is empty"),
        (b"1,Anna,a@example.com,pro,2027-03-01\n2,Boris,b@example.com,pro,2027-03-01\n", "No header found"),
    ]:
        assert cause in send(boss, data).context["refusal"]
    long = as_csv(row()) + b"a,b,c,d,e\n" * LIMITS.rows
    assert "10,000 rows" in send(boss, long).context["refusal"]
    assert send(staff("accountant"), as_csv(row())).status_code == 403
