import io
import shlex
import time
from collections.abc import Callable
from typing import Any
from uuid import NAMESPACE_URL, uuid5

import numpy as np
from django.conf import settings
from django.contrib.auth.models import User
from django.core.files.base import ContentFile
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError

from backend.campaigns import invitations, services
from backend.campaigns.models import Campaign, Member, Role
from backend.core.messaging import send_task_on_commit
from backend.core.queues import REVIEW_SYNC_TASK
from backend.curation.imports.importer import import_observations
from backend.jobs.registry import JobName
from backend.jobs.services import enqueue_job
from backend.kinds.leaf import rice
from backend.observations.submission import Submission, submit_observation
from labeling.models import ReviewTask
from ml.horizons.synthetic import make_simple_horizons, render_profile
from ml.leaf import synthetic
from ml.metadata import ObservationMetadata
from ml.spectra.synthetic import SyntheticSoil, write_library, write_scan
from ops.checks import check_label_studio_health
from ops.demo import area
from ops.demo.survey import PLACE_PREFIX, has_survey

SLUG = "demo"
PHOTOS_PER_CLASS = 20
LIBRARY_SIZE = 80
SUBMISSION_COUNT = 12
PROFILE_COUNT = 3  # among the submissions
TIMEOUT_SECONDS = 120


class Command(BaseCommand):
    help = "Add a campaign of synthetic data, with a trained model and tasks waiting. `up --demo` does this."
    requires_system_checks = []

    def handle(self, **options: Any) -> None:
        campaign = _get_or_create_campaign()
        contributor = services.add_member(campaign, "demo-contributor", Role.CONTRIBUTOR)
        _train_missing_models(campaign)
        if not ReviewTask.objects.filter(project__campaign=campaign).exists():
            _submit_photos(campaign, contributor.user)
            _wait_for_review_tasks(campaign)
        if not has_survey(campaign):
            enqueue_job(JobName.CREATE_DEMO_SURVEY, f"synthetic survey of {SLUG}", campaign_id=campaign.pk)
        self.stdout.write(_build_instructions(campaign, contributor))


def _get_or_create_campaign() -> Campaign:
    campaign = Campaign.objects.filter(slug=SLUG).first()
    if campaign is None:
        vocabularies = {"leaf": synthetic.CLASSES, "profile": ["master"]}
        campaign = services.create_campaign(SLUG, vocabularies, name="Demo (synthetic data)", is_synthetic=True)
    if not campaign.is_synthetic:
        raise CommandError(f'A real campaign is named "{SLUG}", and synthetic data must stay out of it.')
    for code, texts in rice.TERM_TEXTS.items():
        campaign.terms.filter(kind="leaf", code=code, advice="").update(**texts)
    return campaign


def _train_missing_models(campaign: Campaign) -> None:
    if not campaign.current_models.filter(kind="leaf").exists():
        photo_directory = settings.HOME / "synthetic-leaves"
        synthetic.write_class_directories(photo_directory, PHOTOS_PER_CLASS)
        import_observations(campaign, "leaf", photo_directory)
        call_command("train", SLUG, "leaf", stdout=io.StringIO())
    if not campaign.current_models.filter(kind="spectrum").exists():
        library_path = settings.HOME / "synthetic-library.csv"
        write_library(library_path, LIBRARY_SIZE)
        import_observations(campaign, "spectrum", library_path)
        call_command("train", SLUG, "spectrum", stdout=io.StringIO())


def _submit_photos(campaign: Campaign, sender: User) -> None:
    """Submit profiles and leaves at random positions in the demo's area, and wait for their predictions."""
    rng = np.random.default_rng(1)
    positions = area.sample_positions(rng, SUBMISSION_COUNT, area.UNREVIEWED_AREA)
    for index, (longitude, latitude) in enumerate(positions):
        metadata: ObservationMetadata = {"latitude": latitude, "longitude": longitude}
        if index < PROFILE_COUNT:
            kind = "profile"
            horizons = make_simple_horizons(index + 1)
            image = render_profile(horizons, index + 1)[0].resize((768, 1024))
            metadata["depth_cm"] = round(horizons[-1].bottom_cm)
        else:
            kind = "leaf"
            image = synthetic.generate_leaf_photo(
                str(rng.choice(synthetic.CLASSES)), seed=1000 + index, size=(800, 600)
            )
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG")
        files = [ContentFile(jpeg.getvalue(), "synthetic.jpg")]
        attributes = {"variety": "synthetic", "growth_stage": str(rng.choice(["tillering", "booting"]))}
        uuid = uuid5(NAMESPACE_URL, f"spadework:demo/{index}")
        submit_observation(campaign, sender, Submission(uuid, kind, files, metadata, attributes))
    _wait_until(lambda: not campaign.observations.filter(sender=sender, prediction__isnull=True).exists())


def _wait_for_review_tasks(campaign: Campaign) -> None:
    if check_label_studio_health():
        return  # the periodic task creates them once Label Studio has started
    send_task_on_commit(REVIEW_SYNC_TASK)
    sent_tasks = ReviewTask.objects.filter(project__campaign=campaign).exclude(remote_id=None)
    _wait_until(lambda: sent_tasks.count() >= SUBMISSION_COUNT)


def _build_instructions(campaign: Campaign, contributor: Member) -> str:
    """Write an example photo and scan, and return the commands that submit them."""
    photo_path = settings.HOME / "synthetic-leaf.jpg"
    synthetic.generate_leaf_photo("potassium", seed=2000).save(photo_path)
    scan_path = settings.HOME / "synthetic-scan.csv"
    write_scan(scan_path, SyntheticSoil.from_seed(2000).scan_dried())
    invitation = campaign.invitations.create(title="Demo")
    return (
        f"The campaign {SLUG} holds synthetic leaves, pits and scans. Send it one more leaf:\n\n"
        f"  curl {settings.PUBLIC_URL}/api/v1/campaigns/{SLUG}/observations \\\n"
        f"    -H 'Authorization: Bearer {services.issue_token(contributor)}' -H 'Prefer: wait=10' \\\n"
        f"    -F id=$(cat /proc/sys/kernel/random/uuid) -F kind=leaf -F {shlex.quote(f'file=@{photo_path}')}\n\n"
        f"or a scan, with -F kind=spectrum -F {shlex.quote(f'file=@{scan_path}')}\n\n"
        f"A few minutes after the first start, it also has places, samples, districts and soil maps:\n"
        f"  the map    {settings.PUBLIC_URL}/map/#campaign={SLUG}\n"
        f"  a report   {settings.PUBLIC_URL}/api/v1/campaigns/{SLUG}/places/{PLACE_PREFIX}1/report\n\n"
        f"Join it in the field app: {invitations.get_invitation_url(invitation)}\n\n"
    )


def _wait_until(is_done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not is_done():
        if time.monotonic() > deadline:
            raise CommandError(
                f"The workers or Label Studio did not respond in {TIMEOUT_SECONDS} s. See {settings.HOME}/logs."
            )
        time.sleep(0.2)
