"""Importing as a user does: with the command, or on the admin's preview page."""

import io

from django.core.files.base import ContentFile
from django.core.management import call_command
from django.urls import reverse

from tests.support.admin import log_in_to_admin, run_jobs


def run_import_data(*arguments):
    """Run `import_data` on the campaign rice, and return what it prints."""
    output = io.StringIO()
    call_command("import_data", "rice", *arguments, stdout=output, stderr=output)
    return output.getvalue()


class PreviewPage:
    """The preview of one upload. Jobs run before each request, as they would while the page refreshes."""

    def __init__(self, browser, url):
        self.browser = browser
        self.url = url
        self.reload()

    @classmethod
    def upload(cls, curator, kind, content, file_name):
        browser = log_in_to_admin(curator)
        fields = {"campaign": curator.member.campaign_id, "kind": kind, "file": ContentFile(content, file_name)}
        return cls(browser, browser.post(reverse("admin:observation_import"), fields).url)

    def reload(self):
        run_jobs()
        response = self.browser.get(self.url)
        self.text = response.text
        self.form = response.context["form"]

    def submit(self, columns=None, **changes):
        """Post the form with its values, `changes`, and a use for each heading in `columns`."""
        changes |= {self.form.get_column_fields(heading)[0].name: use for heading, use in (columns or {}).items()}
        self.post_form(changes)
        self.reload()

    def confirm(self):
        """Confirm the import, and return its job's message."""
        self.post_form({"confirm": 1})
        (message,) = run_jobs()
        return message

    def post_form(self, changes):
        values = {field.name: field.value() for field in self.form if field.value()}
        assert self.browser.post(self.url, values | changes).status_code == 302
