"""Write this directory's fixtures. Runs only on commit 290d3ee, with Python 3.11: see ../README.md."""

import io
import json
import re
import shutil
import tempfile
import threading
import zipfile
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from pathlib import Path
from unittest.mock import patch

import numpy as np
import timm
import torch
from backend.curation.importing import import_collection
from backend.learning.answering import answer_all
from backend.learning.schedule import request_training
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.gis.geos import Polygon
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from ml.spectra.stacking import Stack
from ml.spectra.treatments import Treatment
from playwright.sync_api import expect, sync_playwright
from sklearn.ensemble import RandomForestRegressor
from tests.browsers import act, run_jobs
from tests.installation import CHROMIUM
from tests.scans import as_csv, two_columns
from tests.test_field_app import GPS, PHONE, begin, tap

from backend.campaigns import services as campaigns
from backend.curation import bulk, personal_data, uploads
from backend.jobs.models import Job
from backend.jobs.services import claim, enqueue, execute
from backend.labels import services as labels
from backend.labels.models import Vote, Withdrawal
from backend.learning.models import CachedFeatures
from backend.observations.models import Observation
from backend.soilmaps import files as layer_files
from backend.soilmaps.selection import Selection
from backend.soilmaps.services import request_map, request_plan, request_revision
from labeling.models import ReviewProject
from ml.horizons import recipes
from ml.horizons.networks import Committee
from ml.leaf.synthetic import leaf_photo
from ml.soilmaps.settings import Settings
from ml.spectra import predictors, rivals, transfer
from ml.spectra.model import STORED_CLASSES
from ml.spectra.synthetic import Soil, litter
from tests import areas, photos, pits
from tests.conftest import Person

OUTPUT_DIRECTORY = Path(__file__).parent
INPUT_DIRECTORY = Path(tempfile.mkdtemp(dir=settings.HOME))
WAVELENGTHS_NM = np.arange(1750, 2151, 5.0)
LEAF_CLASSES = ("nitrogen", "phosphorus", "iron")
FIELD = {"latitude": 15.45, "longitude": 121.15, "accuracy_m": 4, "observed_at": "2026-07-31T07:00+08:00"}
DUMP_INDEXEDDB = """async () => {
  const { write } = await import("./store.js");
  const encode = async (value) => {
    if (value instanceof Blob) {
      const bytes = new Uint8Array(await value.arrayBuffer());
      return { $blob: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")), type: value.type };
    }
    if (Array.isArray(value)) return Promise.all(value.map(encode));
    if (!value || typeof value !== "object") return value;
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(await Promise.all(entries.map(async ([key, item]) => [key, await encode(item)])));
  };
  const requests = [];
  await write((stores) => {
    for (const store of Object.values(stores)) requests.push([store, store.getAllKeys(), store.getAll()]);
  });
  return encode(requests.map(([{ name, keyPath, autoIncrement }, keys, values]) => (
    { name, keyPath, autoIncrement, keys: keys.result, values: values.result }
  )));
}"""


class TinyCommittee(Committee):
    def __init__(self, class_count, member_count, weights):
        super().__init__()
        self.encoder = torch.nn.Sequential(torch.nn.AvgPool2d(4), torch.nn.Conv2d(3, 16, 1))
        self.members = torch.nn.ModuleList(TinyHead(class_count) for _ in range(member_count))

    def encode(self, pixels):
        return [super().encode(pixels)]


class TinyHead(torch.nn.Module):
    def __init__(self, class_count):
        super().__init__()
        layers = [torch.nn.Conv2d(17, 16, 1), torch.nn.ReLU(), torch.nn.Conv2d(16, 1 + class_count, 1)]
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, stages):
        depth = torch.linspace(-4, 4, stages[0].shape[2])[:, None].expand_as(stages[0][:, :1])
        return self.layers(torch.cat([stages[0], depth], dim=1))


def create_tiny_resnet(*arguments, **options):
    resnet = timm.models.resnet
    network = resnet.ResNet(resnet.BasicBlock, (1,) * 4, 0, stem_type="deep", stem_width=4, channels=(8,) * 4)
    network.pretrained_cfg = {"mean": (0.5,) * 3, "std": (0.25,) * 3, "input_size": (3, 112, 112)}
    return network


def list_every_base_learner(recipe, bands):
    def fit_forest(inputs, targets):
        return predictors.Forest.of(RandomForestRegressor(5, random_state=0).fit(inputs, targets))

    yield "PLSR(8)", Treatment("A", 13), rivals._plsr(8)
    yield "random forest", Treatment("SNV", 13), fit_forest
    yield "SVR(C=3)", Treatment("A+SG1", 13), rivals._svr(3, 1)
    yield "Cubist", Treatment("SG1+SNV", 13), rivals._cubist


def fit_every_mapper(bands, field, dry, groups, fit=transfer.Transfer.fit):
    fitted, out_of_fold = fit(bands, field, dry, groups)
    linear, kernel = (next(transfer._regressions(bands, field, dry, groups, is_linear=flag)) for flag in (True, False))
    mappers = [linear.mapper, kernel.mapper, transfer.Orthogonalisation.fit(field, dry, 2)]
    mappers.append(transfer.Network.fit(field, dry))
    return replace(fitted, mappers=mappers, shares=[0.4, 0.3, 0.2, 0.1]), out_of_fold


def fit_uniform_stack(*arguments, fit=Stack.fit, **options):
    stack, out_of_fold = fit(*arguments, **options)
    return replace(stack, weights=np.full(len(stack.weights), 1 / len(stack.weights))), out_of_fold


def train_models(campaign):
    """Networks are tiny, and every component has a weight above zero, so that each one affects the predictions."""
    replacements = {
        "backend.learning.training.SIGNIFICANCE": 1.01,
        "ml.leaf.model.NETWORK_SHARES": (0.5,),
        "ml.leaf.tuning.timm.create_model": create_tiny_resnet,
        "ml.horizons.recipes.RECIPES": {"quick": replace(recipes.RECIPES["quick"], network=TinyCommittee)},
        "ml.spectra.rivals.candidates": list_every_base_learner,
        "ml.spectra.transfer.Transfer.fit": fit_every_mapper,
        "ml.spectra.transfer_network.STEPS": 100,
        "ml.spectra.stacking.Stack.fit": fit_uniform_stack,
        "ml.spectra.model.COMMON_NM": (1750, 2150),
    }
    with ExitStack() as patches:
        for target, replacement in replacements.items():
            patches.enter_context(patch(target, replacement))
        for kind, recipe in {"leaf": "full", "profile": "quick", "spectrum": "quick"}.items():
            request_training(campaign, kind, recipe=recipe)
            print(run_jobs())
    answer_all()
    version = campaign.model_versions.get(kind="spectrum")
    card = (settings.HOME / "files" / version.path("model.json")).read_text()
    assert set(re.findall(r'"\$class": "(\w+)"', card)) == set(STORED_CLASSES)
    assert "network.onnx" in campaign.model_versions.get(kind="leaf").file_names


def create_leaf_photo(label, seed):
    return photos.encoded(leaf_photo(label, seed))


def create_scan(reflectance):
    return two_columns(reflectance, WAVELENGTHS_NM)


def import_training_data(campaign):
    for label in LEAF_CLASSES:
        (INPUT_DIRECTORY / "leaves" / label).mkdir(parents=True)
        for seed in range(5):
            (INPUT_DIRECTORY / f"leaves/{label}/synthetic-{seed}.jpg").write_bytes(create_leaf_photo(label, seed))
    import_collection(campaign, "leaf", INPUT_DIRECTORY / "leaves")
    import_collection(campaign, "profile", pits.write_masked(INPUT_DIRECTORY / "pits", map(pits.pit, range(7))))
    rows = [["sample_id", "state", "clay_pct", "soc_pct", *WAVELENGTHS_NM]]
    for soil in map(Soil.drawn, range(14)):
        values = [soil.properties["clay"], soil.properties["soc"]]
        rows.append([f"synthetic-{soil.seed}", "dried", *values, *soil.dried(WAVELENGTHS_NM).round(5)])
        if soil.seed < 12:
            rows.append([f"synthetic-{soil.seed}", "field", *values, *soil.moist(WAVELENGTHS_NM).round(5)])
    (INPUT_DIRECTORY / "library.csv").write_bytes(as_csv(rows))
    import_collection(campaign, "spectrum", INPUT_DIRECTORY / "library.csv")
    rows = [[f"litter-{seed}", *litter(seed, WAVELENGTHS_NM).round(5)] for seed in range(12)]
    (INPUT_DIRECTORY / "litter.csv").write_bytes(as_csv([["sample_id", *WAVELENGTHS_NM], *rows]))
    import_collection(campaign, "spectrum", INPUT_DIRECTORY / "litter.csv", options={"label": "not_soil"})
    answer_all()


def post_json(person, path, **body):
    response = person.post(f"{person.root}/{path}", body, format="json")
    assert response.status_code < 300, response.data
    return response.data


def submit_probes(surveyor):
    """Observations whose files the tests submit again, to compare the predictions."""
    soil = Soil.drawn(50)
    probes = {
        "leaf": (create_leaf_photo("iron", 50), {"kind": "leaf"}),
        "profile": (pits.pit(50)[0], {"kind": "profile"}),
        "dried scan": (create_scan(soil.dried(WAVELENGTHS_NM)), {"kind": "spectrum", "soil_state": "dried"}),
        "field scan": (create_scan(soil.moist(WAVELENGTHS_NM)), {"kind": "spectrum", "soil_state": "field"}),
        "scan of unknown state": (create_scan(Soil.drawn(3).moist(WAVELENGTHS_NM) * 1.01), {"kind": "spectrum"}),
        "litter scan": (create_scan(litter(50, WAVELENGTHS_NM)), {"kind": "spectrum"}),
        "overridden scan": (create_scan(Soil.drawn(60).dried(WAVELENGTHS_NM) * 0.5), {"kind": "spectrum"}),
    }
    return {
        name: {"id": str(surveyor.send(content, **fields).uuid), "fields": fields}
        for name, (content, fields) in probes.items()
    }


def add_lab_batches(surveyor, curator):
    post_json(curator, "instruments", code="NIR-1", axis_unit="nm", from_nm=1750, to_nm=2150)
    for index, code in enumerate(["BAG-1", "BAG-2"]):
        content = create_scan(Soil.drawn(70 + index).dried(WAVELENGTHS_NM))
        depths = {"top_cm": 20 * index, "bottom_cm": 20 * index + 20}
        surveyor.send(content, kind="spectrum", sample=code, place="Plot 1", instrument="NIR-1", **depths, **FIELD)
    sheets = [
        ("March.csv", "sample,SOC (g/kg)\nBAG-1,99"),
        ("March.csv", "sample,SOC (g/kg),CaCO3 %,method\nBAG-1,12,<0.1,ISO\nBAG-2,20,3,ISO\nUNSCANNED,30,,ISO"),
        ("April.csv", "sample,clay %\nBAG-2,31"),
    ]
    for name, text in sheets:
        response = curator.post(f"{curator.root}/lab-batches", {"file": ContentFile(text.encode(), name)})
    curator.delete(f"{curator.root}/lab-batches/{response.data['batch']['id']}")
    answer_all()


def add_votes_and_corrections(campaign, surveyor, curator):
    project = ReviewProject.objects.create(campaign=campaign, kind="leaf", remote_id=1)
    experts = [campaigns.add_member(campaign, name, "expert", f"{name}@example.invalid") for name in ("eva", "eli")]
    leaves = [surveyor.send(create_leaf_photo("iron", 60 + index), place="Plot 1", **FIELD) for index in range(6)]
    for index, choices in enumerate([("iron", "iron"), ("iron", "nitrogen"), ("not_a_leaf",), ("nitrogen",), ()]):
        state = "voted" if choices else "open"
        counts = {"votes": len(choices), "annotations": len(choices)}
        task = project.tasks.create(
            observation=leaves[index], remote_id=1 + index, state=state, prediction=leaves[index].prediction, **counts
        )
        for expert, label in zip(experts, choices):  # noqa: B905
            vote = Vote(observation=leaves[index], source="expert", voter=expert.user, note="Synthetic note")
            vote.reference = f"{task.reference_prefix}{10 * index + expert.pk}"
            vote.value = {"label": label, "second": None}
            labels.cast(vote)
    labels.relabel(leaves[3], curator.user, "leaf", "iron")
    day = date(2020, 1, 1)
    Withdrawal.objects.create(campaign=campaign, voter=experts[1].user, first_day=day, last_day=day)
    post_json(surveyor, f"observations/{leaves[4].uuid}/feedback", agrees=False, label="zinc")
    post_json(surveyor, f"observations/{leaves[4].uuid}/amendments", latitude=15.46, longitude=121.16, reason="Typo")
    curator.put(curator.url(leaves[5], "/exclusion"), {"reason": "Not rice"}, format="json")
    zones = campaign.zone_layers.create(name="Villages", is_shared=True)
    zones.zones.create(name="East", shape=Polygon.from_bbox((121, 15, 122, 16)))
    leaver = Person(campaign, "leaver", "contributor")
    leaver.send(create_leaf_photo("iron", 70))
    with patch("backend.curation.personal_data.request_training"):
        personal_data.request_erasure(leaver.member, None)
        run_jobs()


def add_soil_maps(campaign, curator):
    """Returns the edited map and the elevation layer."""
    area = areas.write_area(INPUT_DIRECTORY, 160)

    def add_layer(role, name, **details):
        with (area / name).open("rb") as file:
            return layer_files.add_layer(campaign, role, file, name, **details)

    dem = add_layer("dem", "dem.tif")
    geology = add_layer("categorical", "geology.tif", legend=io.BytesIO((area / "geology.csv").read_bytes()))
    layers = [dem, geology, add_layer("points", "points.csv", crs=areas.CRS)]
    original = request_map(campaign, curator.user, "Soils", layers, Settings("soil", "cart"))
    for method in ("optimal-tree", "entropy-tree", "mlp"):
        request_map(campaign, curator.user, method, layers, Settings("soil", method))
    request_map(campaign, curator.user, "Clay", layers, Settings("clay", "forest"))
    (area / "sites.csv").write_text("\n".join((area / "points.csv").read_text().splitlines()[:41]))
    import_collection(campaign, "site", area / "sites.csv", options={"crs": areas.CRS})
    request_map(campaign, curator.user, "Sites", [dem], Settings("soil", "bayes-net"), Selection())
    request_plan(campaign, curator.user, "Spring", [dem], 5)
    run_jobs()
    original.refresh_from_db()
    added_rules = [
        "Leptosol if outcrops in (chalk)",
        "Gleysol if wetness >= 10 and flow_accumulation >= 1 ha",
        "Luvisol if drainage_distance >= 900 m and flow_direction in (E, SE) and plan_curvature < 0",
    ]
    outcrops = add_layer("categorical", "outcrops.geojson")
    edited = request_revision(original, curator.user, "\n".join([*added_rules, original.rules]), [outcrops])
    print(run_jobs())
    edited.refresh_from_db()
    act(curator, "as_layer", edited)
    return edited, dem


def add_failed_jobs(campaign):
    with zipfile.ZipFile(upload := io.BytesIO(), "w") as archive:
        archive.writestr("zinc/synthetic.jpg", create_leaf_photo("zinc", 0))
        archive.writestr("iron/synthetic.jpg", create_leaf_photo("iron", 80))
    file = ContentFile(upload.getvalue(), "leaves.zip")
    uploads.request_import(campaign, "leaf", file, add_classes=False, options={})
    with patch("backend.curation.uploads.import_collection", side_effect=MemoryError("synthetic")):
        execute(claim())
    enqueue("ops.backups.schedule.back_up", "backup")  # always fails in this release
    execute(claim())
    assert Job.objects.filter(status="failed").count() == 2


def queue_every_job(campaign, curator, soil_map, dem):
    """One queued job for each function. The failed upload has the ninth."""
    empty = campaigns.create_campaign("empty")
    request_training(empty, "leaf")
    request_revision(soil_map, curator.user, soil_map.rules)
    request_plan(campaign, curator.user, "Autumn", [dem], 2)
    enqueue("ops.backups.schedule.back_up", "backup")
    enqueue("backend.labels.records.reweigh", f"reweigh {campaign.slug}", campaign_id=campaign.pk)
    enqueue("backend.curation.duplicates.find", "duplicates empty", campaign_id=empty.pk)
    personal_data.request_erasure(campaigns.add_member(empty, "second-leaver", "contributor"), None)
    with patch.object(bulk, "ON_THE_SPOT", 0):
        site = campaign.observations.filter(kind="site").earliest("id")
        bulk.apply("Excluded", Observation.objects.filter(pk=site.pk), curator.user, {"reason": "Queued exclusion"})
    assert Job.objects.values("function").distinct().count() == 9


def record_indexeddb(campaign):
    """One observation is sent. A place, an observation of each kind, feedback and a draft are then made offline."""
    code = campaign.invitations.create(title="Surveyors").code
    server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
    server.set_app(get_wsgi_application())
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(**PHONE, **GPS)
        page.goto(f"http://127.0.0.1:{server.server_port}/app/#join/{code}")
        page.get_by_label("Your name").fill("Synthetic Surveyor")
        tap(page, "Join")
        begin(page, "Leaf", create_leaf_photo("iron", 90))
        with page.expect_response("**/observations"):
            tap(page, "Save")
        worker = threading.Thread(target=answer_all)  # Django refuses queries in Playwright's thread
        worker.start()
        worker.join()
        expect(page.get_by_role("heading", name="Is this right?")).to_be_visible()
        page.evaluate("navigator.serviceWorker.ready")
        page.context.set_offline(True)
        server.shutdown()
        server.set_app(lambda environ, start_response: start_response("503 Offline", []) and [])
        server.server_close()
        page.get_by_label("what do you think it is").select_option("Zinc")
        tap(page, "No")
        begin(page, "Next one", create_leaf_photo("nitrogen", 91), create_leaf_photo("nitrogen", 92))
        tap(page, "New place")
        page.get_by_label("Place code").fill("Offline plot")
        page.get_by_label("The farmer agrees").check()
        page.get_by_label("Farmer's name").fill("Offline Farmer")
        tap(page, "Save")
        page.get_by_label("Variety").fill("IR64")
        tap(page, "Save")
        tap(page, "Back")
        begin(page, "Soil pit", pits.pit(91)[0])
        page.get_by_label("Depth in view").fill("100")
        tap(page, "Save")
        tap(page, "Back")
        begin(page, "Soil scan", create_scan(Soil.drawn(91).dried(WAVELENGTHS_NM)))
        page.get_by_label("Bag code").fill("BAG-7")
        page.get_by_label("The soil was").select_option("Dried")
        tap(page, "Save")
        tap(page, "Back")
        expect(page.get_by_text("To send: 5")).to_be_visible()
        begin(page, "Leaf", create_leaf_photo("zinc", 93))
        return page.evaluate(DUMP_INDEXEDDB)


def record_responses(curator):
    paths = ["observations?page_size=500", "places", "samples", "instruments", "lab-batches", "zone-layers"]
    paths += ["soil-maps", "sampling-plans"]
    paths += [f"lab-batches/{batch.pk}" for batch in curator.member.campaign.lab_batches.filter(is_library=False)]
    for cell in [(30, 48), (11, 11), (80, 10)]:
        paths.append("soil-maps/at?latitude={latitude:.6f}&longitude={longitude:.6f}".format(**areas.degrees_of(*cell)))
    return {path: curator.get(f"{curator.root}/{path}").json() for path in paths}


def record_dataset_import():
    campaign = campaigns.create_campaign("copy", {"profile": ["master"]})
    curator = Person(campaign, "copy-curator", "curator")
    for kind in ("leaf", "profile", "spectrum"):
        call_command("import_data", "copy", kind, str(OUTPUT_DIRECTORY / "dataset.zip"))
    answer_all()
    return curator.get(f"{curator.root}/observations?page_size=500").json()["results"]


def write_json(name, value):
    (OUTPUT_DIRECTORY / name).write_text(json.dumps(value, separators=(",", ":")) + "\n")


def write_fixtures():
    call_command("migrate", verbosity=0)
    User.objects.create_superuser("admin@spadework.invalid", "admin@spadework.invalid")
    campaign = campaigns.create_campaign("synthetic", {"profile": ["master"]}, time_zone="Asia/Manila")
    curator = Person(campaign, "curator", "curator")
    surveyor = Person(campaign, "surveyor", "contributor")
    consent = {"farmer": "Synthetic Farmer", "consented_at": "2026-07-31T06:00Z"}
    post_json(surveyor, "places", code="Plot 1", latitude=15.45, longitude=121.15, **consent)
    import_training_data(campaign)
    overridden = surveyor.send(create_scan(Soil.drawn(60).dried(WAVELENGTHS_NM) * 0.501), kind="spectrum")
    curator.put(curator.url(overridden, "/verdict"), {"is_soil": False}, format="json")
    answer_all()
    train_models(campaign)
    probes = submit_probes(surveyor)
    add_lab_batches(surveyor, curator)
    add_votes_and_corrections(campaign, surveyor, curator)
    soil_map, dem = add_soil_maps(campaign, curator)
    call_command("export_data", "synthetic", format_name="dataset", out=INPUT_DIRECTORY / "dataset")
    shutil.make_archive(OUTPUT_DIRECTORY / "dataset", "zip", INPUT_DIRECTORY / "dataset")
    write_json("indexeddb.json", record_indexeddb(campaign))
    add_failed_jobs(campaign)
    queue_every_job(campaign, curator, soil_map, dem)

    cached_ids = [probe["id"] for probe in probes.values()]
    CachedFeatures.objects.exclude(observation__uuid__in=cached_ids).delete()
    call_command("backup", INPUT_DIRECTORY / "backup.zip")
    with (
        zipfile.ZipFile(INPUT_DIRECTORY / "backup.zip") as original,
        zipfile.ZipFile(OUTPUT_DIRECTORY / "backup.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=9) as compressed,
    ):
        for name in original.namelist():
            compressed.writestr(name, original.read(name))
    expected = {"token": curator.token, "probes": probes, "responses": record_responses(curator)}
    write_json("expected.json", expected | {"dataset": record_dataset_import()})


write_fixtures()
