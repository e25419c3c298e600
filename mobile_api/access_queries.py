"""A query that tells whether an authenticated request would be given the same access again."""

from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db.models import Exists, Model, QuerySet
from django.db.models.functions import Now
from rest_framework.request import Request

from backend.campaigns.models import Campaign, Member
from backend.campaigns.services import get_valid_tokens
from mobile_api.authentication import BearerAuthentication


def build_access_query(request: Request, member: Member) -> QuerySet[Campaign]:
    """Return a query that has a row while the credentials are valid, and the rows that decided access are unchanged."""
    authenticator = request.successful_authenticator
    credentials: QuerySet[Model]
    if isinstance(authenticator, BearerAuthentication):
        credentials = get_valid_tokens(authenticator.token)
    else:
        credentials = Session.objects.filter(pk=request.session.session_key, expire_date__gt=Now())
    user: User = member.user
    required_rows: list[QuerySet[Model]] = [
        credentials,
        _select_unchanged(user, "is_active", "is_superuser", "password"),
    ]
    if member.pk:  # a superuser's membership is unsaved
        required_rows.append(_select_unchanged(member, *(field.attname for field in Member._meta.concrete_fields)))
    return _select_unchanged(member.campaign, "slug", "time_zone").filter(*map(Exists, required_rows))


def _select_unchanged[T: Model](instance: T, *field_names: str) -> QuerySet[T]:
    values = {name: getattr(instance, name) for name in field_names}
    model = instance.__class__  # not `type(instance)`: the user of a session is a SimpleLazyObject
    return model._default_manager.filter(pk=instance.pk, **values)
