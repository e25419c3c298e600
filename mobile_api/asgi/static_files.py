from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from servestatic import ServeStaticASGI

from mobile_api.asgi.types import Application


def serve_static_files(application: Application) -> Application:
    """Return an application that serves the apps' static files, and passes all other requests to `application`."""
    static_application = ServeStaticASGI(application)
    directories = [storage.location for finder in get_finders() for storage in finder.storages.values()]  # type: ignore[attr-defined]
    for directory in reversed(directories):  # the last one takes precedence here, and the first one in Django
        static_application.add_files(directory, settings.STATIC_URL)
    return static_application
