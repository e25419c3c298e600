"""A seeded survey on two phones, whose people correct their work while requests fail and the app restarts.

`SimulatedPhone` records what its person did. That record is independent of the app, and is compared with what the
phone shows after each step, and with the server at the end.
"""

import json
import random
from base64 import b64encode
from copy import copy
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from playwright.sync_api import expect

from backend.observations.state import update_derived_fields
from tests.support import photos
from tests.support.field_app import DISABLE_SERVICE_WORKER, FieldApp

DRIVER_PATH = Path(__file__).with_name("outbox_driver.js")
FAULTS = ["none", "dropped", "lost", "late", "unavailable", "slow request", "slow response"]
DELETED_REASON = "Deleted by its sender"
PREDICTION = {"model": "leaf-1", "top": [{"label": "zinc", "probability": 0.9}], "confidence": 0.9, "flags": []}


@dataclass(frozen=True)
class Entry:
    """What the person can see and change of an observation."""

    kind: str
    place: str
    variety: str | None
    bottom_cm: float | None  # of a described pit's only horizon
    file_count: int
    is_excluded: bool = False
    agrees: bool | None = None


def convert_view(view):
    metadata = view["metadata"]
    return Entry(
        kind=view["kind"],
        place=metadata["place"],
        variety=metadata["attributes"].get("variety"),
        bottom_cm=metadata["horizons"][0]["bottom_cm"] if metadata.get("horizons") else None,
        file_count=len((view.get("item") or view["observation"])["files"]),
        is_excluded="exclusion" in view,
        agrees=view["agrees"],
    )


def convert_observation(observation):
    horizons = observation.described_horizons
    return Entry(
        kind=observation.kind,
        place=observation.place.code,
        variety=observation.attributes.get("variety"),
        bottom_cm=horizons[0]["bottom_cm"] if horizons else None,
        file_count=observation.files.count(),
        is_excluded=bool(observation.excluded),
        agrees=observation.sender_agrees,
    )


class SimulatedPhone:
    def __init__(self, app, name, rng):
        self.app = app
        self.name = name
        self.rng = rng
        self.entries = {}
        self.depths_by_bag = {}
        self.numbers = count(1)
        self.tabs = [app.page]
        self.photo = b64encode(photos.make_leaf_jpeg()).decode()

    def call(self, name, *parameters, tab=None):
        tab = tab or self.rng.choice(self.tabs)
        return tab.evaluate("([name, parameters]) => driver[name](...parameters)", [name, parameters])

    def read_views(self):
        """Return the views of the observations that were captured on this phone."""
        return [view for view in self.call("readState")["records"] if view["id"] in self.entries]

    def choose_id(self, is_eligible):
        eligible_ids = {view["id"] for view in self.read_views() if is_eligible(view)}
        ids = [uuid for uuid in self.entries if uuid in eligible_ids]
        return self.rng.choice(ids) if ids else None

    def choose_place(self):
        return f"{self.name}-{self.rng.randrange(3)}"

    def take_step(self):
        actions = [self.capture_leaf, self.edit, self.amend, self.add_faults] * 2
        actions += [self.capture_pit, self.delete, self.toggle_withdrawal, self.give_feedback, self.give_feedback]
        actions += [self.record_bag, self.delete_bag, self.restart, self.toggle_link, self.continue_requests]
        self.rng.choice(actions)()
        assert {view["id"]: convert_view(view) for view in self.read_views()} == self.entries

    def capture_leaf(self):
        entry = Entry("leaf", self.choose_place(), f"V{next(self.numbers)}", None, self.rng.choice([1, 3]))
        uuid = self.call(
            "capture", "leaf", [self.photo] * entry.file_count, entry.place, {}, {"variety": entry.variety}
        )
        self.entries[uuid] = entry

    def capture_pit(self):
        entry = Entry("profile", self.choose_place(), None, next(self.numbers), 0)
        fields = {"horizons": json.dumps([{"top_cm": 0, "bottom_cm": entry.bottom_cm}])}
        self.entries[self.call("capture", "profile", [], entry.place, fields, {})] = entry

    def edit(self):
        """Edit a waiting observation in the form. It may be sent while the form is open."""
        uuid = self.choose_id(lambda view: view["state"] == "waiting")
        if not uuid or not self.call("reopen", uuid):
            return
        self.rng.choice([self.continue_requests, self.toggle_link, self.restart, self.add_faults])()
        entry = replace(self.entries.pop(uuid), place=self.choose_place(), variety=f"V{next(self.numbers)}")
        self.entries[self.call("saveReopened", entry.kind, entry.place, {"variety": entry.variety})] = entry

    def amend(self):
        if not (uuid := self.choose_id(lambda view: True)):
            return
        entry = replace(self.entries[uuid], place=self.choose_place(), variety=f"V{next(self.numbers)}")
        changes = {"attributes": {"variety": entry.variety}}
        if entry.kind == "profile":
            entry = replace(entry, bottom_cm=next(self.numbers))
            changes["horizons"] = [{"top_cm": 0, "bottom_cm": entry.bottom_cm}]
        self.call("amend", uuid, entry.place, changes)
        self.entries[uuid] = entry

    def delete(self):
        if uuid := self.choose_id(lambda view: view["state"] == "waiting"):
            self.rng.choice([self.continue_requests, self.add_faults])()
            self.call("callOutbox", "deleteRecord", uuid)
            del self.entries[uuid]

    def toggle_withdrawal(self):
        if uuid := self.choose_id(lambda view: view["state"] == "sent"):
            entry = self.entries[uuid]
            self.call("callOutbox", "restoreRecord" if entry.is_excluded else "withdrawRecord", uuid)
            self.entries[uuid] = replace(entry, is_excluded=not entry.is_excluded)

    def give_feedback(self):
        if uuid := self.choose_id(lambda view: view.get("observation", {}).get("prediction")):
            agrees = not self.entries[uuid].agrees
            self.call("callOutbox", "setAgreement", uuid, {"agrees": agrees})
            self.entries[uuid] = replace(self.entries[uuid], agrees=agrees)

    def record_bag(self):
        code = f"{self.name}-bag-{self.rng.randrange(2)}"
        self.depths_by_bag[code] = next(self.numbers)
        self.call("callOutbox", "queueSample", {"code": code, "top_cm": 0, "bottom_cm": self.depths_by_bag[code]})

    def delete_bag(self):
        if self.depths_by_bag:
            code, _ = self.depths_by_bag.popitem()
            self.call("callOutbox", "deleteSample", code)

    def add_faults(self):
        self.call("addFaults", self.rng.choices(FAULTS, k=3))

    def continue_requests(self):
        for tab in self.tabs:
            self.call("continueRequests", tab=tab)

    def toggle_link(self):
        self.call("setLink", self.rng.random() < 0.4)

    def restart(self):
        self.rng.choice(self.tabs).reload()

    def drain(self):
        for tab in self.tabs:
            tab.evaluate("driver.clearFaults()")
        self.continue_requests()
        self.call("setLink", False)
        self.call("drain")


def create_phone(site, campaign, name, rng, member=None):
    """Join in a browser context of its own, as a new contributor or as `member`."""
    phone_site = copy(site)
    context = site.page.context.browser.new_context()
    context.add_init_script(path=DRIVER_PATH)
    context.add_init_script(f"if (navigator.serviceWorker) {DISABLE_SERVICE_WORKER}")
    context.on("weberror", lambda error: site.errors.append(str(error.error)))
    phone_site.page = context.new_page()
    app = FieldApp(phone_site, campaign)
    app.launch(app.create_invitation(member=member))
    if member:
        app.member = member
        app.tap("Join")
        expect(app.page.locator("h1")).to_have_text(campaign.name, timeout=30_000)
    else:
        app.submit_join_form(name)
    app.open_route("settings")  # it is not rendered again on each change
    return SimulatedPhone(app, name, rng)


def predict_leaves(campaign):
    for observation in campaign.observations.filter(kind="leaf", prediction__isnull=True, missing_files=[]):
        observation.prediction = PREDICTION
        observation.is_processed = True
        update_derived_fields(observation)


def run_simulation(site, campaign, seed, step_count):
    """Assert that the phones and the server end with what each person did. With an odd seed, they are one member."""
    rng = random.Random(seed)
    first = create_phone(site, campaign, f"Ana{seed}", rng)
    second = create_phone(site, campaign, f"Ben{seed}", rng, first.app.member if seed % 2 else None)
    second.tabs.append(second.app.page.context.new_page())
    second.tabs[1].goto(f"{site.url}/app/#settings")
    phones = [first, second]
    for _ in range(step_count):
        rng.choice(phones).take_step()
        with site.lock:
            predict_leaves(campaign)
    for phone in [*phones, first]:
        phone.drain()
    for phone in phones:
        _assert_matches_server(phone, [other for other in phones if other.app.member == phone.app.member])
        phone.app.page.context.close()


def _assert_matches_server(phone, member_phones):
    expected = {uuid: entry for other in member_phones for uuid, entry in other.entries.items()}
    state = phone.call("readState")
    with phone.app.site.lock:
        campaign = phone.app.campaign
        observations = campaign.observations.filter(sender=phone.app.member.user).exclude(excluded=DELETED_REASON)
        stored = {str(observation.uuid): convert_observation(observation) for observation in observations}
        stored_depths = dict(
            campaign.samples.filter(code__startswith=f"{phone.name}-").values_list("code", "bottom_cm")
        )

    assert state["outbox"] == []
    assert stored == expected
    assert {view["id"]: convert_view(view) for view in state["records"]} == expected
    assert stored_depths == phone.depths_by_bag
    assert {sample["code"]: sample["bottom_cm"] for sample in state["samples"]} == phone.depths_by_bag
