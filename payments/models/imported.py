from datetime import date

from django.db import models
from django.db.models import Q

from core.sealed import SealedField
from customers.models import CustomerRow
from payments.models.money import Payment


class ImportedCharge(CustomerRow):
    """Where a gateway keeps an imported card payment, so that a refund can reach the card.

    It is a row of its own because a later file may add it, and a payment never changes. A charge that paid
    several invoices is imported as several payments, with one id.
    """

    payment = models.OneToOneField(Payment, models.PROTECT, related_name="imported_charge")
    gateway = models.CharField(max_length=40)
    external_id = SealedField(db_index=True, help_text="At some gateways it is also the card's token.")

    @classmethod
    def working_set(cls, today: date) -> Q:
        return Q()
