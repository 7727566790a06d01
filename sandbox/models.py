"""The sandbox clock, and the test gateway's own books. Nothing here points at ours."""

from django.db import models

from core.ids import new_id
from core.models import Singleton


class Clock(Singleton):
    at = models.DateTimeField(null=True, help_text="Empty while it follows real time.")


class Demo(Singleton):
    """How far the demo data has got, so that an interrupted start can go on from there."""

    ends_on = models.DateField(help_text="The day that its scenes count back from.")
    scenes_played = models.PositiveSmallIntegerField(default=0)
    finished = models.BooleanField(default=False)


class TestCard(models.Model):
    __test__ = False

    token = models.CharField(primary_key=True, max_length=200)
    outcomes = models.JSONField(help_text="Each charge takes the next one; the last repeats.")
    used = models.PositiveIntegerField(default=0)


class TestCharge(models.Model):
    __test__ = False

    id = models.UUIDField(primary_key=True, default=new_id)
    order_key = models.UUIDField(db_index=True)
    customer_key = models.UUIDField(db_index=True)
    at = models.DateTimeField()
    amount = models.BigIntegerField()
    currency = models.CharField(max_length=3)
    description = models.TextField(blank=True)
    decline = models.CharField(max_length=40, blank=True)
    is_slow = models.BooleanField(default=False, help_text="It has no result until `at`.")
    refund_outcomes = models.JSONField(default=list, help_text="Each refund takes one; then they succeed.")


class TestRefund(models.Model):
    __test__ = False

    id = models.UUIDField(primary_key=True, default=new_id)
    charge = models.ForeignKey(TestCharge, models.CASCADE, related_name="refunds")
    key = models.CharField(max_length=40, blank=True, help_text="Empty for one made in the cabinet.")
    at = models.DateTimeField()
    amount = models.BigIntegerField()
    state = models.CharField(max_length=12)


class TestPage(models.Model):
    __test__ = False

    token = models.CharField(primary_key=True, max_length=40)
    order_key = models.UUIDField(unique=True)
    order = models.JSONField()
    purpose = models.CharField(max_length=12)
    expires_at = models.DateTimeField()
    outcome = models.CharField(max_length=12, blank=True, help_text="Empty while the page is open.")
    card_token = models.CharField(max_length=200, blank=True)


class TestReceipt(models.Model):
    """One that was sent on its own. Those that go with a charge or a refund are issued with it."""

    __test__ = False

    id = models.UUIDField(primary_key=True, default=new_id)
    key = models.CharField(max_length=64, unique=True)
    order_key = models.UUIDField()
    kind = models.CharField(max_length=10)
    amount = models.BigIntegerField()
