from django.core.files.uploadedfile import SimpleUploadedFile

from backfills import catalogue_dump
from dunning import kinds
from dunning.models import PolicyVersion
from notifications.models import Wording
from subscriptions.models import Plan, PromoCode
from tests.story import everything_stored
from tests.support.commands import EXAMPLES, refused, run
from tests.support.database import empty_database

OWN = """
[plans.solo]
name = 'Соло "Плюс" \\ 100%'
features = '{"projects": null, "a.b": [1, 2.5]}'
next_vat = "10"
next_vat_from = 2028-01-01
[policies.consumer]
suspend_day = 9
[wording.overdue.ru]
opening = "Здравствуйте, {customer}!\\r\\nДве строки."
"""


def upload(person, text, **values):
    return person.send("load-catalogue", file=SimpleUploadedFile("catalogue.toml", text.encode()), **values)


def test_a_sandbox_hands_its_catalogue_to_an_empty_system(story, staff, tmp_path):
    run("load_catalogue", EXAMPLES / "catalogue.toml")
    (path := tmp_path / "catalogue.toml").write_text(OWN)
    run("load_catalogue", path)
    story.subscriber("link")
    run("dump_catalogue", path)
    text, before = staff("administrator").read("/admin/catalogue-file/download/"), everything_stored()
    assert text.encode() == path.read_bytes()
    assert (run("load_catalogue", path), everything_stored()) == ("Everything is as the file says.\n", before)
    plans = list(Plan.objects.order_by("code").values(*(field.name for field in Plan._meta.fields[1:])))

    empty_database()
    owner = staff("administrator")
    before, page = everything_stored(), upload(owner, text)
    assert ("suspend_day: 7 → 9" in page.text, "Команда, год, 23900.50" in page.text) == (True, True)
    assert everything_stored() == before
    assert upload(owner, text, seen=page.context["seen"]).status_code == 302
    assert list(Plan.objects.order_by("code").values(*plans[0])) == plans
    assert (catalogue_dump.as_toml(), PromoCode.objects.count()) == (text, 0)
    assert (
        Wording.objects.get().changed_by
        == PolicyVersion.objects.get(number=2).created_by
        == "staff:administrator"
    )
    assert "Everything is as the file says" in upload(owner, text).text


def test_bad_wording_loads_nothing(story, boss, tmp_path):
    long = "a" * 1001
    text = f"""
        plans.pro.price = 1
        [wording]
        overdeu.ru.opening = "a"
        invoice.de.opening = "a"
        overdue.ru.opening = "Pay at www.example.com"
        final_warning.en.main = "No amount"
        suspended.en.kind = "overdue"
        {kinds.UPCOMING}.ru.closing = "{long}"
        trial_ending.ru.subject = 5
    """
    (path := tmp_path / "catalogue.toml").write_text(text)
    assert [
        line.split(":")[0].removeprefix("wording.")
        for line in refused("load_catalogue", path).splitlines()[:-1]
    ] == [
        "overdeu",
        "invoice",
        "overdue.ru.opening",
        "final_warning.en.main",
        "suspended.en.kind",
        f"{kinds.UPCOMING}.ru.closing",
        "trial_ending.ru.subject",
    ]
    before = everything_stored()
    assert "Errors: 7" in upload(boss, text).text
    assert "up to 1 MB" in upload(boss, "#" * 1_048_577).context["form"].errors["file"][0]
    assert "not a text file" in upload(boss, "\0\1\2" * 99).text
    assert everything_stored() == before
