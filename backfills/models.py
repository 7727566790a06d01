from datetime import date

from django.db import models
from django.db.models import Q

from customers.models import CustomerRow
from subscriptions.models import Plan


class ImportRecord(CustomerRow):
    """What the subscriber file last set: on a customer or, with a plan, on one subscription.

    Against it the next import tells what the file has changed from what was changed here.
    """

    plan = models.ForeignKey(Plan, models.PROTECT, null=True, blank=True, related_name="+", db_index=False)
    values = models.JSONField(default=dict)

    class Meta:
        app_label = "backoffice"  # whose migrations made its table
        constraints = [
            models.UniqueConstraint(
                fields=["customer", "plan"], nulls_distinct=False, name="one_import_record"
            )
        ]

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q()
