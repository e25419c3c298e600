"""The views that serve the field app."""

import json
from collections.abc import Callable
from functools import wraps
from mimetypes import guess_type
from typing import Any

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.csp import CSP
from django.views.decorators.cache import cache_control
from django.views.decorators.clickjacking import xframe_options_exempt
from django.views.decorators.csp import csp_override
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import conditional_page, require_safe

from backend.core import languages
from backend.core.configuration import CA_CERTIFICATE_FILE
from backend.core.hashing import compute_digest
from mobile_api.app import assets, catalogues

SERVICE_WORKER_FILE = "worker.js"
FILE_MAX_AGE_SECONDS = 300  # so that the first service worker reuses the files that the page has just loaded
APP_CSP: dict[str, list[str]] = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "blob:"],
    "base-uri": [CSP.NONE],
    "frame-ancestors": [CSP.NONE],
}
# The worker imports ONNX Runtime from a verified download, and needs no network.
MODEL_WORKER_CSP: dict[str, list[str]] = {"default-src": [CSP.NONE], "script-src": ["blob:", CSP.WASM_UNSAFE_EVAL]}


def app_view(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Run `view` with the app's content security policy, an ETag and compression."""

    @require_safe
    @gzip_page
    @conditional_page
    @cache_control(no_cache=True)  # the service worker does the caching
    @csp_override(APP_CSP)
    @wraps(view)
    def wrapper(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return view(request, **kwargs)

    return wrapper


def _build_language_context(request: HttpRequest) -> dict[str, object]:
    """Return the catalogue for the phone's language, and the list of all languages."""
    return {
        "catalogue": catalogues.get_catalogue(languages.negotiate_language(request)),
        "languages": catalogues.list_language_entries(),
    }


def _list_page_files() -> list[str]:
    return [name for name in assets.read_app_files() if name != SERVICE_WORKER_FILE]


@app_view
def serve_shell(request: HttpRequest) -> HttpResponse:
    context = {
        "modules": assets.list_static_imports("main.js"),
        **_build_language_context(request),
        "theme_colour": assets.THEME_COLOUR,
    }
    return render(request, "app/shell.html", context)


@app_view
def serve_service_worker(request: HttpRequest) -> HttpResponse:
    """Serve the script with a digest of all files and translations, so that any change makes phones update the app."""
    sources = assets.read_app_files()
    release = {
        "version": compute_digest([sources, _build_language_context(request)])[:12],
        "files": ["./", "manifest.json", "icon-192.png", *_list_page_files()],
    }
    return HttpResponse(f"const RELEASE = {json.dumps(release)};\n{sources[SERVICE_WORKER_FILE]}", "text/javascript")


def _create_file_response(request: HttpRequest, name: str) -> HttpResponse:
    if name not in assets.read_app_files():
        raise Http404
    media_type, _ = guess_type(name)
    response = HttpResponse(content_type=f"{media_type}; charset=utf-8", headers={"Vary": "Accept-Encoding"})
    if "br" in request.headers.get("Accept-Encoding", ""):
        response.content = assets.compress_file(name)
        response["Content-Encoding"] = "br"
    else:
        response.content = assets.minify_file(name)
    return response


@require_safe
@gzip_page
@conditional_page
@cache_control(max_age=FILE_MAX_AGE_SECONDS)
@csp_override({})
@xframe_options_exempt
def serve_file(request: HttpRequest, name: str) -> HttpResponse:
    """Serve a module or a style sheet. It gets no headers that apply only to pages, since each costs bytes on 2G."""
    return _create_file_response(request, name)


@csp_override(MODEL_WORKER_CSP)
@app_view
def serve_model_worker(request: HttpRequest) -> HttpResponse:
    return _create_file_response(request, "model-worker.js")


@app_view
def serve_catalogue(request: HttpRequest, code: str) -> HttpResponse:
    if code not in languages.list_languages():
        raise Http404
    return JsonResponse(catalogues.get_catalogue(code), json_dumps_params={"ensure_ascii": False})


@app_view
def serve_manifest(request: HttpRequest) -> HttpResponse:
    manifest = {
        "name": "Spadework",
        "start_url": "./",
        "display": "standalone",
        "theme_color": assets.THEME_COLOUR,
        "background_color": "#ffffff",
        "icons": [
            {"src": f"icon-{size}.png", "sizes": f"{size}x{size}", "type": "image/png", "purpose": "any maskable"}
            for size in assets.ICON_SIZES
        ],
    }
    return JsonResponse(manifest, content_type="application/manifest+json")


@app_view
def serve_icon(request: HttpRequest, size: int) -> HttpResponse:
    if size not in assets.ICON_SIZES:
        raise Http404
    return HttpResponse(assets.render_icon(size), "image/png")


@app_view
def serve_certificate(request: HttpRequest) -> HttpResponse:
    """Serve the CA certificate of `up --lan` as an attachment, since Android installs one only from a saved file."""
    path = settings.HOME / CA_CERTIFICATE_FILE
    if not path.exists():
        raise Http404
    headers = {"Content-Disposition": 'attachment; filename="spadework.crt"'}
    return HttpResponse(path.read_bytes(), "application/x-x509-ca-cert", headers=headers)
