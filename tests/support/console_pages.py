"""Every page of the console, derived from the URL patterns and the admin's actions."""

from dataclasses import dataclass

from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.auth.tokens import default_token_generator
from django.core.files.base import ContentFile
from django.db import transaction
from django.http import HttpResponse
from django.test import RequestFactory, override_settings
from django.urls import URLResolver, reverse
from django.utils.http import urlsafe_base64_encode

from backend import urls
from backend.campaigns import services, sign_in_links
from backend.curation.imports import uploads
from backend.curation.models import ReferencePhoto
from backend.kinds.spectrum.lab_sheets import read_sheet
from backend.learning.external_models import copy_version
from backend.soilmaps.services import request_revision
from backend.spectra import lab
from backend.spectra.instruments import record_instrument
from labeling.models import OwnServer
from tests.support.admin import get_admin_url, run_jobs
from tests.support.people import NEW_PASSWORD_FORM, create_visitor, find_link
from tests.support.profiles import make_profile_photo
from tests.support.spectra import make_scan_csv

CONSOLE_PREFIXES = ("admin/", "map/", "review/")
NON_PAGE_ROUTES = {  # they respond with a file, an HTML fragment, JSON or a redirect
    *("app_list", "autocomplete", "jsi18n", "view_on_site", "review-image", "review-webhook", "job_status"),
    *("observation_thumbnail", "observation_picture", "observation_drawing", "observation_edit"),
    *("modelversion_choose", "modelversion_package", "samplingplan_file"),
}
# These pages are alike for every model, so one of each is enough.
GENERIC_ROUTE_SUFFIXES = ("_history", "_delete")
GENERIC_TEMPLATES = ("403.html", "admin/delete_selected_confirmation.html")
HORIZONS = '[{"top_cm": 0, "bottom_cm": 25, "designation": "Ap"}, {"top_cm": 25, "bottom_cm": 90, "designation": "Bt"}]'


@dataclass(frozen=True)
class ConsolePage:
    name: str
    response: HttpResponse

    @property
    def template_names(self):
        return [template.name for template in self.response.templates]

    @property
    def main_template_name(self):
        return next(iter(self.template_names), self.name)


def add_row_to_every_table(campaign, owner, curator):
    """Add the rows that `soil_map`, `plan` and `model` do not, with markup in the text that users supply."""
    leaf = owner.send(place="<script>", sample="S", latitude=1, longitude=2, attributes={"a": "<script>"})
    ReferencePhoto.objects.create(observation=leaf, term=campaign.terms.first())
    server_url = "http://127.0.0.1:1"
    campaign.review_projects.create(kind="leaf", url=f"{server_url}/projects/1", invite_url=f"{server_url}/?token=t")
    curator.member.review_accounts.create(address="<script>")
    OwnServer.objects.create(campaign=campaign, url=server_url, api_key="a secret key")
    spectrum = owner.send(make_scan_csv(), kind="spectrum", sample="<script>", instrument="<script>")
    record_instrument(campaign, spectrum.instrument, {})
    lab.record_batch(campaign, None, "<script>", read_sheet(b"sample,<script> %\n<script>,1", {}).measurements)
    campaign.imports.create(kind="leaf", name="<script>", report="<script>")
    campaign.invitations.create(title="<script>")
    campaign.zone_layers.create(name="<script>")
    campaign.withdrawals.create(voter=owner.user, first_day="2026-01-01", last_day="2026-01-01")
    campaign.audit_log.create(subject="<script>", change="<script>")


def list_route_names(patterns):
    for pattern in patterns:
        if isinstance(pattern, URLResolver):
            yield from list_route_names(pattern.url_patterns)
        elif pattern.name:
            yield pattern.name


class ConsoleCrawler:
    """Requests every page as the operator or a visitor. Every table of `campaign` must have a row."""

    def __init__(self, campaign, owner):
        self.campaign = campaign
        self.owner = owner
        self.operator = User.objects.create_superuser("operator", "operator@example.org")
        self.client = create_visitor()
        self.client.force_login(self.operator)
        self.pages = []
        self.visited_routes = set()

    def crawl(self):
        """Return the pages. Fail if a route has given none and is not in `NON_PAGE_ROUTES`."""
        self._visit_row_variants()
        self._visit_uploads()
        self._visit_sign_in_pages()
        self._visit_account_pages()
        for model_admin in admin.site._registry.values():
            self._visit_model_admin(model_admin)
        patterns = [pattern for pattern in urls.urlpatterns if str(pattern.pattern).startswith(CONSOLE_PREFIXES)]
        missed_routes = set(list_route_names(patterns)) - self.visited_routes - NON_PAGE_ROUTES
        assert not missed_routes, f"No page was rendered for: {sorted(missed_routes)}"
        return self.pages

    def _record(self, name, response):
        page = ConsolePage(name, response)
        is_html = not response.streaming and "<html" in response.text
        if is_html:  # also with status 403: a model's admin may deny adding or deleting to everyone
            self.visited_routes.add(response.resolver_match.url_name)
        is_duplicate = page.main_template_name in GENERIC_TEMPLATES and any(
            other.main_template_name == page.main_template_name for other in self.pages
        )
        if is_html and not is_duplicate:
            self.pages.append(page)

    def _visit(self, url_name, *args, name=""):
        is_scoped = not url_name.startswith(("admin:auth_", "admin:campaigns_campaign_"))
        response = self.client.get(reverse(url_name, args=args), {"campaign": self.campaign.pk} if is_scoped else {})
        self._record(name or url_name.removeprefix("admin:"), response)

    def _visit_model_admin(self, model_admin):
        request = RequestFactory().get("/")
        request.user = self.operator
        row = model_admin.get_queryset(request).order_by("pk").first()
        assert row, f"add_row_to_every_table adds no {model_admin.opts.object_name}"
        for pattern in model_admin.urls:
            if pattern.name and pattern.name.endswith(GENERIC_ROUTE_SUFFIXES):
                self.visited_routes.add(pattern.name)
            elif pattern.name and pattern.name not in self.visited_routes | NON_PAGE_ROUTES:
                self._visit(f"admin:{pattern.name}", *[row.pk] * pattern.pattern.regex.groups)
        for action in model_admin.get_actions(request):
            with transaction.atomic():
                data = {"action": action, "_selected_action": row.pk, "campaign": self.campaign.pk}
                response = self.client.post(get_admin_url(row, "changelist"), data)
                self._record(f"{model_admin.opts.model_name} {action}", response)
                transaction.set_rollback(True)

    def _visit_row_variants(self):
        """Visit the pages that depend on the kind or state of their row."""
        pit = self.owner.send(make_profile_photo()[0], kind="profile", depth_cm=120, horizons=HORIZONS, place="Pit")
        self._visit("admin:observation_description", pit.pk)
        for observation in self.campaign.observations.order_by("kind", "-pk").distinct("kind"):
            self._visit("admin:observations_observation_change", observation.pk, name=f"{observation.kind} observation")
        version = self.campaign.model_versions.get()
        self._visit("admin:learning_modelversion_change", version.pk)
        self._visit(
            "admin:learning_modelversion_change", copy_version(version, self.campaign).pk, name="imported model"
        )
        soil_map = self.campaign.soilmap_set.get()
        self._visit("admin:soilmap_file", soil_map.pk, "report.html")
        revision = request_revision(soil_map, None, f"Gleysol if elevation < 150\n{soil_map.rules}", is_draft=True)
        run_jobs()
        self._visit("admin:soilmap_preview", revision.pk)
        empty_campaign = services.create_campaign("maize")
        services.add_member(empty_campaign, "agronomist", "expert")
        self._visit("admin:campaign_home", self.campaign.pk)
        self._visit("admin:campaign_home", empty_campaign.pk, name="empty campaign")
        self._visit("admin:index")
        self._visit("admin:soilmaps_soilmap_delete", revision.pk)
        self._visit("admin:soilmaps_soilmap_history", revision.pk)
        self._visit("admin:campaign_home", 0, name="not found")
        self._visit("map")

    def _visit_uploads(self):
        table = ContentFile(b"Survey\nlat,lon,soil,note\n15.5,121.5,Gleysol,wet\n", "sites.csv")
        upload = uploads.create_upload(self.campaign, "site", table)
        self._visit("admin:upload_preview", upload.pk, name="pending upload")
        uploads.request_preview(upload)
        self._visit("admin:upload_preview", upload.pk)

    def _visit_sign_in_pages(self):
        for role in ("curator", "expert"):
            member = services.add_member(self.campaign, f"new-{role}@example.org", role)
            member.review_accounts.create(address=f"new-{role}+k7m2x9qd@example.org")
            link = find_link(sign_in_links.create_link(member, self.operator)[1])
            visitor = create_visitor()
            self._record(f"{role}'s link", visitor.get(link))
            self._record(f"{role}'s welcome", visitor.post(link, NEW_PASSWORD_FORM))
        self._record("invalid link", create_visitor().get(link))
        data = {"action": "issue_sign_in_link", "_selected_action": member.pk}
        self._record("new sign-in link", self.client.post(get_admin_url(member, "changelist"), data))

    def _visit_account_pages(self):
        visitor = create_visitor()
        self._record("login", visitor.get(reverse("admin:login")))
        self._record("failed login", visitor.post(reverse("admin:login"), {"username": "nobody"}))
        self._record("logout", self.client.post(reverse("admin:logout")))
        self.client.force_login(self.operator)
        self._visit("admin:password_change")
        self._visit("admin:password_change_done")
        self._record("password reset with no mail", visitor.get(reverse("admin_password_reset")))
        with override_settings(HAS_SMTP_SERVER=True):
            self._record("password reset", visitor.get(reverse("admin_password_reset")))
        self._record("password reset requested", visitor.get(reverse("password_reset_done")))
        self.operator.refresh_from_db()
        user_id = urlsafe_base64_encode(str(self.operator.pk).encode())
        for name, token in (("valid", default_token_generator.make_token(self.operator)), ("invalid", "a-b")):
            url = reverse("password_reset_confirm", args=[user_id, token])
            self._record(f"{name} password reset link", visitor.get(url, follow=True))
