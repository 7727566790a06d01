"""Correcting a customer's details together with the documents that were issued with the wrong ones."""

from typing import Any, cast

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import translation
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import display, staff_actions
from backoffice.panels import Panel, panel
from backoffice.roles import Ability, can
from backoffice.sections.customers import sentences
from backoffice.sections.customers.customer_details import change_details
from backoffice.sections.customers.inn_checks import InnCheckingForm
from backoffice.staff_actions import Action, Call
from billing import corrections
from core.phrases import show_date, show_money
from customers.models import Customer
from invoices import paperwork
from invoices.models import Act, Invoice, Receivable
from payments import settlement
from reports import act_issuing

MOST_UNPAID = 50
MOST_EARLIER = 6
PRINTED = ("name", "inn", "kpp", "address", "contract")


def is_outdated(buyer: dict[str, str], details: dict[str, Any]) -> bool:
    return any(buyer.get(name, "") != details[name] for name in PRINTED)


def _reissuable(customer: Customer) -> QuerySet[Invoice]:
    others = customer.invoices.filter(written_off=0).exclude(receivable__reason=Receivable.Reason.TOP_UP)
    return others.filter(status__in=[Invoice.Status.OPEN, Invoice.Status.PAID]).order_by("-pk")


def _named(document: Invoice | Act, status: str = "") -> str:
    facts = [
        document.number,
        show_date(document.issue_date),
        show_money(document.total, document.currency),
        status,
    ]
    return " · ".join(filter(None, facts))


class CorrectionForm(InnCheckingForm):
    invoices = forms.MultipleChoiceField(
        label=_("invoices to issue again"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_(
            "Each gets a new number and is sent to the customer. Its payments and deadlines pass to it."
        ),
    )
    acts = forms.MultipleChoiceField(
        label=_("acts to issue again"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("A correction takes each back, and a new act states the same services."),
    )

    class Meta:
        model = Customer
        fields = ["name", "kind", "inn", "kpp", "address", "contract"]

    def prepare(self) -> None:
        invoices = _reissuable(self.target)
        unpaid = list(invoices.filter(status=Invoice.Status.OPEN)[:MOST_UNPAID])
        # The action may have been opened from an older invoice's page.
        asked = list(invoices.filter(number=self.request.GET.get("invoice", "").replace("\0", "")))
        paid = invoices.filter(status=Invoice.Status.PAID)[:MOST_EARLIER]
        acts = Act.objects.filter(customer=self.target, corrects=None).order_by("-pk")[:MOST_EARLIER]
        self.documents: dict[str, Any] = {str(one.pk): one for one in (*unpaid, *asked, *paid)}
        offered = {
            "invoices": [(pk, _named(one, one.get_status_display())) for pk, one in self.documents.items()],
            "acts": [(str(act.pk), _named(act)) for act in acts if can(self.request, Ability.KEEP_BOOKS)],
        }
        self.documents |= {str(act.pk): act for act in acts}
        self.initial = {**self.initial, "invoices": [str(one.pk) for one in (*unpaid, *asked)]}
        for name, choices in offered.items():
            cast(forms.ChoiceField, self.fields[name]).choices = choices
            if not choices:
                del self.fields[name]

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if self.errors:
            return data
        for name in ("invoices", "acts"):
            data[name] = [self.documents[pk] for pk in sorted(set(data.get(name, ())))]
            if right := [one.number for one in data[name] if not is_outdated(one.buyer, data)]:
                problem = _(
                    "%(numbers)s: these details are printed there already. Correct them, or untick it."
                )
                self.add_error(name, problem % {"numbers": ", ".join(right)})
        return data


@Action(
    "correct-details",
    _("Correct details and reissue"),
    Ability.SEND_DOCUMENTS,
    on=Customer,
    form=CorrectionForm,
    order=15,
)
def correct(call: Call) -> str:
    details = call.data
    invoices, acts = details.pop("invoices"), details.pop("acts")
    if acts:
        act_issuing.keep_months_open()
    with settlement.acting_on(call.target.id, now=call.now, actor=call.actor) as account:
        change_details(account, details)
        with translation.override(account.customer.language):
            reason = gettext("the buyer's details were corrected")
        successors = [corrections.reissue(account, account.get(Invoice, old.id), reason) for old in invoices]
        for new in successors:
            paperwork.resend_invoice(account, new)
    for act in acts:
        act_issuing.replace(act, now=call.now, actor=call.actor)
    news = [gettext("The details are saved.")]
    for old, new in zip(invoices, successors, strict=True):
        sentence = gettext("Invoice %(number)s takes the place of %(old)s, and goes to the customer.")
        news.append(sentences.say(sentence, number=display.link(new), old=old.number))
    if acts:
        news.append(gettext("Acts issued again: %(count)s.") % {"count": len(acts)})
    return sentences.joined(news)


@panel(Customer, 3)
def outdated_invoices(request: HttpRequest, customer: Customer) -> Panel | None:
    """Details also change by Edit, by the API and in the portal, none of which reissues anything."""
    unpaid = _reissuable(customer).filter(status=Invoice.Status.OPEN, by_transfer=True)[:MOST_UNPAID]
    if not (numbers := [one.number for one in unpaid if is_outdated(one.buyer, vars(customer))]):
        return None
    note = gettext("Unpaid invoices that show the customer's earlier details: %(numbers)s.")
    return Panel(
        note=note % {"numbers": ", ".join(numbers)},
        buttons=staff_actions.buttons(request, "correct-details", target=customer),
    )
