"""Where everything is: the sidebar's entries, their tabs, and the settings page. `navigation.py` draws them.

A tab shows only to staff who may open it. An entry that does not suit a role moves to its settings page.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from backoffice.roles import Ability
from reports.catalogue import REPORTS


@dataclass(frozen=True)
class Tab:
    name: str  # of its URL, without "admin:"
    title: StrOrPromise
    args: Sequence[str] = ()
    query: str = ""
    also: Sequence[str] = ()  # URL names of pages that belong here, though their addresses lie elsewhere
    when_empty: StrOrPromise = ""  # for a tab with a `query`

    @property
    def path(self) -> str:
        return reverse(f"admin:{self.name}", args=self.args)

    @property
    def url(self) -> str:
        return f"{self.path}?{self.query}" if self.query else self.path


@dataclass(frozen=True)
class Entry:
    title: StrOrPromise
    icon: str  # a Material Symbols name
    tabs: Sequence[Tab]
    suits: Ability = Ability.VIEW  # who has it in the sidebar
    about: StrOrPromise = ""  # for the settings page


def _single(
    name: str,
    title: StrOrPromise,
    icon: str,
    *,
    suits: Ability = Ability.VIEW,
    about: StrOrPromise = "",
    also: Sequence[str] = (),
) -> Entry:
    return Entry(title, icon, [Tab(name, title, also=also)], suits, about)


# So that the reports' tabs fit on one line.
_SHORT = {"mrr-movement": _("MRR"), "promo-codes": _("promo codes")}
_OVERDUE = Tab(
    "invoices_invoice_changelist",
    _("Overdue B2B"),
    query="overdue=b2b",
    when_empty=_("No company is late with a payment."),
)
_PLANS = Entry(
    _("plans"),
    "sell",
    [
        Tab("subscriptions_plan_changelist", _("plans")),
        Tab("subscriptions_meter_changelist", _("meters")),
        Tab("subscriptions_promocode_changelist", _("promo codes")),
    ],
    suits=Ability.SERVE_CUSTOMERS,
    about=_("What you sell, and for how much."),
)
SETTINGS_PAGE = _single("settings", _("Settings"), "settings")

SIDEBAR: Sequence[Sequence[Entry]] = [
    [
        _single("index", _("Today"), "home"),
        Entry(_("Overdue B2B"), "running_with_errors", [_OVERDUE]),
        _single("customers_stafftask_changelist", _("tasks"), "task_alt"),
    ],
    [
        Entry(
            _("customers"),
            "group",
            [
                Tab("customers_customer_changelist", _("customers"), also=["reconciliation"]),
                Tab("notifications_message_changelist", _("letters")),
            ],
        ),
        _single("subscriptions_subscription_changelist", _("subscriptions"), "autorenew"),
        _single("invoices_invoice_changelist", _("invoices"), "receipt_long"),
        Entry(
            _("payments"),
            "payments",
            [
                Tab("payments_payment_changelist", _("payments")),
                Tab("payments_refund_changelist", _("refunds")),
                Tab("payments_dispute_changelist", _("disputes")),
                Tab("payments_receipt_changelist", _("fiscal receipts")),
                Tab("payments_attempt_changelist", _("payment attempts")),
                Tab("payments_difference_changelist", _("differences with gateways")),
                Tab("payments_receivedcallback_changelist", _("gateway callbacks")),
            ],
        ),
        Entry(
            _("Bank"),
            "account_balance",
            [
                Tab("review", _("Transfers to review")),
                Tab("payments_banktransfer_changelist", _("bank transfers")),
                Tab("payments_bankstatement_changelist", _("bank statements")),
                Tab("payments_ignorerule_changelist", _("ignore rules")),
            ],
            suits=Ability.CONFIRM_PAYMENTS,
            about=_("Statements, and the transfers in them."),
        ),
        _single("invoices_act_changelist", _("acts"), "contract", also=["acts-archive"]),
    ],
    [
        _single(
            "month-end",
            _("Month end"),
            "event_available",
            suits=Ability.KEEP_BOOKS,
            about=_("Checks, files for 1C, and closing the month."),
        ),
        Entry(
            _("Reports"),
            "bar_chart",
            [
                Tab("dashboard", _("Dashboard")),
                *(Tab("report", _SHORT.get(slug, report.title), [slug]) for slug, report in REPORTS.items()),
            ],
        ),
    ],
    [
        _PLANS,
        _single(
            "status",
            _("System status"),
            "monitor_heart",
            suits=Ability.OPERATE,
            about=_("Whether billing, letters and gateways are working."),
        ),
        SETTINGS_PAGE,
    ],
]

SETTINGS: Sequence[Entry] = [
    _single("start", _("First steps"), "checklist", about=_("What is set up, and what is left.")),
    _single(
        "seller",
        _("seller"),
        "store",
        about=_("Your details and bank account, as printed on invoices."),
        also=["customers_bankaccount_changelist", "customers_bankaccount_change"],
    ),
    _PLANS,
    Entry(
        _("Chasing debts"),
        "event_repeat",
        [
            Tab(
                "dunning_policy_changelist",
                _("policies"),
                also=[
                    "policy_editor",
                    "policy_letters",
                    "dunning_policyversion_changelist",
                    "dunning_policyversion_change",
                ],
            ),
            Tab("dunning_policyassignment_changelist", _("policy assignments")),
            Tab("wording", _("Wording of letters")),
            Tab("core_daycorrection_changelist", _("Working days")),
        ],
        about=_("When to remind, what the letters say, and when access closes."),
    ),
    _single("gateways", _("Payment gateways"), "account_balance_wallet", about=_("Taking cards and SBP.")),
    Entry(
        _("Integration"),
        "webhook",
        [
            Tab("api_apikey_changelist", _("API keys")),
            Tab("notifications_endpoint_changelist", _("webhook endpoints")),
            Tab("notifications_webhook_changelist", _("webhooks")),
            Tab("notifications_event_changelist", _("events")),
        ],
        about=_("How your product talks to Dozhim."),
    ),
    Entry(
        _("Moving in"),
        "upload_file",
        [
            Tab("import", _("Import subscribers")),
            Tab("import-forecast", _("The forecast")),
            Tab("catalogue-file", _("From sandbox to live")),
        ],
        about=_("Subscribers from another system, and plans and rules from a sandbox."),
    ),
    _single("auth_user_changelist", _("Staff"), "badge", about=_("Colleagues and their roles.")),
    Entry(
        _("My login"),
        "lock",
        [
            Tab("password_change", _("My password"), also=["password_change_done"]),
            Tab("second_step", _("My authenticator app")),
        ],
        about=_("Your own password and second step."),
    ),
]

IN_SIDEBAR = [entry for group in SIDEBAR for entry in group]
TABS = [(entry, tab) for entry in (*IN_SIDEBAR, *SETTINGS) for tab in entry.tabs]
