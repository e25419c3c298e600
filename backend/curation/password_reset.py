"""Django's password reset, for curators."""

from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib.auth import forms, views
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path

from backend.campaigns.limits import PASSWORD_RESET_LIMIT, get_client_ip
from backend.core import mail


class PasswordResetForm(forms.PasswordResetForm):
    def get_users(self, email: str) -> Iterator[User]:
        """Include curators with no password yet. No curator can change `User.email`, so it identifies the owner."""
        if mail.can_send_to(email):
            yield from User.objects.filter(email__iexact=email, is_active=True, is_staff=True)


class PasswordResetView(views.PasswordResetView):
    form_class = PasswordResetForm
    email_template_name = "curation/mail/password_reset.txt"
    subject_template_name = "curation/mail/password_reset_subject.txt"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not mail.is_mail_configured():
            return render(request, "curation/password_reset_unavailable.html", {"title": "Forgotten password"})
        self.extra_email_context = {"public_url": settings.PUBLIC_URL}
        return super().dispatch(request, *args, **kwargs)

    def form_valid(self, form: Any) -> HttpResponse:
        PASSWORD_RESET_LIMIT.record(get_client_ip(self.request))
        return super().form_valid(form)


class PasswordResetDoneView(views.PasswordResetDoneView):
    template_name = "curation/password_reset_requested.html"
    title = "Check your e-mail"


class PasswordResetConfirmView(views.PasswordResetConfirmView):
    post_reset_login = True
    success_url = "/admin/"

    def form_valid(self, form: Any) -> HttpResponse:
        form.user.memberships.update(password_issued_by=None)  # only the mailbox's owner knows the new password
        return super().form_valid(form)


urlpatterns = [
    path("", PasswordResetView.as_view(), name="admin_password_reset"),  # the admin's login page links to this name
    path("requested", PasswordResetDoneView.as_view(), name="password_reset_done"),
    path("confirm/<uidb64>/<token>", PasswordResetConfirmView.as_view(), name="password_reset_confirm"),
]
