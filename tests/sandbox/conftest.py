import pytest


@pytest.fixture
def remembered_clock():
    """These tests read the clock from the database, as the product does."""
