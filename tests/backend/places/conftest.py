import pytest


@pytest.fixture
def place(campaign, owner):
    return campaign.places.create(
        code="P1", position="POINT(121.01 15.41)", farmer="Synthetic Farmer", created_by=owner.user
    )
