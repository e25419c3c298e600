from django.apps import AppConfig
from django.db.models.signals import post_save


class PlacesConfig(AppConfig):
    name = "backend.places"
    verbose_name = "Advice"

    def ready(self) -> None:
        from backend.places.services import add_defaults_to_new_campaign  # imports models

        post_save.connect(add_defaults_to_new_campaign, sender="campaigns.Campaign")
