from urllib.parse import urlsplit

from django.contrib.staticfiles import finders
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.csp import CSP
from django.views.decorators.cache import never_cache
from django.views.decorators.csp import csp_override
from django.views.decorators.http import require_safe

from backend.campaigns.permissions import get_curated_campaigns, get_member_campaigns
from backend.maps.base_maps import TileSource, get_tile_source


def _build_content_security_policy(tile_source: TileSource | None) -> dict[str, list[str]]:
    """Return the map page's policy, which also allows the origin of a tile provider."""
    sources = [CSP.SELF, "blob:", "data:"]
    tile_url = urlsplit(tile_source["url"] if tile_source else "")
    if tile_url.netloc:
        sources.append(f"{tile_url.scheme}://{tile_url.netloc}")
    return {"default-src": sources, "script-src": [CSP.SELF], "frame-ancestors": [CSP.NONE]}


@require_safe
@never_cache
def render_map_page(request: HttpRequest) -> HttpResponse:
    """Render the map page. It contains no observations: its script calls the API with a session or a token."""
    tile_source = get_tile_source()
    curated_campaigns = get_curated_campaigns(request.user).values_list("slug", "pk")
    page = {
        "campaigns": list(get_member_campaigns(request.user).order_by("-id").values_list("slug", "name")),
        "consoleUrls": {slug: reverse("admin:campaign_home", args=[pk]) for slug, pk in curated_campaigns},
        "hasSession": request.user.is_authenticated,
        "baseMap": tile_source,
    }
    context = {"page": page, "has_library": finders.find("maps/vendor/maplibre-gl.mjs")}
    render_with_policy = csp_override(_build_content_security_policy(tile_source))(render)
    response = render_with_policy(request, "maps/map.html", context)
    response["Referrer-Policy"] = "strict-origin"  # OpenStreetMap's tile servers require a referrer
    return response
