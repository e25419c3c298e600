"""An operation for each route and role. tests/test_routes.py asserts that its table has every URL pattern."""

import json
import re
from functools import partial
from uuid import uuid4

from django.contrib.auth.tokens import default_token_generator
from django.core.files.base import ContentFile
from django.test import Client
from django.utils.http import urlsafe_base64_encode

from backend.core.queues import Queue
from backend.curation.models import ReferencePhoto
from backend.jobs.models import Job
from backend.jobs.runner import claim_job, execute_job
from backend.learning.phone_copies import read_manifest
from backend.maps.downloads import TABLE_FORMATS
from backend.soilmaps.models import SamplingPlan, SoilMap
from labeling.label_studio.signed_urls import image_signer, webhook_signer
from tests.benchmarks.scaling.measurement import Operation
from tests.benchmarks.scaling.survey import HORIZONS, SLUG, get_position
from tests.support import areas
from tests.support.photos import make_leaf_jpeg
from tests.support.spectra import encode_csv
from tests.support.surveys import get_tile_coordinates
from tests.test_routes import ROUTES, find_by_substring

ROLES = ("curator", "owner", "viewer")  # each has other visibility rules, and so other queries
# These serve a file that the installation lacks, and read no survey data.
SKIPPED_ROUTES = (
    "GET app/certificate.crt",
    "GET api/v1/base-maps/<id>/<z>/<x>/<y>",
    "GET admin/maps/zonelayer/base-map",
)
POSITION = get_position(0)
POINT = "{longitude},{latitude}".format(**POSITION)
FILTERS = (
    "kind=profile",
    "classes=zinc",
    "place=P0",
    "sample=B10",
    "sender=surveyor",
    "datetime=2000-01-01/2001-01-01",
)
REQUIRED_QUERIES = {  # by the method and the end of the path
    "GET": {"/at": "?longitude={longitude}&latitude={latitude}".format(**areas.get_cell_position(30, 48))},
    "DELETE": {"/my-data": f"?confirm=erase-{SLUG}", "/samples": "?code=Mistake"},
}
QUERIES = {  # by the end of the path: the query strings to request besides the empty one
    "/observations": (*FILTERS, f"near={POINT}&nearest=20", "bbox=121,15,122,16"),
    "/changes": ("mine=true",),
    "<slug>/samples": ("lab_state=analysed", "lab_state=kept"),
    "/gallery": ("state=confirmed", "state=disputed", "state=excluded", "class=zinc", "kind=profile"),
}


def build_bodies(campaign):
    """Return the body of each request that needs one, by the end of its route. A dictionary is sent as JSON."""
    description = {"kind": "profile", "place": "P0", "horizons": HORIZONS}
    results = [{"sample": f"B{index}", "property": "silt", "value": "30", "unit": "%"} for index in range(20)]
    invitation_code = campaign.invitations.filter(member=None).earliest("id").code
    return {
        "/invitation": {"code": invitation_code},
        "/join": {"code": invitation_code, "name": "New", "id": uuid4()},
        "/places": {"code": "New"} | POSITION,
        "/samples": {"code": "New", "place": "P0"},
        "/instruments": {"code": "New"},
        "/feedback": {"agrees": True},
        "/amendments": {"latitude": 15, "longitude": 121},
        "/exclusion": {"reason": "Timing"},
        "/verdict": {"is_soil": True},
        "/observation-batches": {"observations": [description | {"id": uuid4()} for _ in range(10)]},
        "/observations": [("id", uuid4()), ("kind", "leaf"), ("place", "P0"), ("file", make_leaf_jpeg())],
        "/lab-batches": {"name": "New", "results": results},
        "/edit": [("action", "relabel"), ("label", "zinc")],
        "/choose": [("action", "pin")],
    }


def list_admin_forms():
    """Return the data of forms whose routes the table lists only with GET, by a name that starts with the path."""
    sheet = encode_csv([["sample", "silt %"], *([f"B{index}", 30] for index in range(20))])
    sites = b"id,longitude,latitude,soil\nNew,121,15,Gleysol\n"
    return {
        "admin/observations/observation/import lab": [("kind", "lab_sheet"), ("file", sheet)],
        "admin/observations/observation/import site": [("kind", "site"), ("file", sites)],
        "admin/observations/observation/export place": [("format", next(iter(TABLE_FORMATS))), ("place", "P0")],
    }


def run_default_jobs():
    """Run the jobs that a request has queued, except trainings and maps, which their commands measure."""
    while job := claim_job([Queue.DEFAULT]):
        execute_job(job)
        job.refresh_from_db()
        assert job.status == Job.Status.DONE, job.message


class RouteClient:
    """Sends requests as one member, with a token to the API and a session to the admin."""

    def __init__(self, survey, role):
        self.role = role
        self.token = survey.tokens[role]
        self.api = Client(headers={"Host": "localhost", "Authorization": f"Bearer {self.token}"})
        self.browser = Client(headers={"Host": "localhost"})
        self.user = survey.campaign.members.get(user__username=role).user
        self.browser.force_login(self.user)

    def send_request(self, method, url, body=None, *, runs_jobs=True):
        client = self.browser if url.startswith("/admin/") else self.api
        if isinstance(body, list):
            form = {name: ContentFile(value, "file.csv") if isinstance(value, bytes) else value for name, value in body}
            response = client.post(url, form)
        else:
            content = "" if body is None else json.dumps(body, default=str)
            response = client.generic(method, url, content, "application/json")
        response.getvalue()
        assert response.status_code < 400, (response.status_code, response.text[:300])
        if method != "GET" and runs_jobs:
            run_default_jobs()
        return response


def build_url_factory(survey):
    """Return a function of a route's path and a client, whose URL names rows that belong to the owner."""
    campaign = survey.campaign
    observations = campaign.observations.filter(sender__username="owner").order_by("id")
    profile = observations.filter(kind="profile").first()
    spectrum = observations.filter(kind="spectrum").first()
    leaf = observations.filter(kind="leaf").first()
    soil_map = SoilMap.objects.get()
    project = campaign.review_projects.get(kind="leaf")
    version = campaign.current_models.get(kind="leaf").version
    place = campaign.places.get(code="P0")
    primary_keys = {
        "place/": place.pk,
        "lab-batches/jobs": Job.objects.get(arguments__name="confirmed.csv").pk,
        "lab-batches": campaign.lab_batches.get(name="All results").pk,
        "jobs/job": soil_map.job_id,
        "/edit": leaf.pk,
        "observation/": profile.pk,
        "campaign/": campaign.pk,
        "modelversion": version.pk,
        "sampling": SamplingPlan.objects.get().pk,
        "soil": soil_map.pk,
    }
    uuids = {
        **dict.fromkeys(("readings", "verdict"), spectrum.uuid),
        "feedback": leaf.uuid,
        "reference-photos": ReferencePhoto.objects.get().uuid,
        "analysed-samples": campaign.sample_analyses.get(key="B0").uuid,
    }
    file_names = {"app/": "app.css", "sampling": "plan.gpx", "soil": "map.tif"}
    signed_values = {
        "pictures": image_signer.sign(f"{project.tasks.earliest('id').key.hex}-1"),
        "webhooks": webhook_signer.sign(project.key.hex),
    }
    constants = {
        **dict(zip("zxy", get_tile_coordinates(*POSITION.values(), 10), strict=True)),
        **dict.fromkeys(("of", "source"), "prediction"),
        "slug": SLUG,
        "upload_id": campaign.uploads.get().pk,
        "layer_id": campaign.zone_layers.get().pk,
        "number": 1,
        "sha256": read_manifest(version)["files"][0]["sha256"],
        "size": 192,
        "extension": "geojson",
        "kind": "leaf",
        "signed_code": survey.sign_in_code,
    }

    def build_url(path, client):
        is_password_reset = "password_reset" in path
        arguments = constants | {
            "code": "es" if "catalogues" in path else place.code,
            "id": find_by_substring(uuids, path, profile.uuid),
            "pk": find_by_substring(primary_keys, path),
            "name": find_by_substring(file_names, path, "overlay.jpg"),
            "signed_value": find_by_substring(signed_values, path),
            "token": default_token_generator.make_token(client.user) if is_password_reset else client.token,
            "uidb64": urlsafe_base64_encode(str(client.user.pk).encode()),
        }
        return "/" + re.sub(r"<(\w+)>", lambda match: str(arguments.get(match[1])), path)

    return build_url


def find_by_suffix(values_by_suffix, path, default):
    return next((value for suffix, value in values_by_suffix.items() if path.endswith(suffix)), default)


def iter_route_operations(survey):
    campaign = survey.campaign
    clients = {role: RouteClient(survey, role) for role in ROLES}
    build_url = build_url_factory(survey)
    bodies = build_bodies(campaign)
    for route, permitted_roles in ROUTES.items():
        if route in SKIPPED_ROUTES:
            continue
        method, _, path = route.partition(" ")
        roles = [role for role in ROLES if role in permitted_roles]
        if not path.startswith(("api/v1/campaigns", "ogc/collections/")):
            roles = roles[:1] or ROLES[:1]
        if method != "GET" and "owner" in roles:
            roles = ["owner"]
        body = None if method == "GET" else find_by_suffix(bodies, path, {})
        for role in roles:
            client = clients[role]
            url = build_url(path, client)
            if path.startswith("admin/"):
                url += f"?campaign={campaign.pk}"
            url += find_by_suffix(REQUIRED_QUERIES.get(method, {}), path, "")
            yield Operation(f"{route} ({role})", partial(client.send_request, method, url, body), method != "GET")
            if method == "GET" and role == "curator":
                for query in find_by_suffix(QUERIES, path, ()):
                    query_url = f"{url}{'&' if '?' in url else '?'}{query}"
                    yield Operation(f"{route}?{query} ({role})", partial(client.send_request, method, query_url))
    for name, fields in list_admin_forms().items():
        send = partial(
            clients["curator"].send_request, "POST", f"/{name.split()[0]}", [("campaign", campaign.pk), *fields]
        )
        yield Operation(f"POST {name}", send, writes=True)
