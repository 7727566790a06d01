"""What every form that books a transfer has: the payments already there, and a question if it may be one of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from uuid import UUID

from django import forms
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from backoffice import display
from backoffice.forms import StaffForm
from backoffice.panels import Panel
from payments.bank.lookalikes import MOST_SHOWN, PerhapsBooked
from payments.models import Payment


class SeparateFromField(forms.Field):
    """One tick box. Its value names the payments that it was ticked for, so it does not cover a later one."""

    def __init__(self, payment_ids: Sequence[UUID]) -> None:
        answer = ",".join(map(str, payment_ids)), _("This is other money: book it as well")
        widget = forms.CheckboxSelectMultiple(choices=[answer])
        super().__init__(label=_("if you have checked"), required=False, widget=widget)


class BookingForm(StaffForm):
    """Book inside `asking`. The answer stays out of `cleaned_data`, so a tick does not outdate a preview."""

    doubted: Sequence[Payment] = ()

    def lookalikes(self) -> Sequence[Payment]:
        """The payments that it may be, as far as the form is filled in."""
        return []

    def whose(self) -> Q | None:
        """Whose latest payments to show beside those."""
        return None

    def facts(self) -> list[tuple[object, object]]:
        """What to compare them with, that the page does not show yet."""
        return []

    @property
    def separate_from(self) -> set[UUID]:
        try:
            return {UUID(pk) for pk in self.data.get("separate_from", "").split(",")}
        except ValueError:
            return set()

    @contextmanager
    def asking(self) -> Iterator[set[UUID]]:
        """Gives the payments that staff have called other money. A doubt about any other becomes the question."""
        try:
            yield self.separate_from
        except PerhapsBooked as doubt:
            self.doubted = doubt.payments
            self.fields["separate_from"] = SeparateFromField([payment.id for payment in doubt.payments])
            raise forms.ValidationError(
                _("This may be money that is already booked, so nothing was added. Check the payments below.")
            ) from doubt

    def visible_fields(self) -> list[forms.BoundField]:
        return [field for field in super().visible_fields() if field.name != "separate_from"]

    @property
    def question(self) -> forms.BoundField | None:
        return self["separate_from"] if self.doubted else None

    @property
    def panel(self) -> Panel | None:
        alike, whose = self.doubted or self.lookalikes(), self.whose()
        theirs = Payment.objects.filter(whose) if whose else Payment.objects.none()
        latest = theirs.select_related("customer").order_by("-received_on", "-pk")[:MOST_SHOWN]
        rows = [_row(payment, payment in alike) for payment in dict.fromkeys([*alike, *latest])]
        headings = [_("payment date"), _("customer"), _("amount"), _("reference"), _("invoice"), ""]
        return (
            Panel(
                _("Payments already booked"),
                facts=self.facts(),
                headings=headings,
                rows=rows,
                alarming=bool(alike),
            )
            if rows
            else None
        )


def _row(payment: Payment, is_alike: bool) -> list[object]:
    returned = display.amount(payment.returned or None, payment.currency)
    return [
        display.with_note(
            display.link(payment, display.show(payment.received_on)),
            payment.date_is_guessed and _("the date is a guess"),
        ),
        payment.customer.name,
        display.with_note(
            display.amount(payment.amount, payment.currency), returned and _("refunded or reversed"), returned
        ),
        display.with_note(payment.reference, payment.get_source_display()),
        display.link(payment.invoice),
        display.badge(_("May be the same money"), "warning") if is_alike else " ",
    ]
