"""Plans, policies, the seller, staff and the integration."""

import io
import re

from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from PIL import Image

from api import keys
from backoffice.display import url_of
from core import clock
from core.models import DayCorrection
from customers.models import BankAccount, Seller
from dunning.models import Policy, PolicyAssignment
from notifications.models import Endpoint, Event, Webhook
from subscriptions.models import Plan


def picture(kind, side=8):
    file = io.BytesIO()
    Image.new("RGB", (side, side)).save(file, kind)
    return file.getvalue()


def test_a_plan_is_priced_in_roubles_and_its_interval_freezes(story, boss):
    boss.do("add-plan", name="Team", code="team", price="1990,50")
    plan = Plan.objects.get(code="team")
    boss.do("edit-plan", plan, interval="week")
    story.subscriber("link", plan="team")
    boss.do("edit-plan", plan, interval="year", currency="USD", name="Crew")
    plan.refresh_from_db()
    assert (plan.name, plan.price, plan.interval, plan.currency) == ("Crew", 199050, "week", "RUB")


def test_a_plans_subscribers_move_to_a_new_price(story, boss):
    subscriber = story.subscriber("link")
    boss.do(
        "move-subscribers", Plan.objects.get(code="pro"), price="1200", from_date="2027-03-01", reason="Costs"
    )
    story.run_to("02-27")
    assert subscriber.invoices[0].total == 120000


def test_a_policy_can_be_copied(story, boss):
    policy = Policy.objects.get(code="business")
    boss.do("copy-policy", policy, name="Gentle", code="gentle")
    assert Policy.objects.get(code="gentle").versions.get().suspend_day == 10
    assert Policy.objects.get(pk=policy.pk).code == "business"


def test_assignments_come_and_go_but_a_default_only_changes(story, boss):
    subscriber, strict = story.subscriber("link"), Policy.objects.get(code="three-strikes")
    story.tick()
    boss.do("change-assignment", PolicyAssignment.objects.get(default_for="link"), policy=strict.pk)
    assert subscriber.customer.next_action_at == clock.now()
    boss.do("plan-policy", subscriber.subscription.plan, policy=strict.pk)
    boss.do("customer-policy", subscriber.customer, policy=strict.pk)
    boss.do("subscription-policy", subscriber.subscription, policy=strict.pk)
    assert PolicyAssignment.objects.filter(policy=strict).count() == 4
    for assignment in PolicyAssignment.objects.filter(policy=strict):
        boss.send("remove-assignment", assignment)
    assert PolicyAssignment.objects.get(policy=strict).default_for == "link"


def test_a_calendar_correction_wakes_customers(story, boss):
    subscriber = story.subscriber("transfer")
    story.tick()
    boss.do("correct-day", date="2027-03-01")
    assert subscriber.customer.next_action_at == clock.now()
    boss.do("remove-correction", DayCorrection.objects.get(is_working=False))
    assert not DayCorrection.objects.exists()


def test_the_logo_must_be_a_small_whole_png_or_jpeg(story, boss):
    def upload(data):
        boss.do("edit-seller", picture=SimpleUploadedFile("logo.png", data))
        return bytes(Seller.load().logo)

    png = picture("PNG")
    for bad in (b"<svg/>", picture("GIF"), png[:45], png + bytes(400_000), picture("PNG", 2001)):
        assert upload(bad) == b""
    assert upload(png) == png
    boss.do("edit-seller", director="Иванов")
    assert (bytes(Seller.load().logo), Seller.load().director) == (png, "Иванов")
    assert upload(picture("JPEG")) == picture("JPEG")


def test_a_new_installation_gets_a_seller_and_a_checked_bank_account(boss):
    boss.do("edit-seller", name="ООО Новое")
    typo = boss.do("add-bank-account", number="40702810200000000002", bik="044525225")
    assert "does not belong with the BIK" in typo.text
    boss.do("add-bank-account", number="40702810200000000001", bik="044525225")
    assert BankAccount.objects.get().seller.name == "ООО Новое"


def test_a_keys_secret_is_shown_once_and_can_be_revoked(boss):
    secret = re.search(r"dz_[\w-]+", boss.do("issue-key", name="Product", read_only=True).text)[0]
    key = keys.find(secret)
    assert key.read_only
    assert secret not in boss.read(url_of(key))
    boss.do("revoke-key", key)
    assert keys.find(secret) is None


def test_an_endpoint_is_added_resent_to_and_removed(story, boss):
    story.subscriber("link")
    shown = boss.do("add-endpoint", url="http://127.0.0.1:9/hook").text
    endpoint = Endpoint.objects.get()
    assert endpoint.secret in shown
    assert endpoint.secret not in boss.read(url_of(endpoint)) + boss.do("rotate-secret", endpoint).text
    webhook = Webhook.objects.create(endpoint=endpoint, event=Event.objects.first(), status="failed")
    boss.do("resend-webhook", webhook)
    assert Webhook.objects.get().status == "queued"
    assert boss.get(boss.do("remove-endpoint", endpoint).url).status_code == 200
    assert not Endpoint.objects.exists()


def test_an_administrator_adds_staff_but_cannot_touch_a_superuser_or_lock_themselves_out(boss, staff, client):
    assert "new_password" in boss.do("add-user", username="anna", new_password="123").context["form"].errors
    boss.do("add-user", username="anna", new_password="a long enough one", roles=["manager"])
    client.post("/admin/login/", {"username": "anna", "password": "a long enough one"})
    assert client.get("/admin/").status_code == 200
    assert boss.send("edit-user", staff("superuser").user, new_password="taken over now").status_code == 403
    boss.do("edit-user", boss.user, roles=[], is_active=False, first_name="Boss")
    me = User.objects.get(pk=boss.user.pk)
    assert (me.first_name, me.is_active, me.groups.get().name) == ("Boss", True, "administrator")
