import pytest
from django.core.management import call_command

from core import clock
from invoices.acts import upd
from invoices.models import Act
from reports import month_end, months
from reports.one_c import file
from tests.support import books


@pytest.mark.long_run
@books.needs_schemas
def test_every_file_of_the_demos_year_is_valid(db, monkeypatch):
    for name in ("BILLING_ADMIN_USER", "BILLING_ADMIN_PASSWORD", "BILLING_API_KEY"):
        monkeypatch.setenv(name, "for-this-test")
    call_command("prepare_sandbox", "--demo")
    this_month, buyers, valid = months.of(clock.now().date()), set(), 0
    for month in months.between(months.shift(this_month, -13), months.shift(this_month, -1)):
        sold, ours = (
            books.sales_in(books.exported(month)),
            month_end.sales(month).get("RUB", month_end.Sales()),
        )
        assert (sold["acts"], sold["acts"], sold["retail"]) == (ours.stated, ours.earned, ours.retail)
        for written in (one for one in upd.archive(file.acts_of(month)) if one.name != upd.LEFT_OUT):
            buyers |= {one.get("НаимОрг") for one in books.upd(written.render()).iter("СвЮЛУч")}
            valid += 1
    assert valid == Act.objects.exclude(customer__inn="").filter(issue_date__lt=this_month).count() > 100
    assert all(any(sign in name for name in buyers) for sign in '&"<茉')
    assert max(map(len, buyers)) > 150
