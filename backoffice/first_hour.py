"""The steps of setting up an installation, and which are done. The admin and `check --deploy` both show them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from api.models import ApiKey
from backfills.models import ImportRecord
from backoffice.models import SetupMark
from customers.models import BankAccount, Seller
from dunning import brakes
from invoices.models import Invoice
from monitoring import channels
from notifications.models import Endpoint, Message, Webhook
from payments import registry
from payments.models import Attempt, GatewayState
from payments.models.bank import BankStatement
from subscriptions.models import Collection, Plan, Status, Subscription

_REMINDED_FOR = timedelta(days=30)

# By step, what its test was of.
Tested = Mapping[str, str]


class State(StrEnum):
    DONE = "done"
    DECLINED = "declined"
    TO_DO = "to do"


@dataclass(frozen=True)
class Step:
    key: str
    title: StrOrPromise
    about: StrOrPromise
    is_done: Callable[[Tested], bool]
    # What a seller says to whom it does not apply.
    excuse: StrOrPromise = ""
    may_decline: Callable[[], bool] = lambda: True
    follows: str = ""  # a step that it is declined together with
    # The line to add to the environment, while that is what it lacks.
    setting: Callable[[], str] = lambda: ""

    @property
    def is_optional(self) -> bool:
        return bool(self.excuse) and self.may_decline()


def has_mail_server() -> bool:
    """Live mode does not start without one."""
    keeps_letters = settings.EMAIL_BACKEND.startswith("sandbox.")
    return not (keeps_letters and settings.SANDBOX_EMAIL_BACKEND.endswith("dummy.EmailBackend"))


def mail_route() -> str:
    return f"{settings.DEFAULT_FROM_EMAIL} through {settings.EMAIL_HOST}"


def imported_so_far() -> str:
    return str(ImportRecord.objects.count())


def _knows_transfers(tested: Tested) -> bool:
    return Seller.objects.exclude(transfers_known_by="").exists() or BankStatement.objects.exists()


def _nobody_pays_by_transfer() -> bool:
    by_transfer = Subscription.objects.filter(collection__in=[Collection.TRANSFER, Collection.POSTPAID])
    return not by_transfer.exclude(status=Status.CANCELLED).exists()


def _gateways_work(tested: Tested) -> bool:
    checks = GatewayState.objects.filter(checked_at__isnull=False).values_list("name", "check_error")
    errors, paid = dict(checks), Attempt.objects.filter(state=Attempt.State.SUCCEEDED)
    return bool(registry.names()) and all(
        not errors[name] if name in errors else paid.filter(gateway=name).exists()
        for name in registry.names()
    )


def _letters_go_out(tested: Tested) -> bool:
    sent = Message.objects.filter(status=Message.Status.SENT)
    return has_mail_server() and (tested.get("letter") == mail_route() or sent.exists())


def _webhooks_arrive(tested: Tested) -> bool:
    delivered = Webhook.objects.filter(status=Webhook.Status.DELIVERED)
    return Endpoint.objects.filter(url=tested.get("webhook", "")).exists() or delivered.exists()


def _is_released(tested: Tested) -> bool:
    return ImportRecord.objects.exists() and not brakes.anything_unreleased()


_GATEWAY = (
    'BILLING_GATEWAYS={"yookassa": {"class": "payments.gateways.yookassa.YooKassa", '
    '"shop_id": "100001", "secret_key": "...", "receipts": {"tax_system": "usn_income"}}}'
)
_MAIL = "EMAIL_URL=smtp+tls://user:password@mail.example.com:587\nBILLING_FROM_EMAIL=billing@example.com"
_ALERTS = "BILLING_ALERT_URLS=tgram://BOT_TOKEN/CHAT_ID"
_NOT_IN_SANDBOX = _("Not in the sandbox")

STEPS = (
    Step(
        "seller",
        _("Your company's details"),
        _("They are printed on every invoice, and none is issued without them."),
        lambda tested: Seller.objects.exclude(name="").exists(),
    ),
    Step(
        "account",
        _("A bank account"),
        _("Companies pay their invoices into it."),
        lambda tested: BankAccount.objects.exists(),
        excuse=_("We take no transfers"),
        may_decline=_nobody_pays_by_transfer,
    ),
    Step(
        "transfers",
        _("How transfers become known"),
        _("From bank statements, or by hand. Nobody who pays by transfer is chased until you choose."),
        _knows_transfers,
        follows="account",
    ),
    Step(
        "plans",
        _("Plans and prices"),
        _("Add what you sell, or load the file from your sandbox."),
        lambda tested: Plan.objects.filter(kind=Plan.Kind.BASE).exists(),
    ),
    Step(
        "gateway",
        _("A card gateway"),
        _("YooKassa, T-Bank, CloudPayments or Stripe. Check its connection, and give it the callback URL."),
        _gateways_work,
        excuse=_("We take no cards"),
        setting=lambda: "" if registry.names() else _GATEWAY,
    ),
    Step(
        "letter",
        _("A test letter"),
        _("Send yourself an invoice letter, and see that it does not land in spam."),
        _letters_go_out,
        excuse=_NOT_IN_SANDBOX,
        may_decline=lambda: settings.SANDBOX,
        setting=lambda: "" if has_mail_server() else _MAIL,
    ),
    Step(
        "key",
        _("An API key"),
        _("With it your product asks what each customer may use."),
        lambda tested: ApiKey.objects.filter(revoked_at=None).exists(),
        excuse=_("We do not use the API"),
    ),
    Step(
        "webhook",
        _("A webhook"),
        _("Your product is told at once when access changes. Add its address, and send a test."),
        _webhooks_arrive,
        excuse=_("We need no webhooks"),
    ),
    Step(
        "alerts",
        _("An alert channel"),
        _("Where you hear that billing has stopped. Only a messenger can report a dead mail server."),
        lambda tested: any(one.key != channels.MAIL or has_mail_server() for one in channels.working()),
        excuse=_NOT_IN_SANDBOX,
        may_decline=lambda: settings.SANDBOX,
        setting=lambda: "" if settings.BILLING_ALERT_URLS else _ALERTS,
    ),
    Step(
        "import",
        _("Your present subscribers"),
        _(
            "Import a spreadsheet, or an export from Stripe or WooCommerce. Nobody is billed or written to yet."
        ),
        lambda tested: ImportRecord.objects.exists(),
        excuse=_("We have nobody to import"),
    ),
    Step(
        "forecast",
        _("The forecast"),
        _("See whom Dozhim will invoice, charge and write to, and when."),
        lambda tested: (
            _is_released(tested) or ("forecast" in tested and tested["forecast"] == imported_so_far())
        ),
        follows="import",
    ),
    Step(
        "release",
        _("The start of billing"),
        _("Stop billing in the old system, and release the imported subscriptions."),
        _is_released,
        follows="import",
    ),
)


def states() -> list[tuple[Step, State]]:
    marks = list(SetupMark.objects.all())
    tested = {mark.step: mark.about for mark in marks if not mark.is_declined}
    declined = {mark.step for mark in marks if mark.is_declined}
    found: dict[str, State] = {}
    for step in STEPS:
        if step.is_done(tested):
            found[step.key] = State.DONE
        elif (step.key in declined and step.is_optional) or found.get(step.follows) is State.DECLINED:
            found[step.key] = State.DECLINED
        else:
            found[step.key] = State.TO_DO
    return [(step, found[step.key]) for step in STEPS]


def left_to_do() -> list[Step]:
    return [step for step, state in states() if state is State.TO_DO]


def is_billing() -> bool:
    """If so, the desk comes first whatever is left. That is also how an upgraded installation is known."""
    billed_here = Subscription.objects.filter(awaiting_release=False)
    imported_history = Q(status=Status.CANCELLED, imported_plan__isnull=False)
    # A seller with only one-off invoices has no subscription.
    return billed_here.exclude(imported_history).exists() or (
        Invoice.objects.exists() and not ImportRecord.objects.exists()
    )


def was_begun_lately() -> bool:
    return SetupMark.objects.filter(at__gt=timezone.now() - _REMINDED_FOR).exists()


def note_passed(step: str, about: str) -> None:
    SetupMark.objects.update_or_create(
        step=step, defaults={"is_declined": False, "about": about, "at": timezone.now()}
    )


def decline(step: str) -> None:
    SetupMark.objects.update_or_create(
        step=step, defaults={"is_declined": True, "about": "", "at": timezone.now()}
    )


def take_up(step: str) -> None:
    SetupMark.objects.filter(step=step, is_declined=True).delete()
