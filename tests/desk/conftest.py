import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.support import b2b


@pytest.fixture
def manager(staff):
    person = staff("manager")
    person.user.email = "manager@example.com"
    person.user.save()
    return person


@pytest.fixture
def late_company(story, manager):
    """Makes a customer of the manager's. After `let_invoices_fall_due` it owes 1,000 roubles."""
    return lambda name, inn="", **fields: b2b.company(
        story, inn=inn, name=name, **{"manager": manager.user, **fields}
    )


@pytest.fixture
def let_invoices_fall_due(story):
    def until_friday_5_march():
        for when in ("02-19", "03-02", "03-05"):
            story.jump_to(when)
            story.tick()

    return until_friday_5_march


@pytest.fixture
def upload(manager):
    def send(data, **values):
        return manager.send("upload-statement", file=SimpleUploadedFile("kl_to_1c.txt", data), **values)

    return send
