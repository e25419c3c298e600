"""The page behind a sign-in link. Only a POST uses the link up, since mail scanners fetch the URLs in a message."""

from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from django import forms
from django.contrib.auth import login
from django.contrib.auth.forms import SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from backend.campaigns import services, sign_in_links
from backend.campaigns.models import Member
from labeling import sharing
from labeling.label_studio.accounts import build_sign_up_url
from labeling.models import ReviewAccount

SESSION_KEY = "used_sign_in_link"  # lets the browser that used a link see its page again


@dataclass(frozen=True)
class ReviewAccess:
    address: str
    url: str  # of the sign-up form if `needs_sign_up`, and otherwise of the project
    needs_sign_up: bool


@never_cache
def show_welcome_page(request: HttpRequest, signed_code: str) -> HttpResponse:
    invitation = sign_in_links.find_invitation(signed_code)
    member = invitation.member if invitation else None
    if not invitation or not member:
        return _render_invalid_link(request)
    if request.session.get(SESSION_KEY) == invitation.pk:
        return _render_next_steps(request, member)
    if invitation.uses:
        return _render_invalid_link(request)

    form_data = request.POST if request.method == "POST" else None
    sets_password = sign_in_links.can_set_password(member, invitation.created_by)
    form = SetPasswordForm(member.user, form_data) if sets_password else forms.Form(form_data)
    if not form.is_valid():
        context = {"title": f"Join {member.campaign}", "member": member, "form": form}
        return render(request, "labeling/welcome_form.html", context)
    if not sign_in_links.use_link(invitation, member, form.cleaned_data.get("new_password1")):
        return _render_invalid_link(request)
    if sets_password:
        login(request, member.user)
    request.session[SESSION_KEY] = invitation.pk
    return _render_next_steps(request, member, services.issue_token(member))


def find_review_access(member: Member) -> ReviewAccess | None:
    """Return how `member` enters Label Studio, or None until the next synchronisation has invited them."""
    projects = member.campaign.review_projects.exclude(invite_url="").defer("ranking").order_by("kind")
    project = projects.filter(tasks__isnull=False).first() or projects.first()
    account = member.review_accounts.filter(server_id=project.server_id).first() if project else None
    if not project or not account:
        return None
    if account.state != ReviewAccount.State.INVITED:
        return ReviewAccess(account.address, project.url, needs_sign_up=False)
    query = urlencode({"next": urlsplit(project.url).path})
    return ReviewAccess(
        account.address, f"{build_sign_up_url(account, project.invite_url)}&{query}", needs_sign_up=True
    )


def _render_next_steps(request: HttpRequest, member: Member, token: str = "") -> HttpResponse:
    can_review = sharing.can_send_tasks(member.campaign)
    context = {
        "title": f"Welcome to {member.campaign}",
        "member": member,
        "token": token,
        "can_review": can_review,
        "review_access": find_review_access(member) if can_review else None,
    }
    return render(request, "labeling/welcome.html", context)


def _render_invalid_link(request: HttpRequest) -> HttpResponse:
    return render(request, "labeling/welcome_invalid.html", {"title": "This link no longer works"}, status=404)
