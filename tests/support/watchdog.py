import pytest

from core import clock
from dunning import watchdog


@pytest.fixture
def health(story, client):
    """The names that /health gives now."""

    def ask():
        answer = client.get("/health")
        assert list(answer.json()) == ["failing"]
        assert answer.status_code == (503 if answer.json()["failing"] else 200)
        return answer.json()["failing"]

    return ask


@pytest.fixture
def finding(story):
    return lambda name: next(found for found in watchdog.findings(clock.now()) if found.name == name)
