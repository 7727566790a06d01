from django.db import models
from django.utils.translation import gettext_lazy as _

from core.models import append_only, deferred_check
from customers.models import VAT_CHOICES, CustomerRow
from invoices.models.invoices import Invoice, Receivable
from invoices.models.numbers import Numbered, gap_free


class Act(Numbered):
    """An act of services (акт), or a correction to one. A correction's amounts are differences.

    One that version 0.1.0 showed has its invoice's id and number, so it must not be loaded into a snapshot.
    """

    corrects = models.ForeignKey(
        "self", models.PROTECT, verbose_name=_("corrects"), null=True, blank=True, related_name="corrections"
    )
    issue_date = models.DateField(_("date"))
    issued_at = models.DateTimeField(_("issued"))
    currency = models.CharField(_("currency"), max_length=3)
    seller = models.JSONField()
    buyer = models.JSONField()
    total = models.BigIntegerField(_("total"))
    vat = models.BigIntegerField(_("VAT"))

    class Meta:
        verbose_name = _("act")
        verbose_name_plural = _("acts")
        indexes = [models.Index(fields=["issue_date", "id"], name="act_by_date")]
        triggers = [
            append_only(),
            gap_free("invoices_act"),
            deferred_check(
                "lines_add_up",
                "SELECT coalesce(sum(amount) = NEW.total AND sum(vat) = NEW.vat, false) "
                "FROM invoices_actline WHERE act_id = NEW.id",
                "The lines do not add up to the total",
            ),
        ]

    @property
    def is_correction(self) -> bool:
        """One that hands in days paid for in another system lowers sales, and has no act to point at."""
        return self.corrects_id is not None or self.total < 0


class ActLine(CustomerRow):
    """What has been stated of an obligation's earnings, net, is the sum of these."""

    act = models.ForeignKey(Act, models.PROTECT, related_name="lines")
    receivable = models.ForeignKey(Receivable, models.PROTECT, related_name="act_lines")
    invoice = models.ForeignKey(Invoice, models.PROTECT, related_name="+", db_index=False)
    month = models.DateField(null=True, help_text="In which it was served. Empty if acts go by period.")
    item = models.CharField(max_length=50, help_text="See invoices.acts.items.")
    item_name = models.TextField()
    description = models.TextField(_("description"))
    quantity = models.PositiveIntegerField(default=1)
    start = models.DateField(null=True)
    end = models.DateField(null=True)
    amount = models.BigIntegerField(help_text="VAT included.")
    vat_rate = models.CharField(max_length=4, choices=VAT_CHOICES)
    vat = models.BigIntegerField()

    class Meta:
        triggers = [append_only()]
