"""The API, through Django REST framework's test client."""

import json
from uuid import uuid4

from django.core.files.base import ContentFile
from rest_framework.test import APIClient

from backend.campaigns import services
from backend.learning.inference import predict_pending
from backend.observations.models import Observation
from tests.support import photos


class MemberClient(APIClient):
    """A new member of `campaign`, who calls the API in this process."""

    def __init__(self, campaign, name, role):
        super().__init__(headers={"Host": "localhost"})
        self.member = services.add_member(campaign, name, role)
        self.user = self.member.user
        self.token = services.issue_token(self.member)
        self.credentials(HTTP_AUTHORIZATION=f"Bearer {self.token}")
        self.root = f"/api/v1/campaigns/{campaign.slug}"

    def submit(self, *contents, names=None, **fields):
        contents = contents or [photos.make_leaf_jpeg()]
        names = names or [f"{index}.jpg" for index in range(len(contents))]
        if isinstance(fields.get("attributes"), dict):
            fields["attributes"] = json.dumps(fields["attributes"])
        files = [ContentFile(content, name) for content, name in zip(contents, names, strict=True)]
        return self.post(f"{self.root}/observations", {"id": uuid4(), "kind": "leaf", "file": files} | fields)

    def send(self, *contents, **fields):
        """Submit, run the inference loop, and return the observation. The default photo differs on each call."""
        contents = contents or [photos.make_leaf_jpeg(seed=1000 + Observation.objects.count())]
        response = self.submit(*contents, **fields)
        assert response.status_code == 201, response.data
        predict_pending()
        return Observation.objects.get(uuid=response.data["id"])

    def get_url(self, observation, suffix=""):
        return f"/api/v1/campaigns/{observation.campaign.slug}/observations/{observation.uuid}{suffix}"

    def get_observation(self, observation):
        return self.get(self.get_url(observation)).json()
