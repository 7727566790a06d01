"""The rows that people type in. Invoices and payments always come from the engine."""

from django.contrib.auth.models import Group, User
from factory import LazyAttribute, RelatedFactory, Sequence, post_generation
from factory.django import DjangoModelFactory, Password

from backoffice import roles
from customers.models import BankAccount, Customer, Seller
from subscriptions.models import Plan


class BankAccountFactory(DjangoModelFactory):
    class Meta:
        model = BankAccount

    number = "40702810200000000001"
    bik = "044525225"
    bank = "ПАО Банк"
    corr_account = "30101810400000000225"


class SellerFactory(DjangoModelFactory):
    """With `account=None` it has no bank account."""

    class Meta:
        model = Seller
        skip_postgeneration_save = True

    name = "ООО «Пример»"
    inn = "1234567894"
    kpp = "123401001"
    account = RelatedFactory(BankAccountFactory, "seller")


class PlanFactory(DjangoModelFactory):
    class Meta:
        model = Plan

    code = "pro"
    name = LazyAttribute(lambda plan: plan.code.title())
    price = 100_000


class CustomerFactory(DjangoModelFactory):
    class Meta:
        model = Customer

    external_id = Sequence(lambda number: f"customer{number}")
    name = LazyAttribute(lambda customer: f"Customer {customer.external_id}")
    email = LazyAttribute(lambda customer: f"{customer.external_id}@example.com")
    language = "en"


class UserFactory(DjangoModelFactory):
    """A member of staff. `role` names their group."""

    class Meta:
        model = User
        skip_postgeneration_save = True

    username = Sequence(lambda number: f"colleague{number}")
    password = Password(None)
    is_staff = True

    @post_generation
    def role(self, create, name):
        if name:
            roles.create_groups()
            self.groups.set(Group.objects.filter(name=name))
