"""Prepared queries give what the ORM does."""

import pytest
from django.contrib.gis.geos import MultiPolygon, Polygon
from django.db import DataError, transaction

from backend.campaigns import services
from backend.campaigns.models import Member
from backend.core.statements import IdsParameter, Parameter, PreparedQuery, execute_prepared


def get_field_values(instance):
    return {field.attname: getattr(instance, field.attname) for field in instance._meta.concrete_fields}


def test_prepared_query_loads_instance_and_relations(campaign):
    campaign.area = MultiPolygon(Polygon.from_bbox((120, 14, 122, 15)), srid=4326)
    campaign.save()
    member_id = services.add_member(campaign, "farmer", "contributor").pk
    expected = Member.objects.get(pk=member_id)

    (member,) = PreparedQuery(Member.objects.filter(pk=Parameter("id")), ["user", "campaign"]).fetch_all(id=member_id)

    assert get_field_values(member) == get_field_values(expected)
    assert get_field_values(member.user) == get_field_values(expected.user)
    assert get_field_values(member.campaign) == get_field_values(expected.campaign)


def test_constant_with_quote_and_percent_sign_stays_text(campaign):
    members = [services.add_member(campaign, name, "contributor") for name in ("first", "second")]
    members[0].user.first_name = "100%s o'clock"
    members[0].user.save()
    query = PreparedQuery(Member.objects.filter(user__first_name__contains="%s o'", pk__in=IdsParameter("ids")))

    assert query.fetch_all(ids=[member.pk for member in members]) == members[:1]
    assert query.fetch_all(ids=[]) == []


def test_statement_is_prepared_once(db):
    results = [execute_prepared("SELECT %s::text AS prepared_once", [text]) for text in "ab"]

    assert results == [[("a",)], [("b",)]]
    count_query = "SELECT count(*) FROM pg_prepared_statements WHERE statement LIKE %s"
    assert execute_prepared(count_query, ["%prepared_once"]) == [(1,)]


def test_error_is_raised_as_djangos(db):
    with pytest.raises(DataError), transaction.atomic():
        execute_prepared("SELECT 1 / %s", [0])
