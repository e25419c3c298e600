"""A small synthetic survey with every kind of record, made through the API and the services."""

from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from django.contrib.gis.geos import Polygon
from django.core.files.base import ContentFile

from backend.campaigns import services, sign_in_links
from backend.campaigns.audit import record_audit_entry
from backend.campaigns.models import Campaign
from backend.campaigns.questions.services import import_xlsform
from backend.curation.imports.importer import import_observations
from backend.curation.imports.uploads import confirm_upload, create_upload, request_preview
from backend.curation.model_packages.requests import request_model_export
from backend.curation.models import ReferencePhoto
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.labels.models import Vote
from backend.labels.votes import cast_vote
from backend.learning.inference import predict_pending
from backend.learning.phone_copies import write_missing_copies
from backend.learning.scheduling import request_training
from backend.soilmaps.files import add_layer
from backend.soilmaps.services import request_map, request_plan
from backend.spectra.lab import record_batch
from ml.leaf.synthetic import write_class_directories
from ml.soilmaps.settings import Settings
from ml.spectra.synthetic import SyntheticSoil, write_library
from tests.benchmarks.scaling.replication import list_row_ids
from tests.benchmarks.test_site_import import CRS, write_sites
from tests.conftest import TRAINING_CLASSES
from tests.support import areas, profiles
from tests.support.admin import run_jobs
from tests.support.api import MemberClient
from tests.support.photos import make_leaf_jpeg
from tests.support.spectra import encode_csv, make_scan_csv
from tests.support.xlsforms import make_xlsform

SLUG = "rice"
PLACE_COUNT = 20
SAMPLE_COUNT = 20  # half of them are scanned, and all but two analysed
LEAF_COUNT = 72
SITE_COUNT = 15
PROFILE_COUNT = 3
UNIT_SIZE = LEAF_COUNT + SITE_COUNT + PROFILE_COUNT + SAMPLE_COUNT // 2
REVIEWED_LEAF_COUNT = 6
OWNER_INTERVAL = 10  # one contributor sends every tenth observation of the whole campaign
ZONE_GRID_SIZE = 8
HORIZONS = [
    {"top_cm": 0, "bottom_cm": 20, "designation": "Ap", "colour": "10YR 3/2"},
    {"top_cm": 20, "bottom_cm": 80, "designation": "Bt", "colour": "7.5YR 4/6"},
]


@dataclass
class Survey:
    tokens: dict[str, str]  # by the member's user name
    unit_ids: dict[type, set]  # by model: the rows of UNIT_SIZE observations, with all that grows beside them
    sign_in_code: str
    directory: Path  # of the input files

    @property
    def campaign(self):
        return Campaign.objects.get(slug=SLUG)


def create_survey(directory):
    campaign = services.create_campaign(SLUG, {"profile": ["master"]}, shares_label_studio=True)
    roles = {"owner": "contributor", "viewer": "viewer", "curator": "curator", "expert": "expert"}
    clients = {name: MemberClient(campaign, name, role) for name, role in roles.items()}
    import_xlsform(campaign, "leaf", make_xlsform())
    train_first_models(campaign, directory)
    create_maps(campaign, directory)
    create_uploads(campaign)
    campaign.instruments.create(code="NIR")
    campaign.lab_batches.create(name="All results")
    campaign.review_projects.create(kind="leaf")
    _, sign_in_url = sign_in_links.create_link(clients["expert"].member, clients["curator"].user)

    earlier_ids = list_row_ids()
    create_unit(campaign, clients, directory)
    train_model(campaign, "leaf")
    write_missing_copies()
    request_model_export(campaign.current_models.get(kind="leaf").version, "")
    run_jobs()
    unit_ids = {model: ids - earlier_ids[model] for model, ids in list_row_ids().items()}
    tokens = {name: client.token for name, client in clients.items()}
    return Survey(tokens, unit_ids, sign_in_url.rpartition("/")[2], directory)


def add_unique_records(campaign):
    """Add the records whose number does not grow, and that refer to the unit's rows."""
    leaf = campaign.observations.filter(kind="leaf", is_confirmed=True, place__code="P1").earliest("id")
    term = campaign.terms.get(kind="leaf", code=leaf.current_class)
    ReferencePhoto.objects.get_or_create(observation=leaf, term=term)
    campaign.samples.get_or_create(code="Mistake", recorded_by=campaign.members.get(user__username="owner").user)


def train_model(campaign, kind):
    predict_pending()
    request_training(campaign, kind)
    run_jobs()
    predict_pending()


def train_first_models(campaign, directory):
    write_class_directories(directory / "leaves", 10, TRAINING_CLASSES)
    write_library(directory / "library.csv", 40)
    for kind, name in {"leaf": "leaves", "spectrum": "library.csv"}.items():
        import_observations(campaign, kind, directory / name)
        train_model(campaign, kind)


def create_maps(campaign, directory):
    areas.write_area(directory)
    with (directory / "dem.tif").open("rb") as dem, (directory / "points.csv").open("rb") as points:
        layers = [
            add_layer(campaign, "dem", dem, "dem.tif"),
            add_layer(campaign, "points", points, "points.csv", crs=areas.CRS),
        ]
    request_map(campaign, None, "Soils", layers, Settings(target="soil", method="cart"))
    request_plan(campaign, None, "Spring", layers[:1], 8)
    run_jobs()
    districts = campaign.zone_layers.create(name="Districts", is_shared=True)
    side = 3 / ZONE_GRID_SIZE
    for index in range(ZONE_GRID_SIZE**2):
        row, column = divmod(index, ZONE_GRID_SIZE)
        west = 119.6 + side * column
        south = 14 + side * row
        shape = Polygon.from_bbox((west, south, west + side, south + side))
        districts.zones.create(name=f"District {index}", shape=shape)


def create_uploads(campaign):
    """Leave one upload that awaits its confirmation, and the finished job of another."""
    sheet = b"sample,clay %\nUnrecorded,20\n"
    request_preview(create_upload(campaign, "lab_sheet", ContentFile(sheet, "waiting.csv")))
    confirm_upload(create_upload(campaign, "lab_sheet", ContentFile(sheet, "confirmed.csv")), None)
    run_jobs()


def create_unit(campaign, clients, directory):
    surveyor = MemberClient(campaign, "surveyor", "contributor")

    def get_sender(index):
        return surveyor if index % OWNER_INTERVAL else clients["owner"]

    for index in range(PLACE_COUNT):
        place = {"id": uuid4(), "code": f"P{index}", "farmer": f"Farmer {index}", "consented_at": "2026-07-01T00:00Z"}
        post_json(get_sender(index), "places", place | get_position(index))
    leaves = [send_leaf(get_sender(index), index) for index in range(LEAF_COUNT)]
    for index in range(SAMPLE_COUNT):
        send_sample(get_sender(index), index)
    send_profiles(get_sender)
    record_lab_results(campaign)
    import_observations(campaign, "site", write_sites(directory / "sites.csv", SITE_COUNT), options={"crs": CRS})

    review_leaves(campaign, leaves[1 : 1 + REVIEWED_LEAF_COUNT], clients["expert"].user)
    post_json(surveyor, f"observations/{leaves[11].uuid}/feedback", {"agrees": False, "label": "zinc"})
    post_json(surveyor, f"observations/{leaves[12].uuid}/amendments", get_position(0))
    surveyor.put(surveyor.get_url(leaves[13], "/exclusion"), {"reason": "Wrong field"}, format="json")
    campaign.invitations.create(title="Team")
    for leaf in leaves[:5]:
        record_audit_entry(campaign.pk, clients["curator"].user, leaf, "Checked.")


def post_json(client, path, body):
    response = client.post(f"{client.root}/{path}", body, format="json")
    assert response.status_code in (200, 201), response.content


def get_position(index):
    return areas.get_cell_position(4 * (index % PLACE_COUNT), 37 * (index % PLACE_COUNT) % areas.GRID_SIZE)


def send_leaf(sender, index):
    return sender.send(
        make_leaf_jpeg(TRAINING_CLASSES[index % 3], 1000 + index),
        place=f"P{index % PLACE_COUNT}",
        observed_at="2026-07-31T06:00+08:00",
        attributes={"fertilised": "yes", "products": ["urea"], "bags": 1 + index % 9},
        **get_position(index),
    )


def send_sample(sender, index):
    post_json(sender, "samples", {"code": f"B{index}", "place": f"P{index}", "top_cm": 0, "bottom_cm": 20})
    if index >= SAMPLE_COUNT // 2:
        scan = make_scan_csv(SyntheticSoil.from_seed(100 + index).scan_dried())
        sender.send(scan, names=["scan.csv"], kind="spectrum", sample=f"B{index}", soil_state="dried")


def send_profiles(get_sender):
    """The first has a photo, and the others only a description."""
    get_sender(0).send(profiles.make_profile_photo()[0], kind="profile", place="P0", depth_cm=80, **get_position(0))
    for index in range(1, PROFILE_COUNT):
        description = {"id": uuid4(), "kind": "profile", "place": f"P{index}", "horizons": HORIZONS}
        post_json(get_sender(index), "observations", description | get_position(index))
    predict_pending()


def record_lab_results(campaign):
    """One sample's results are in a batch of the unit, and the others' in a batch that all units share."""
    rows = [["sample", "clay %", "SOC %", "pH H2O", "Olsen P mg/kg"]]
    rows += [[f"B{index}", 20 + index, 1 + index / 10, 5 + index / 10, 8 + index] for index in range(SAMPLE_COUNT - 2)]
    batch, _ = record_batch(
        campaign, None, "March", read_sheet(encode_csv(rows), campaign.get_properties()).measurements
    )
    batch.results.exclude(code="B1").update(batch=campaign.lab_batches.get(name="All results"))


def review_leaves(campaign, leaves, expert):
    """Store the tasks and votes that a synchronisation with Label Studio leaves."""
    project = campaign.review_projects.get(kind="leaf")
    for index, leaf in enumerate(leaves, 1):
        task = project.tasks.create(
            observation=leaf,
            remote_id=index,
            state="voted",
            reason="random" if index % 2 else "chosen",
            prediction=leaf.prediction,
            vote_count=1,
            annotation_count=1,
        )
        value = {"label": TRAINING_CLASSES[index % 3], "second": None}
        reference = f"{task.reference_prefix}{index}"
        cast_vote(Vote(observation=leaf, source="expert", voter=expert, reference=reference, value=value))
