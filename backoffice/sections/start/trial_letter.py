"""A real letter about a made-up invoice, to see that mail goes out and how it looks."""

from django import forms
from django.conf import settings
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from backoffice import first_hour
from backoffice.forms import StaffForm
from backoffice.roles import Ability
from backoffice.staff_actions import Action, Call
from billing.forecasts import samples
from core import logs
from core.copy_guard import is_copy
from core.refusals import Refusal
from dunning import kinds
from notifications import smtp


class LetterNotSent(Refusal):
    code = "letter_not_sent"


class AddressForm(StaffForm):
    to = forms.EmailField(label=_("Send it to"), max_length=254)

    def prepare(self) -> None:
        self.initial = {"to": getattr(self.request.user, "email", "")}


@Action(
    "test-letter",
    _("Send a test letter"),
    Ability.OPERATE,
    form=AddressForm,
    offered=lambda nothing: first_hour.has_mail_server() and not is_copy(),
    explanation=_(
        "It is the letter that a customer gets with an invoice. The customer and the invoice are made up."
    ),
    # No transaction waits for the mail server.
    in_batches=True,
)
def send(call: Call) -> str:
    to = call.data["to"]
    sample = samples.of_kind(kinds.INVOICE, settings.LANGUAGE_CODE[:2], call.now)
    subject, html = sample.render(None)
    subject = gettext("A test: %(subject)s") % {"subject": " ".join(subject.split())}
    email = smtp.Email(subject=subject, body="\n\n".join(sample.letter.paragraphs), to=[to])
    email.attach_alternative(html, "text/html")
    if failure := smtp.send(email, [to]).get(to):
        message = gettext(
            "The letter was not sent: %(error)s. Check the address, EMAIL_URL and BILLING_FROM_EMAIL."
        )
        raise LetterNotSent(message % {"error": logs.redact(failure.error)})
    first_hour.note_passed("letter", first_hour.mail_route())
    return gettext("The mail server took the letter to %(to)s. See that it arrives.") % {"to": to}
