"""The timeline and tasks are worded as they are read, by a process that may not be the one that wrote them."""

import ast
from importlib import import_module

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.urls import reverse

from backoffice import display
from billing.engine import step
from billing_project import phrasebook
from core import clock, phrases
from customers.models import Customer, StaffTask, TimelineEntry
from notifications import outbox
from tests.support import forms
from tests.support.processes import ROOT, manage
from tests.support.refunds import dispute_of, enter_dispute


@pytest.fixture
def anna(story):
    anna = story.subscriber("card", card=["ok"], paid_until="02-01", external_id="anna")
    story.tick()
    enter_dispute(anna, "02-10")
    return anna


@pytest.fixture
def tellings(anna, boss, api):
    """The customer's history on their page, in the API and in a dispute's evidence."""
    boss.raise_request_exception = False

    def read():
        page = boss.read(display.url_of(anna.customer))
        evidence = boss.get(reverse("admin:dispute_evidence", args=[dispute_of(anna).pk, "en"]))
        assert evidence.status_code == 200
        reasons = " ".join(item["reason"] for item in api.items("/customers/anna/timeline"))
        return [page.replace("&#x27;", "'"), reasons, forms.text(evidence.getvalue())]

    return read


def test_edits_by_staff_and_by_the_product_both_show(anna, boss, api, tellings):
    boss.do("edit-customer", anna.customer, name="Anna K.")
    api.call("PATCH", "/customers/anna", {"address": "Tver"})
    for text in tellings():
        assert "The customer's details were changed." in text
        assert "Details changed: address." in text


def test_rows_that_fit_no_wording_show_as_they_are_stored(anna, boss, tellings):
    rows = [
        ("invoice.paid", {}),
        ("dispute.fee", {"amount": "plenty"}),
        ("dispute.deadline_moved", {"due_date": None}),
        ("contact.call", ["rang twice"]),
        ("5%.odd", {"note": "kept"}),
    ]
    for kind, data in rows:
        stored = {"customer_id": anna.id, "kind": kind, "data": data}
        TimelineEntry.objects.create(**stored, at=clock.now(), actor="system")
        StaffTask.objects.create(**stored, opened_at=clock.now())

    for text in tellings():
        assert [word for word in ("invoice.paid", "plenty", "rang twice", "5%.odd") if word not in text] == []
    assert "plenty" in boss.read(display.list_url(StaffTask))
    boss.read(reverse("admin:index"))


def test_a_parked_customer_keeps_their_timeline(story, api, monkeypatch):
    story.subscriber("link", external_id="anna")
    Customer.objects.update(parked_count=1)
    monkeypatch.setattr(step, "step", lambda account: 1 / 0)
    try:
        kinds = [item["kind"] for item in api.items("/customers/anna/timeline")]
    except ZeroDivisionError:
        kinds = []
    assert kinds == ["subscription.created"]


@pytest.mark.long_run
def test_a_new_process_knows_the_wording_of_rows_that_only_commands_write():
    code = "from core.phrases import word; print(word('import.consent_added', {}, 'RUB'))"
    said = manage("shell", "-v0", "-c", code, BILLING_LANGUAGE="en")
    assert said == (0, "An import recorded consent to automatic charges.\n")


@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ('phrase("card.saved", "Again")', "phrase 'card.saved' is defined twice"),
        ('terms("letter", [("receipt", "Again")])', "letter 'receipt' is defined twice"),
    ],
)
@pytest.mark.first_case_stands_in
def test_a_repeated_name_stops_the_start(tmp_path, definition, complaint):
    (tmp_path / "addition.py").write_text(f"from core.phrases import *\nAGAIN = {definition}")
    (tmp_path / "with_addition.py").write_text(
        "from billing_project import phrasebook\nphrasebook.MODULES.append('addition')\n"
        "from billing_project.settings import *"
    )
    status, said = manage("check", "--settings=with_addition", f"--pythonpath={tmp_path}")
    assert (status, complaint in said) == (1, True)


def test_a_phrase_that_no_listed_module_defines_is_refused():
    with pytest.raises(ImproperlyConfigured, match=r"card\.lost"):
        phrases.known(phrases.phrase("card.lost", "The card is lost."))


def test_every_phrase_is_a_constant_of_a_module_in_the_phrasebook(settings):
    makers = (phrases.phrase, phrases.terms, outbox.letter_kind, outbox.skip_reason)
    defining = set()
    for path in (path for app in settings.BILLING_APPS for path in (ROOT / app).rglob("*.py")):
        if "migrations" in path.parts:
            continue
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        names = [
            key for key, value in vars(import_module(name)).items() if any(value is one for one in makers)
        ]
        names += [f"{maker.__module__.split('.')[-1]}.{maker.__name__}" for maker in makers]
        tree = ast.parse(path.read_bytes())
        constants = [node.value for node in tree.body if isinstance(node, ast.Assign | ast.AnnAssign)]
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and ast.unparse(node.func) in names:
                assert node in constants, f"{path}:{node.lineno} must be assigned to a constant of the module"
                defining.add(name)
    assert defining == set(phrasebook.MODULES)
