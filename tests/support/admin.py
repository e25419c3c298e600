"""The admin, through Django's test client."""

from django.test import Client
from django.urls import reverse

from backend.jobs.runner import claim_job, execute_job


def log_in_to_admin(member):
    client = Client(headers={"Host": "localhost"})
    client.force_login(member.user)
    return client


def get_admin_url(instance, view="change"):
    arguments = [instance.pk] if view == "change" else []
    return reverse(f"admin:{instance._meta.app_label}_{instance._meta.model_name}_{view}", args=arguments)


def run_admin_action(member, action, *instances, **form_fields):
    """Run a list action on `instances`. With `form_fields`, submit its form too. A plain question is confirmed."""
    data = {"action": action, "_selected_action": [instance.pk for instance in instances]}
    if form_fields:
        data |= form_fields | {"confirmed": 1}
    client = log_in_to_admin(member)
    url = get_admin_url(instances[0], "changelist")
    response = client.post(url, data)
    if getattr(response, "context_data", {}).get("consequence"):
        return client.post(url, data | {"confirmed": 1})
    return response


def run_jobs():
    """Run the queued jobs in this process, and return their messages."""
    messages = []
    while job := claim_job():
        execute_job(job)
        job.refresh_from_db()
        assert job.status == "done", job.message
        messages.append(job.message)
    return messages
