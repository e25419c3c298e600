import gc
import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "backend.settings")
wsgi_application = get_wsgi_application()

from mobile_api.asgi.change_poller import PollingListener  # noqa: E402
from mobile_api.asgi.gateway import DjangoGateway  # noqa: E402
from mobile_api.asgi.prefer_wait import PreferWaitMiddleware  # noqa: E402
from mobile_api.asgi.prepared_tiles import PreparedTileMiddleware  # noqa: E402
from mobile_api.asgi.static_files import serve_static_files  # noqa: E402

django_application = DjangoGateway(wsgi_application)
waiting_application = PreferWaitMiddleware(django_application, PollingListener(django_application))
application = PreparedTileMiddleware(serve_static_files(waiting_application))
get_resolver().url_patterns  # noqa: B018 - imports every view before the first request
# The objects loaded so far are permanent. Measured gain: a full garbage collection no longer pauses all requests for
# 140 ms to traverse them. The mean CPU time of a request is unchanged.
gc.freeze()
