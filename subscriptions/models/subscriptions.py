from datetime import date

from django.db import models
from django.db.models import F, Q
from django.utils.translation import gettext_lazy as _
from django_fsm import FSMField, transition

from customers.models import CustomerRow
from subscriptions.models.plans import Plan

MAX_QUANTITY = 100_000


class Status(models.TextChoices):
    PENDING = "pending", _("Awaiting first payment")
    TRIALING = "trialing", _("On trial")
    ACTIVE = "active", _("Active")
    PAST_DUE = "past_due", _("Past due")
    SUSPENDED = "suspended", _("Suspended")
    PAUSED = "paused", _("Paused")
    CANCELLED = "cancelled", _("Cancelled")


class Reason(models.TextChoices):
    CREATED = "created", _("created")
    IMPORTED = "imported", _("imported")
    PAID = "paid", _("paid")
    DUNNING = "dunning", _("non-payment")
    CUSTOMER = "customer", _("the customer's choice")
    STAFF = "staff", _("a staff decision")
    TRIAL_ENDED = "trial_ended", _("the trial ended")
    LAPSED = "lapsed", _("not paid in time")
    RETENTION = "retention", _("suspended for too long")
    CHANGED = "changed", _("the terms changed")
    PAUSE_BEGAN = "pause_began", _("the pause began")
    PAUSE_ENDED = "pause_ended", _("the pause ended")


class Access(models.TextChoices):
    """From best to worst."""

    FULL = "full", _("Full")
    LIMITED = "limited", _("Limited")
    NONE = "none", _("None")


class Collection(models.TextChoices):
    CARD = "card", _("Saved card or SBP")
    LINK = "link", _("Payment link")
    TRANSFER = "transfer", _("Bank transfer in advance")
    POSTPAID = "postpaid", _("Bank transfer in arrears")


_LIVE = [Status.PENDING, Status.TRIALING, Status.ACTIVE, Status.PAST_DUE, Status.SUSPENDED, Status.PAUSED]


class Subscription(CustomerRow):
    # These follow from its terms, concessions and periods. Only `subscriptions.summary` writes them.
    plan = models.ForeignKey(Plan, models.PROTECT, verbose_name=_("plan"))
    quantity = models.PositiveIntegerField(_("seats"), default=1)
    price = models.BigIntegerField(_("price per seat"))
    add_ons = models.JSONField(default=list, help_text="Each with its plan's code, quantity and price.")
    anchor_day = models.PositiveSmallIntegerField()
    paid_until = models.DateField(_("paid until"))
    billed_until = models.DateField(help_text="The first day that no invoice covers yet.")

    collection = models.CharField(_("paid by"), max_length=10, choices=Collection)

    status = FSMField(_("status"), max_length=10, choices=Status, protected=True)
    status_reason = models.CharField(_("reason"), max_length=20, choices=Reason)
    status_changed_at = models.DateTimeField(_("status since"))
    started_at = models.DateTimeField(_("created"))
    touched_at = models.DateTimeField(help_text="When something last happened that may have made work due.")

    catch_up_until = models.DateField(
        null=True, blank=True, help_text="Periods that start by this day are billed however late they are."
    )
    trial_ends_on = models.DateField(_("trial ends"), null=True, blank=True)
    cancel_on = models.DateField(_("ends on"), null=True, blank=True)
    ended_on = models.DateField(
        null=True,
        editable=False,
        help_text="Money kept for later days is earned on this one. Empty if 0.1.0 ended it, whose revenue stands.",
    )
    cancel_reason = models.CharField(max_length=20, choices=Reason, blank=True)
    leaving_reason = models.CharField(_("reason for leaving"), max_length=40, blank=True)
    leaving_comment = models.TextField(_("comment on leaving"), blank=True)

    pauses_on = models.DateField(_("pause starts"), null=True, blank=True)
    paused_until = models.DateField(_("paused until"), null=True, blank=True)

    metered_from = models.DateField(
        null=True, blank=True, help_text="The running period of usage began then."
    )
    usage_cap = models.BigIntegerField(_("spending cap"), null=True, blank=True)
    # These two are for the running period of usage alone.
    cap_floor = models.BigIntegerField(default=0, help_text="What had been run up when the cap was last set.")
    usage_told = models.JSONField(default=list, help_text="The thresholds that have been announced.")

    imported_plan = models.ForeignKey(
        Plan, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    awaiting_release = models.BooleanField(_("imported, not yet released"), default=False)

    # Dunning writes the rest from the policy, so that lower apps need not know policies.
    access = models.CharField(_("access"), max_length=7, choices=Access)
    fallback_plan = models.ForeignKey(
        Plan, models.PROTECT, null=True, blank=True, related_name="+", db_index=False
    )
    grace_ends_on = models.DateField(_("access closes"), null=True, blank=True)
    suspends_on = models.DateField(null=True, blank=True, help_text="Set once the final warning is out.")
    keeps_anchor = models.BooleanField(default=False)

    class Meta:
        verbose_name = _("subscription")
        verbose_name_plural = _("subscriptions")
        indexes = [
            models.Index(
                fields=["collection", "billed_until"],
                condition=Q(status__in=_LIVE[:4]),
                name="subscription_renews",
            ),
            models.Index(fields=["status", "status_changed_at"], name="subscription_status"),
            models.Index(
                fields=["grace_ends_on"],
                condition=Q(grace_ends_on__isnull=False),
                name="subscription_in_grace",
            ),
            models.Index(
                fields=["cancel_on"], condition=Q(cancel_on__isnull=False), name="subscription_ends"
            ),
            models.Index(
                fields=["paused_until"], condition=Q(paused_until__isnull=False), name="subscription_pauses"
            ),
            models.Index(
                fields=["metered_from"], condition=Q(metered_from__isnull=False), name="subscription_metered"
            ),
            models.Index(fields=["id"], condition=Q(awaiting_release=True), name="subscription_unreleased"),
            models.Index(
                fields=["id"],
                include=["collection"],
                condition=Q(status=Status.SUSPENDED),
                name="subscription_suspended",
            ),
        ]
        constraints = [
            # create() and update() bypass the state machine.
            models.CheckConstraint(condition=Q(status__in=Status.values), name="subscription_status_known"),
            models.CheckConstraint(
                condition=Q(status__in=[Status.TRIALING, Status.ACTIVE], access=Access.FULL)
                | Q(status=Status.PAST_DUE)
                # Staff have opened it until that day.
                | Q(status=Status.SUSPENDED, grace_ends_on__isnull=False)
                | Q(status=Status.PAUSED, access=Access.NONE, paused_until__isnull=False)
                | Q(status__in=[Status.PENDING, Status.SUSPENDED, Status.CANCELLED], access=Access.NONE),
                name="subscription_access_fits_status",
            ),
            models.CheckConstraint(
                condition=Q(price__gte=0, quantity__gte=1) & Q(paid_until__lte=F("billed_until")),
                name="subscription_terms_valid",
            ),
            models.UniqueConstraint(
                fields=["customer", "plan"],
                condition=Q(status__in=_LIVE),
                name="one_live_subscription_per_plan",
            ),
            models.UniqueConstraint(
                fields=["customer", "imported_plan"],
                condition=Q(imported_plan__isnull=False),
                name="row_imported_once",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.customer}: {self.plan}"

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q()

    @property
    def is_live(self) -> bool:
        return bool(self.status != Status.CANCELLED)

    @property
    def is_running(self) -> bool:
        """Whether it is being served, even if in grace."""
        return self.status in (Status.TRIALING, Status.ACTIVE, Status.PAST_DUE)

    @property
    def is_postpaid(self) -> bool:
        return self.collection == Collection.POSTPAID

    @property
    def by_transfer(self) -> bool:
        return self.collection in (Collection.TRANSFER, Collection.POSTPAID)

    @transition(status, [Status.PENDING, Status.TRIALING, Status.PAST_DUE, Status.SUSPENDED], Status.ACTIVE)
    def activate(self) -> None:
        self._set_access(Access.FULL)

    @transition(status, Status.ACTIVE, Status.TRIALING)
    def return_to_trial(self) -> None:
        pass

    @transition(status, [Status.TRIALING, Status.ACTIVE], Status.PAST_DUE)
    def fall_past_due(self) -> None:
        pass

    @transition(status, [Status.TRIALING, Status.PAST_DUE], Status.SUSPENDED)
    def suspend(self) -> None:
        self.pauses_on = self.paused_until = None
        self._set_access(Access.NONE)

    @transition(status, [Status.ACTIVE, Status.PAST_DUE], Status.PAUSED)
    def pause(self) -> None:
        self._set_access(Access.NONE)

    @transition(status, Status.PAUSED, Status.ACTIVE)
    def resume(self) -> None:
        self.pauses_on = self.paused_until = None
        self._set_access(Access.FULL)

    @transition(status, _LIVE, Status.CANCELLED)
    def cancel(self) -> None:
        self.pauses_on = self.paused_until = None
        self._set_access(Access.NONE)

    def _set_access(self, access: str) -> None:
        self.access, self.grace_ends_on, self.suspends_on = access, None, None
