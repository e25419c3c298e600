"""Tiles that are read without Django. The pool has connections of its own, so the rows are committed."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.handlers.wsgi import WSGIHandler
from django.test import Client

from backend.campaigns import limits, services
from backend.campaigns.models import Campaign, Member
from mobile_api.asgi.gateway import DjangoGateway
from mobile_api.asgi.prepared_tiles import PreparedTileMiddleware
from tests.support import databases
from tests.support.api import MemberClient
from tests.support.surveys import get_tile_coordinates, insert_observation, read_gis_features

POSITION = (121.01, 15.41)


class TileClient:
    """Requests the tile at `POSITION` as a new curator, through the middleware."""

    def __init__(self, campaign, loop):
        self.curator = MemberClient(campaign, f"curator-{campaign.slug}", "curator")
        self.loop = loop
        self.django_call_count = 0
        self.gateway = DjangoGateway(WSGIHandler())
        self.middleware = PreparedTileMiddleware(self.call_django)
        self.headers = {"Authorization": f"Bearer {self.curator.token}"}
        self.client = httpx.AsyncClient(transport=httpx.ASGITransport(self.middleware), base_url="http://localhost")

    async def call_django(self, scope, receive, send):
        self.django_call_count += 1
        await self.gateway(scope, receive, send)

    def use_session(self):
        browser = Client()
        browser.force_login(self.curator.user)
        self.headers = {"Cookie": browser.cookies[settings.SESSION_COOKIE_NAME].OutputString([])}

    def get_tile(self, coordinates=None, **query):
        path = "{}/tiles/{}/{}/{}.mvt".format(self.curator.root, *(coordinates or get_tile_coordinates(*POSITION, 16)))
        request = self.client.get(path, params=query, headers=self.headers)
        with ThreadPoolExecutor(1) as executor:  # Playwright may be running an event loop in this thread
            return executor.submit(self.loop.run_until_complete, request).result()


@pytest.fixture(scope="module")
def database_name(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), databases.create_empty_database() as name, databases.use_database(name):
        yield name


@pytest.fixture
def campaign(database_name, django_db_blocker):
    with django_db_blocker.unblock():
        campaign = services.create_campaign(f"rice{Campaign.objects.count()}")
        insert_observation(campaign, *POSITION)
        yield campaign


@pytest.fixture
def client(campaign):
    loop = asyncio.new_event_loop()
    client = TileClient(campaign, loop)
    yield client
    for database in client.middleware.pool.idle_connections:
        database.pgconn.finish()
    loop.close()


def test_second_tile_equals_the_first_without_django(client):
    first = client.get_tile(classes="zinc")
    second = client.get_tile(classes="zinc")

    assert client.django_call_count == 1
    assert second.content == first.content != b""
    assert dict(second.headers) == dict(first.headers)


def test_tile_follows_coordinates_filters_and_new_rows(campaign, client):
    zoom, column, row = get_tile_coordinates(*POSITION, 16)
    client.get_tile()
    insert_observation(campaign, *POSITION)

    assert len(read_gis_features(client.get_tile().content)) == 2
    assert client.get_tile((zoom, column + 1, row)).content == b""
    assert client.django_call_count == 1
    assert client.get_tile(classes="iron").content == b""
    assert client.get_tile((zoom, column + 2**zoom, row)).status_code == 404


@pytest.mark.parametrize(
    ("has_session", "remove_access"),
    [
        (False, services.revoke_credentials),
        (False, lambda member: User.objects.filter(pk=member.user_id).update(is_active=False)),
        (True, lambda member: Session.objects.all().delete()),
        (True, lambda member: Session.objects.update(expire_date="2000-01-01T00:00Z")),
        (True, lambda member: User.objects.filter(pk=member.user_id).update(password="changed")),
    ],
)
def test_lost_access_takes_effect_at_once(client, has_session, remove_access):
    if has_session:
        client.use_session()
    assert [client.get_tile().status_code for _ in range(2)] == [200, 200]
    assert client.django_call_count == 1

    remove_access(client.curator.member)

    assert client.get_tile().status_code == 401


def test_superuser_with_a_session_needs_no_membership(client):
    User.objects.filter(pk=client.curator.user.pk).update(is_superuser=True)
    client.use_session()
    client.curator.member.delete()

    assert [client.get_tile().status_code for _ in range(2)] == [200, 200]
    assert client.django_call_count == 1


def test_new_role_hides_exact_positions_at_once(client):
    client.get_tile()

    Member.objects.filter(pk=client.curator.member.pk).update(role="viewer")

    assert client.get_tile().content == b""


def test_request_without_credentials_gets_no_prepared_tile(client):
    client.get_tile()
    client.headers = {}

    assert client.get_tile().status_code == 401


def test_lost_connection_is_replaced(client):
    expected_content = client.get_tile().content
    client.get_tile()
    [database] = client.middleware.pool.idle_connections

    databases.execute_on_server(f"SELECT pg_terminate_backend({database.info.backend_pid}, 5000)")

    assert [client.get_tile().content for _ in range(2)] == [expected_content] * 2
    assert client.django_call_count == 2


def test_zone_filter_is_resolved_for_each_tile(campaign, client):
    layer = campaign.zone_layers.create(name="Fields")
    zone = layer.zones.create(name="All", shape="POLYGON((120 15, 122 15, 122 16, 120 16, 120 15))")
    assert client.get_tile(zone=zone.pk).content

    layer.zones.all().delete()

    assert client.get_tile(zone=zone.pk).content == b""


def test_prepared_tiles_count_against_the_rate_limit(client, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BATCH_COUNT", 2)
    monkeypatch.setattr(limits, "REQUEST_LIMIT", limits.RateLimit("requests", 6, 60))

    statuses = [client.get_tile().status_code for _ in range(10)]

    assert statuses == [200] * 8 + [429] * 2  # the batch that exceeds the limit is checked when it ends
