from django.apps import AppConfig

from backend.kinds.profile import PROFILE
from backend.kinds.site import SITE


class ProfilesConfig(AppConfig):
    name = "backend.profiles"

    def ready(self) -> None:
        from backend.profiles.hooks import ProfileHooks, SiteHooks  # imports models

        PROFILE.hooks = ProfileHooks()
        SITE.hooks = SiteHooks()
