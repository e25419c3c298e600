"""The field app in Chromium, on the in-process `site` server, with a phone's screen and a fake GPS."""

import re
from pathlib import Path

from playwright.sync_api import expect

from backend.campaigns.models import Invitation
from backend.learning.inference import predict_pending
from backend.observations.models import Observation
from backend.observations.state import update_derived_fields

HOOKS_PATH = Path(__file__).with_name("field_app_hooks.js")
VIEWPORT = {"width": 360, "height": 680}
POSITION = {"latitude": 15.5, "longitude": 121, "accuracy": 7}
# The service worker precaches every file, which costs more than most tests. `has_service_worker` keeps it.
DISABLE_SERVICE_WORKER = "navigator.serviceWorker.register = async () => {}"
# Chromium has no barcode reader on Linux.
FAKE_BARCODE_READER = "window.BarcodeDetector = class { detect = async () => [{ rawValue: 'BAG-7' }] }"


class FieldAppPage:
    """Drives the app in a Playwright page, on any server."""

    def __init__(self, page):
        self.page = page
        self.page.set_viewport_size(VIEWPORT)
        self.page.context.grant_permissions(["geolocation"])
        self.page.context.set_geolocation(POSITION)
        self.page.add_init_script(FAKE_BARCODE_READER)
        self.page.add_init_script(path=HOOKS_PATH)

    def open_route(self, route):
        self.page.evaluate("route => { location.hash = route }", route)

    def tap(self, name):
        """Tap the button or link whose accessible name is exactly `name`."""
        button = self.page.get_by_role("button", name=name, exact=True)
        button.or_(self.page.get_by_role("link", name=name, exact=True)).click()

    def expect_text(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def sync_now(self):
        self.page.evaluate("dispatchEvent(new Event('online'))")

    def wait_until_sent(self):
        """Go to the home screen, and wait until the outbox is empty."""
        self.open_route("")
        self.expect_text("Everything is sent.")

    def open_place_picker(self):
        self.page.get_by_role("button", name=re.compile("Choose a place|[Cc]hange")).click()

    def add_place(self, code, farmer=None):
        """Create a place in the open place picker."""
        self.page.context.set_geolocation(POSITION)
        self.tap("New place")
        expect(self.page.get_by_role("dialog").get_by_text("GPS: within 7 m")).to_be_visible()
        self.page.get_by_label("Place code").fill(code)
        if farmer:
            self.page.get_by_label("The farmer agrees").check()
            self.page.get_by_label("Farmer's name").fill(farmer)
        self.page.get_by_role("dialog").get_by_role("button", name="Save").click()
        expect(self.page.get_by_role("dialog")).to_be_hidden()

    def add_files(self, *contents):
        remove_buttons = self.page.get_by_role("button", name="Remove")
        for content in contents:
            count_before = remove_buttons.count()
            file = {"name": "é 100%.dat", "mimeType": "image/jpeg", "buffer": content}
            self.page.set_input_files("input[type=file]", file)
            expect(remove_buttons).to_have_count(count_before + 1)

    def start_observation(self, kind, *contents):
        """Open the capture form of `kind` with a fresh fix, and add a file for each of `contents`."""
        self.page.context.set_geolocation(POSITION)  # the emulated fix keeps the timestamp of this call
        self.open_route(f"capture/{kind}")
        self.expect_text("GPS: within 7 m")
        self.add_files(*contents)

    def save_observation(self):
        """Save the capture form, and return the observation's id."""
        self.tap("Save")
        expect(self.page.get_by_role("link", name="Next one")).to_be_visible()
        return self.page.url.rpartition("/")[2]


class FieldApp(FieldAppPage):
    """Drives the app as a contributor. Hold `site.lock` to use the database while the app is open."""

    def __init__(self, site, campaign):
        super().__init__(site.page)
        self.site = site
        self.campaign = campaign
        self.member = None

    def launch(self, route="", *, has_service_worker=False):
        if not has_service_worker:
            self.page.add_init_script(DISABLE_SERVICE_WORKER)
        self.site.open(f"/app/#{route}")

    def create_invitation(self, **fields):
        """Return the route of a new invitation."""
        with self.site.lock:
            return f"join/{Invitation.objects.create(campaign=self.campaign, title='Surveyors', **fields).code}"

    def join(self, name="Ana", **launch_options):
        """Launch the app, and join `campaign` as the new contributor `member`."""
        self.launch(self.create_invitation(), **launch_options)
        self.submit_join_form(name)
        return self

    def submit_join_form(self, name):
        self.page.get_by_label("Your name").fill(name)
        self.tap("Join")
        expect(self.page.locator("h1")).to_have_text(self.campaign.name)
        with self.site.lock:
            self.member = self.campaign.members.filter(user__first_name=name).latest("id")

    def set_offline(self, *, is_offline):
        """Fail or allow API requests. The app's own files still load, as they would from the service worker."""
        if is_offline:
            self.page.route("**/api/**", lambda route: route.abort())
        else:
            self.page.unroute("**/api/**")
            self.sync_now()

    def predict(self):
        """Do the inference worker's job, and let the app fetch the predictions."""
        with self.site.lock:
            predict_pending()
        self.sync_now()

    def set_result(self, observation_id, **fields):
        """Store a `prediction` or a `label` without running a model, and let the app fetch it."""
        with self.site.lock:
            observation = Observation.objects.get(uuid=observation_id)
            vars(observation).update(fields, is_processed=True)
            update_derived_fields(observation)
        self.sync_now()
