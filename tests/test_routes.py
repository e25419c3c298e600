"""Every route against every role. A route that is missing from the table fails the test."""

import re
from uuid import uuid4

from django.contrib import admin
from django.db import transaction
from django.test import Client
from django.urls import get_resolver

from backend.curation.imports.uploads import confirm_upload
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.spectra import lab
from tests.support import profiles
from tests.support.admin import log_in_to_admin
from tests.support.api import MemberClient
from tests.support.spectra import make_scan_csv

# The roles with access. The owner is the contributor who sent the observation; the outsider curates another campaign.
CURATOR = {"curator"}
OWNER = {"owner"}
REVIEWERS = CURATOR | {"expert"}
READERS = REVIEWERS | OWNER | {"viewer"}
SENDERS = REVIEWERS | OWNER | {"teammate"}
MEMBERS = READERS | SENDERS
SIGNED_IN = MEMBERS | {"outsider"}
ANYONE = SIGNED_IN | {"visitor"}
STAFF = CURATOR | {"outsider"}  # the admin shows each only the campaigns that they curate

API = "api/v1/campaigns/<slug>"
OBSERVATION = f"{API}/observations/<id>"
ROUTES = {
    **{
        f"GET {path}": ANYONE
        for path in ("", "healthz", "readyz", "metrics", "api/schema", "api/docs", "map/", "admin/login/")
    },
    **{f"GET app/{path}": ANYONE for path in ("", "worker.js", "manifest.json", "icon-<size>.png", "<name>")},
    "GET app/model-worker.js": ANYONE,
    "GET app/catalogues/<code>.json": ANYONE,
    "GET app/certificate.crt": set(),  # there is none without --lan
    "GET api/v1/base-maps/<id>/<z>/<x>/<y>": set(),  # there is none without a file: see test_base_maps.py
    "GET admin/maps/zonelayer/base-map": set(),  # only for superusers
    f"GET {API}/soil-maps/versions": MEMBERS,
    f"GET {API}/reference-photos": MEMBERS,
    f"GET {API}/reference-photos/<id>.jpg": set(),  # none is chosen: see test_reference_photos.py
    "POST api/v1/invitation": ANYONE,
    "POST api/v1/join": ANYONE,
    **{f"GET ogc/{path}": SIGNED_IN for path in ("", "api", "conformance", "collections")},
    **{f"GET ogc/collections/<slug>{path}": MEMBERS for path in ("", "/schema", "/feature-schema", "/items")},
    "GET ogc/collections/<slug>/items/<id>": READERS,
    **{
        f"GET {API}{path}": MEMBERS for path in ("", "/observations", "/changes", "/places", "/samples", "/instruments")
    },
    **{
        f"GET {API}/{path}": MEMBERS
        for path in ("summary", "zone-layers", "export.<extension>", "tiles/<z>/<x>/<y>.mvt")
    },
    **{
        f"GET {API}/{path}": MEMBERS
        for path in ("soil-maps", "soil-maps/at", "soil-maps/<pk>/tiles/<z>/<x>/<y>.png", "sampling-plans")
    },
    f"GET {API}/zone-layers/<layer_id>/estimates.<extension>": CURATOR,  # the layer is not shared
    **{f"GET {API}/places/<code>{path}": OWNER | CURATOR for path in ("", "/report")},
    "GET admin/observations/place/<pk>/record": CURATOR,
    f"GET {API}/sampling-plans/<pk>.<extension>": SENDERS,
    **{
        f"GET admin/soilmaps/{path}": CURATOR
        for path in ("soilmap/<pk>/rules", "soilmap/<pk>/files/<name>", "samplingplan/<pk>/files/<name>")
    },
    **{f"{method} {API}/my-data": MEMBERS for method in ("GET", "DELETE")},
    **{f"POST {API}/{path}": SENDERS for path in ("observations", "observation-batches", "places", "samples")},
    f"DELETE {API}/samples": SENDERS,
    **{f"GET {API}/{path}": MEMBERS for path in ("place-changes", "place-keys")},
    f"GET {API}/collect.png": SENDERS,
    f"GET {API}/phone-models/<kind>": SENDERS,
    f"GET {API}/phone-models/<kind>/files/<sha256>": set(),  # no file has the hash: see test_phone_model_api.py
    f"POST {API}/instruments": CURATOR,
    **{f"GET {API}/{name}.csv": MEMBERS for name in ("samples", "spectra", "spectra-mir")},
    f"GET {API}/analysed-samples/<id>": READERS,
    **{f"GET admin/observations/observation/{path}": STAFF for path in ("export", "publish")},
    f"GET {API}/samples/worth-sending": REVIEWERS,
    **{f"{method} {API}/lab-batches": REVIEWERS for method in ("GET", "POST")},
    **{f"{method} {API}/lab-batches/<pk>": REVIEWERS for method in ("GET", "DELETE")},
    f"POST {API}/lab-batches/<pk>/reinstate": REVIEWERS,
    f"GET {API}/lab-batches/jobs/<pk>": REVIEWERS,
    **{f"GET {OBSERVATION}{path}": READERS for path in ("", "/files/<number>/picture", "/drawings/<of>/<name>")},
    **{f"GET {OBSERVATION}/files/<number>/{path}": READERS for path in ("readings", "thumbnail")},
    f"GET {OBSERVATION}/files/<number>": OWNER | CURATOR,
    f"POST {OBSERVATION}/feedback": OWNER,
    f"POST {OBSERVATION}/amendments": OWNER | CURATOR,
    **{f"{method} {OBSERVATION}/exclusion": OWNER | CURATOR for method in ("PUT", "DELETE")},
    f"PUT {OBSERVATION}/verdict": CURATOR,
    **{
        f"GET openrosa/<token>/{path}": SENDERS | {"outsider"}
        for path in ("formList", "forms/<kind>.xml", "submission")
    },
    "GET review/pictures/<signed_value>.jpg": set(),  # these need a signature, whatever the role
    "POST review/webhooks/<signed_value>": set(),
    **{f"GET admin/{path}": STAFF for path in ("", "jsi18n/", "password_change/", "password_change/done/")},
    **{f"GET admin/observations/{path}": STAFF for path in ("observation/import", "sample/labels")},
    **{
        f"GET admin/observations/observation/<pk>/{path}": CURATOR
        for path in ("thumbnail", "pictures/<number>", "drawings/<source>/<name>")
    },
    **{f"GET admin/{path}": STAFF for path in ("observations/observation/gallery", "campaigns/member/activity")},
    "POST admin/observations/observation/<pk>/edit": CURATOR,
    "GET admin/soilmaps/soilmap/<pk>/preview": CURATOR,
    "GET review/welcome/<signed_code>": set(),
    **{f"GET admin/password_reset/{path}": ANYONE for path in ("", "requested", "confirm/<uidb64>/<token>")},
    "GET admin/campaigns/question/upload": STAFF,
    "GET admin/curation/import/uploads/<upload_id>": CURATOR,
    "GET admin/observations/observation/describe": STAFF,
    "GET admin/observations/observation/<pk>/description": CURATOR,
    "GET admin/campaigns/campaign/<pk>/home": CURATOR,
    "GET admin/jobs/job/<pk>/status": CURATOR,
    "POST admin/learning/modelversion/<pk>/choose": CURATOR,
    "GET admin/learning/modelversion/import": STAFF,
    **{f"GET admin/learning/modelversion/<pk>/{path}": CURATOR for path in ("export", "package")},
}
# The admin's pages for each registered model are tested below, and their row filters in test_admin.py.
MODEL_ADMIN_PATH = re.compile(r"admin/\w+/\w+/(|add/|<object_id>/(|change/|delete/|history/))")
BUILT_IN_ADMIN_PATHS = {
    "admin/logout/",
    "admin/autocomplete/",
    "admin/r/<content_type_id>/<object_id>/",
    "admin/auth/user/<id>/password/",
}


def iter_routes(patterns, prefix=""):
    """Yield the path of each route that the table must list, with the methods of its view set, if it has one."""
    for pattern in patterns:
        path = prefix + re.sub(r"<\w+:", "<", str(pattern.pattern))
        if hasattr(pattern, "url_patterns"):
            yield from iter_routes(pattern.url_patterns, path)
        elif not MODEL_ADMIN_PATH.fullmatch(path) and path not in BUILT_IN_ADMIN_PATHS and "(?P" not in path:
            yield path, {method.upper() for method in getattr(pattern.callback, "actions", {})} - {"HEAD"}


def test_every_route_is_in_the_table():
    for path, methods in iter_routes(get_resolver().url_patterns):
        listed_methods = {route.partition(" ")[0] for route in ROUTES if route.partition(" ")[2] == path}

        assert listed_methods, path
        assert listed_methods >= methods, path


def find_by_substring(values_by_substring, path, default=None):
    """Return the first value whose key occurs in `path`."""
    return next((value for substring, value in values_by_substring.items() if substring in path), default)


def test_every_route_admits_exactly_its_roles(
    campaign, soil_map, plan, model, owner, teammate, viewer, curator, outsider
):
    api_clients = {"owner": owner, "teammate": teammate, "viewer": viewer, "curator": curator, "outsider": outsider}
    api_clients["expert"] = MemberClient(campaign, "expert", "expert")
    admin_clients = {role: log_in_to_admin(client) for role, client in api_clients.items()}
    profile = owner.send(profiles.make_profile_photo()[0], kind="profile")
    spectrum = owner.send(make_scan_csv(), kind="spectrum")
    owner.post(f"{owner.root}/samples", {"code": "A"}, format="json")
    batch, _ = lab.record_batch(campaign, None, "March", read_sheet(b"sample,clay %\nA,1", {}).measurements)
    zone_layer = campaign.zone_layers.create(name="Fields")
    upload = campaign.uploads.create(kind="site")
    place = campaign.places.create(code="P1", created_by=owner.user)
    primary_keys = {
        "place/": place.pk,
        "lab-batches/jobs": confirm_upload(campaign.uploads.create(kind="lab_sheet"), None).pk,
        "lab-batches": batch.pk,
        "jobs/job": soil_map.job_id,
        "observation/": profile.pk,
        "campaign/": campaign.pk,
        "modelversion": model.pk,
        "sampling": plan.pk,
        "soil": soil_map.pk,
    }
    uuids = {"readings": spectrum.uuid, "analysed-samples": campaign.sample_analyses.get(key="A").uuid}
    file_names = {"app/": "app.css", "sampling": "plan.gpx", "soil": "map.tif"}

    def build_url(path, role):
        arguments = {
            "slug": "rice",
            "id": find_by_substring(uuids, path, profile.uuid),
            "pk": find_by_substring(primary_keys, path),
            "name": find_by_substring(file_names, path, "mask.png"),
            "token": api_clients[role].token if role in api_clients else "none",
            "upload_id": upload.pk,
            "layer_id": zone_layer.pk,
            "code": "es" if path.startswith("app/") else place.code,
            "number": 1,
            "of": "prediction",
            "source": "prediction",
            "size": 192,
            "extension": "geojson",
            "kind": "leaf",
            "sha256": "0" * 64,
            "signed_value": uuid4(),
            "signed_code": uuid4(),
            "uidb64": "MA",
            "z": 0,
            "x": 0,
            "y": 0,
        }
        return "/" + re.sub(r"<(\w+)>", lambda match: str(arguments[match[1]]), path)

    def has_access(route, role):
        method, _, path = route.partition(" ")
        clients = admin_clients if path.startswith("admin/") else api_clients
        client = clients.get(role) or Client(headers={"Host": "localhost"})
        with transaction.atomic():
            response = client.generic(method, build_url(path, role), "{}", "application/json")
            transaction.set_rollback(True)
        assert response.status_code < 500, route
        return response.status_code not in (401, 403, 404) and "/login/" not in response.get("Location", "")

    assert {route: {role for role in ANYONE if has_access(route, role)} for route in ROUTES} == ROUTES
    for model_class in admin.site._registry:
        for page in ("", "add/", "1/change/", "1/delete/", "1/history/"):
            route = f"GET admin/{model_class._meta.app_label}/{model_class._meta.model_name}/{page}"
            assert not any(has_access(route, role) for role in ANYONE - STAFF), route


def test_admin_session_is_read_only_in_api(campaign, curator, outsider):
    curator_session = log_in_to_admin(curator)
    outsider_session = log_in_to_admin(outsider)

    assert curator_session.get(f"{curator.root}/summary").status_code == 200
    assert outsider_session.get(f"{curator.root}/summary").status_code == 404
    collections = outsider_session.get("/ogc/collections").json()["collections"]
    assert [collection["id"] for collection in collections] == ["maize"]
    assert curator_session.post(f"{curator.root}/places", {"code": "P"}, "application/json").status_code == 401
