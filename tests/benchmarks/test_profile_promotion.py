"""Retraining on synthetic pits, which is too slow for the main suite."""

import pytest

from backend.curation.imports.importer import import_observations
from tests.support.profiles import make_profile_photo, write_masked_profiles

pytestmark = pytest.mark.benchmark


def test_successor_is_compared_out_of_fold(campaign, train, report, tmp_path):
    import_observations(
        campaign, "profile", write_masked_profiles(tmp_path / "first", map(make_profile_photo, range(10, 20)))
    )
    assert train("profile", seconds=40).promotion_status == "promoted"
    import_observations(
        campaign, "profile", write_masked_profiles(tmp_path / "second", map(make_profile_photo, range(20, 22)))
    )

    successor = train("profile", seconds=40)

    report(successor.reason)
    assert successor.promotion_status == "promoted"
    assert "10 training observations, out of fold" in successor.reason
