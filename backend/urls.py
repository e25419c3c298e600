from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from backend.maps.views import render_map_page

admin.site.site_header = admin.site.site_title = "Spadework"
admin.site.index_title = "Campaigns"
admin.site.enable_nav_sidebar = False
admin.site.site_url = "/map/"

handler404 = "mobile_api.errors.handle_not_found"
urlpatterns = [
    path("", RedirectView.as_view(pattern_name="admin:index")),
    path("", include("mobile_api.urls")),
    path("", include("ops.urls")),
    path("map/", render_map_page, name="map"),
    path("review/", include("labeling.urls")),
    path("admin/password_reset/", include("backend.curation.password_reset")),
    path("admin/", admin.site.urls),
]
