"""Removal of an erased person's names and codes from the audit log, the admin's history and finished jobs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from django.contrib.admin.models import LogEntry
from django.contrib.contenttypes.models import ContentType
from django.db.models import Model, QuerySet
from django.db.models.functions import Upper

from backend.campaigns.models import AuditEntry, Member
from backend.curation.imports.records import NAME_LENGTH
from backend.curation.models import Import
from backend.jobs.models import Job
from backend.jobs.registry import JobName

REDACTED = "erased"
FINISHED_STATUSES = (Job.Status.DONE, Job.Status.FAILED)


def redact_logs(campaign_id: int, rows: Iterable[Model]) -> None:
    """Redact the current and former names of `rows`. Call this before the rows are deleted."""
    names = set()
    ids_by_model = defaultdict(list)
    for row in rows:
        names.add(str(row)[:200])
        ids_by_model[type(row)].append(str(row.pk))
    for model, ids in ids_by_model.items():
        history = LogEntry.objects.filter(content_type=ContentType.objects.get_for_model(model), object_id__in=ids)
        names.update(history.values_list("object_repr", flat=True))
        history.update(object_repr=REDACTED)
    names.discard(REDACTED)
    entries = AuditEntry.objects.filter(campaign=campaign_id)
    entries.filter(subject__in=names).update(subject=REDACTED)
    # The API logs some codes in the letter case of the request.
    entries.alias(key=Upper("subject")).filter(key__in={name.upper() for name in names}).update(subject=REDACTED)
    redact_import_reports(campaign_id, names)


def redact_member(member: Member) -> None:
    """Redact `member`, and other rows with the same name, such as an earlier membership or a Label Studio account."""
    redact_logs(member.campaign_id, [member, *member.rejoin_codes.all()])
    LogEntry.objects.filter(object_repr=str(member)[:200]).update(object_repr=REDACTED)


def redact_import_reports(campaign_id: int, names: Collection[str]) -> None:
    """Redact each of `names` in the campaign's import reports, which quote the codes and file names of some rows."""
    jobs = list(_get_finished_jobs(campaign_id).filter(name=JobName.IMPORT_UPLOAD))
    imports = list(Import.objects.filter(campaign=campaign_id))
    alternatives = sorted(filter(None, names), key=len, reverse=True)
    if not (jobs or imports) or not alternatives:
        return
    pattern = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, alternatives))})(?!\w)", re.IGNORECASE)
    for job in jobs:
        Job.objects.filter(pk=job.pk).update(message=_redact_report(job.message, pattern))
    for record in imports:
        name = pattern.sub(REDACTED, record.name)[:NAME_LENGTH]
        Import.objects.filter(pk=record.pk).update(name=name, report=_redact_report(record.report, pattern))


def _redact_report(report: str, pattern: re.Pattern[str]) -> str:
    totals, separator, details = report.partition("\n")
    return totals + separator + pattern.sub(REDACTED, details)


def delete_bulk_jobs(campaign_id: int, observation_ids: Collection[int]) -> None:
    """Delete the finished bulk changes of these observations, whose arguments may hold a position or a code."""
    for job in _get_finished_jobs(campaign_id).filter(name=JobName.APPLY_BULK_CHANGE):
        if any(pk in observation_ids for pk in job.arguments["ids"]):
            job.delete()


def _get_finished_jobs(campaign_id: int) -> QuerySet[Job]:
    return Job.objects.filter(arguments__campaign_id=campaign_id, status__in=FINISHED_STATUSES)
