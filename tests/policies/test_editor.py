"""The policy editor, as staff use it."""

import pytest
from django.db import InternalError, connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from backoffice.display import url_of
from backoffice.sections.dunning import policy_editor
from billing.engine import step
from billing.forecasts import forecast, policy_trial
from core import clock
from customers.models import Customer, Seller
from dunning.models import Case, Policy
from tests.policies.drafts import draft, publish
from tests.story import everything_stored, moment, work_until


class Editor:
    def __init__(self, person, code="business"):
        self.person, self.policy = person, Policy.objects.get(code=code)
        self.url = reverse("admin:policy_editor", args=[self.policy.pk])
        self.page = person.get(self.url)

    def press(self, **changes):
        """Send what the page now shows, with some changes."""
        shown = {field.name: field.value() for field in self.page.context["form"]}
        values = {name: value for name, value in shown.items() if value is not None and value is not False}
        self.page = self.person.post(
            self.url, {**values, "seen": self.page.context.get("seen") or "", **changes}
        )
        return self.page

    def save(self, **changes):
        self.press(**changes)
        return self.press(save="")

    @property
    def grace(self):
        return [version.suspend_day for version in self.policy.versions.order_by("number")]


@pytest.mark.parametrize(
    ("field", "typed", "reason"),
    [
        ("notice_days", "", "without a final warning"),
        ("notice_days", "1, 10", "at least a day before grace ends"),
        ("notice_days", "1, soon", "Write whole days"),
        ("notice_days", "1.5", "Write whole days"),
        ("charge_days", "0 1 2 3 4 5 6 7 8", "Card networks limit retries"),
        ("reminder_days", "3", "before day 0"),
        ("suspend_day", "400", "within a year"),
        ("retention_days", "30000", "3660 days at most"),
        ("past_due_day", "", "required"),
    ],
)
def test_a_policy_that_breaks_a_promise_is_refused(story, boss, field, typed, reason):
    editor = Editor(boss)
    form = editor.save(**{field: typed}).context["form"]
    assert reason in form.errors[field][0]
    assert (form[field].value(), editor.grace) == (typed, [10])


def test_the_preview_shows_both_versions_for_real_debtors_and_writes_nothing(story, debtor, boss, mailoutbox):
    editor, before, letters = Editor(boss), everything_stored(), len(mailoutbox)
    page = editor.press(notice_days="1; 4; 12", suspend_day=15, reminder_days="\u22123")
    assert (everything_stored(), len(mailoutbox)) == (before, letters)

    [(shown, _cut_off, days)] = page.context["debtors"]
    suspensions = [
        [(f"{one.at:%m-%d}", one.amount) for one in side if policy_trial.sort_of(one) == "suspended"]
        for side in (shown.old, shown.new)
    ]
    assert suspensions == [[("03-11", 100_000)], [("03-16", 100_000)]]
    assert "1,000.00" in days.rows[-1][2]
    assert "Debtors under this policy: 1. Treated differently: 1." in page.text
    assert [(one.day, one.name) for one in page.context["letters"]][1:3] == [
        (-3, "reminder before the due date"),
        (1, "overdue notice"),
    ]
    final = next(one for one in page.context["letters"] if one.name == "final warning")
    assert [panel.title.split()[0] for panel in final.languages] == ["Последнее", "Final"]


def test_the_database_itself_refuses_a_write_during_a_forecast(debtor):
    with pytest.raises(InternalError, match="read-only"), forecast.read_only():
        Customer.objects.update(name="changed")


@pytest.mark.parametrize(("move", "version", "suspended_on"), [("", 1, "03-11"), ("yes", 2, "03-16")])
@pytest.mark.first_case_stands_in
def test_staff_choose_whether_running_cases_move(story, debtor, boss, move, version, suspended_on):
    editor = Editor(boss)
    assert editor.save(suspend_day=15, move_cases=move).url == url_of(editor.policy)
    story.run_to("03-17")
    assert Case.objects.get().version.number == version
    assert debtor.letters[-1] == f"{suspended_on} suspended"
    assert "<td>15</td><td>The subscription is suspended." in boss.read(url_of(editor.policy))


def test_cases_left_behind_can_be_moved_later(story, debtor, boss):
    Editor(boss).save(suspend_day=15)
    Editor(boss).save(move_cases="yes")
    story.tick()
    assert Case.objects.get().version.suspend_day == 15


def test_only_what_was_previewed_is_saved_and_only_once(story, boss):
    editor = Editor(boss)
    editor.press(suspend_day=14)
    preview = editor.press(suspend_day=12, save="")
    assert "Not saved yet" in preview.text
    assert editor.grace == [10]
    for _click in range(2):
        editor.page = preview
        assert editor.press(save="").status_code == 302
    assert editor.grace == [10, 12]


def test_a_colleagues_version_is_not_overwritten_unseen(story, boss):
    editor = Editor(boss)
    editor.press(suspend_day=14)
    publish("business", suspend_day=20)
    page = editor.press(save="")
    assert "Somebody saved another version" in page.text
    assert "Now: version 2" in page.text
    assert editor.grace == [10, 20]
    editor.press(save="")
    assert editor.grace == [10, 20, 14]


@pytest.mark.parametrize("role", ["read-only", "manager", "accountant"])
def test_only_an_administrator_edits(story, staff, role):
    person, policy = staff(role), Policy.objects.get(code="business")
    url = reverse("admin:policy_editor", args=[policy.pk])
    assert (person.get(url).status_code, person.post(url, {"save": ""}).status_code) == (403, 403)
    assert url not in person.read(url_of(policy))
    assert "final warning" in person.read(reverse("admin:policy_letters", args=[policy.pk]))


@pytest.mark.parametrize("code", ["consumer", "postpaid"])
@pytest.mark.first_case_stands_in
def test_letters_are_shown_for_every_way_of_paying_before_the_seller_is_set_up(boss, code):
    assert not Seller.objects.exists()
    url = reverse("admin:policy_letters", args=[Policy.objects.get(code=code).pk])
    for collection in ("card", "link", "transfer", "postpaid"):
        names = [one.name for one in boss.get(url, {"collection": collection}).context["letters"]]
        assert {"final warning", "suspension notice", "subscription ended"} <= set(names)


@pytest.mark.long_run
def test_many_debtors_are_sampled_and_the_suspended_come_last(story, boss, monkeypatch):
    def compare():
        with CaptureQueriesContext(connection) as queries:
            compared = policy_trial.compare(draft("consumer", suspend_day=9), now=clock.now(), most=2)
        return [debtor.customer.name for debtor in compared.debtors], compared.left_out, len(queries)

    for paid_until in ("02-01", "02-01", "02-09", "02-09"):
        story.subscriber("link", paid_until=paid_until, name=f"due {paid_until}")
    story.run_to("02-09")
    names, left_out, queries = compare()
    assert (names, left_out) == (["due 02-09"] * 2, 2)
    for _more in range(3):
        story.subscriber("link", paid_until="02-09", name="due 02-09")
    story.tick()
    assert compare() == (names, 5, queries)
    monkeypatch.setattr(policy_editor, "SAMPLE_SIZES", [2])
    assert "A sample of 2 out of 7 debtors" in Editor(boss, "consumer").press().text


def test_a_customer_whose_forecast_fails_is_named(debtor, boss, monkeypatch):
    real = step.step
    monkeypatch.setattr(
        step, "step", lambda account: 1 / 0 if account.customer.id == debtor.id else real(account)
    )
    page = Editor(boss).press()
    assert "The forecast failed" in page.text
    assert url_of(debtor.customer) in page.text


def test_the_preview_names_no_closing_day_for_someone_long_suspended(story, boss):
    publish("business", retention_days=30)
    firm = story.subscriber("transfer", paid_until="02-02")
    work_until(moment("03-01"))
    editor = Editor(boss)
    [(debtor, cut_off, _days)] = editor.press(suspend_day="12").context["debtors"]
    assert (firm.status, cut_off) == ("suspended", "access is closed already")
    assert "cancelled" in map(policy_trial.sort_of, debtor.old)
    assert "running cases keep the version they have" in boss.read(editor.press(save="").url)
