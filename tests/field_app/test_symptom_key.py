"""The symptom key and the reference photos on the phone."""

from django.utils import timezone
from playwright.sync_api import expect

from backend.curation.reference_photos import add_reference_photo
from backend.kinds.leaf import rice
from tests.support import photos

REFRESH = """async () => {
    const { getCurrentAccount } = await import("./store.js");
    await (await import("./schedule.js")).syncAndRefresh(await getCurrentAccount());
}"""


def test_home_offers_no_empty_key(field_app, campaign):
    campaign.terms.update(symptoms="")
    page = field_app.join().page

    field_app.expect_text("Check a leaf")

    expect(page.get_by_role("link", name="Symptom key")).to_have_count(0)


def test_key_works_offline_and_loses_a_photo_with_its_consent(field_app, campaign, owner):
    campaign.places.create(code="P1", consented_at=timezone.now())
    owner.submit(place="P1")
    campaign.observations.update(is_processed=True, priority=None, is_confirmed=True, current_class="zinc")
    add_reference_photo(campaign.observations.get())
    page = field_app.join().page
    reference_photo = page.locator(".reference-photos img")
    field_app.tap("Symptom key")
    expect(reference_photo).to_have_count(1)

    field_app.set_offline(is_offline=True)
    page.reload()
    field_app.start_observation("leaf", photos.make_leaf_jpeg())
    field_app.save_observation()
    field_app.expect_text(rice.TERM_TEXTS["zinc"]["symptoms"])
    expect(reference_photo).to_have_count(1)

    with field_app.site.lock:
        campaign.places.update(consented_at=None)
    field_app.set_offline(is_offline=False)
    page.evaluate(REFRESH)

    expect(reference_photo).to_have_count(0)
