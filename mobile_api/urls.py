from django.urls import URLPattern, URLResolver, include, path
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import conditional_page
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from backend.maps.downloads import MID_INFRARED_FORMAT, SAMPLES_FORMAT, SPECTRA_FORMAT
from mobile_api.app import urls as app_urls
from mobile_api.openrosa import urls as openrosa_urls
from mobile_api.views.base_maps import BaseMapViewSet
from mobile_api.views.campaigns import CampaignDetailViewSet, PersonalDataViewSet, PlaceViewSet
from mobile_api.views.health import check_health
from mobile_api.views.joining import CollectSetupViewSet, JoinViewSet
from mobile_api.views.lab import InstrumentViewSet, LabBatchViewSet, SampleViewSet
from mobile_api.views.maps import MapViewSet
from mobile_api.views.observations import ObservationFileViewSet, ObservationListViewSet, ObservationUpdateViewSet
from mobile_api.views.ogc import OgcCollectionViewSet, OgcServiceViewSet
from mobile_api.views.phone_models import PhoneModelViewSet
from mobile_api.views.place_feed import PlaceFeedViewSet
from mobile_api.views.places import PlaceRecordViewSet
from mobile_api.views.reference_photos import ReferencePhotoViewSet
from mobile_api.views.soil_maps import SamplingPlanViewSet, SoilMapViewSet
from mobile_api.views.sync import SyncViewSet

observation_patterns = [
    path("feedback", ObservationUpdateViewSet.as_view({"post": "submit_feedback"})),
    path("amendments", ObservationUpdateViewSet.as_view({"post": "create_amendment"})),
    path("exclusion", ObservationUpdateViewSet.as_view({"put": "set_exclusion", "delete": "clear_exclusion"})),
    path(
        "files/<int:number>", ObservationFileViewSet.as_view({"get": "download_original"}), name="observation-original"
    ),
    path("files/<int:number>/picture", ObservationFileViewSet.as_view({"get": "get_image"})),
    path("files/<int:number>/thumbnail", ObservationFileViewSet.as_view({"get": "get_thumbnail"})),
    path("files/<int:number>/readings", ObservationFileViewSet.as_view({"get": "get_readings"})),
    path("verdict", ObservationUpdateViewSet.as_view({"put": "set_soil_override"})),
    path(
        "drawings/<of>/<name>", ObservationFileViewSet.as_view({"get": "get_rendering"}), name="observation-rendering"
    ),
]
campaign_patterns: list[URLPattern | URLResolver] = [
    path("observations", gzip_page(ObservationListViewSet.as_view({"get": "list", "post": "create"}))),
    path("observations/<uuid:id>", ObservationListViewSet.as_view({"get": "retrieve"}), name="observation"),
    path("observations/<uuid:id>/", include(observation_patterns)),
    path("observation-batches", SyncViewSet.as_view({"post": "submit_batch"})),
    path("changes", gzip_page(SyncViewSet.as_view({"get": "list_changes"}))),
    path("phone-models/<slug:kind>", gzip_page(conditional_page(PhoneModelViewSet.as_view({"get": "retrieve"})))),
    path("phone-models/<slug:kind>/files/<slug:sha256>", PhoneModelViewSet.as_view({"get": "download_file"})),
    path("collect.png", CollectSetupViewSet.as_view({"get": "retrieve"})),
    path("tiles/<int:z>/<int:x>/<int:y>.mvt", MapViewSet.as_view({"get": "get_tile"})),
    path("summary", gzip_page(MapViewSet.as_view({"get": "get_summary"}))),
    path("zone-layers", MapViewSet.as_view({"get": "list_zone_layers"})),
    path("zone-layers/<int:layer_id>/estimates.<slug:extension>", MapViewSet.as_view({"get": "export_zone_estimates"})),
    path("export.<slug:extension>", MapViewSet.as_view({"get": "export_observations"})),
    *(
        path(f"{name}.csv", MapViewSet.as_view({"get": "export_table"}), {"format_name": name})
        for name in (SAMPLES_FORMAT, SPECTRA_FORMAT, MID_INFRARED_FORMAT)
    ),
    path("analysed-samples/<uuid:id>", MapViewSet.as_view({"get": "get_sample"})),
    path("soil-maps", gzip_page(conditional_page(SoilMapViewSet.as_view({"get": "list"})))),
    path("soil-maps/versions", SoilMapViewSet.as_view({"get": "list_versions"})),
    path("soil-maps/at", SoilMapViewSet.as_view({"get": "list_point_predictions"})),
    path("soil-maps/<int:pk>/tiles/<int:z>/<int:x>/<int:y>.png", SoilMapViewSet.as_view({"get": "get_tile"})),
    path("sampling-plans", gzip_page(conditional_page(SamplingPlanViewSet.as_view({"get": "list"})))),
    path("sampling-plans/<int:pk>.<slug:extension>", SamplingPlanViewSet.as_view({"get": "export_plan"})),
    path("reference-photos", gzip_page(conditional_page(ReferencePhotoViewSet.as_view({"get": "list"})))),
    path("reference-photos/<uuid:id>.jpg", ReferencePhotoViewSet.as_view({"get": "get_image"})),
    path("my-data", PersonalDataViewSet.as_view({"get": "download_data", "delete": "erase_data"})),
    path("places", gzip_page(PlaceViewSet.as_view({"get": "list", "post": "create"}))),
    path("place-changes", gzip_page(PlaceFeedViewSet.as_view({"get": "list_changes"}))),
    path("place-keys", gzip_page(PlaceFeedViewSet.as_view({"get": "list_keys"}))),
    path(
        "places/<path:code>/report", gzip_page(PlaceRecordViewSet.as_view({"get": "get_report"})), name="place-report"
    ),
    path("places/<path:code>", gzip_page(PlaceRecordViewSet.as_view({"get": "retrieve"}))),
    path("samples", gzip_page(SampleViewSet.as_view({"get": "list", "post": "create", "delete": "delete_by_code"}))),
    path("samples/worth-sending", SampleViewSet.as_view({"get": "select_for_lab"}, pagination_class=None)),
    path("instruments", InstrumentViewSet.as_view({"get": "list", "post": "create"})),
    path("lab-batches", LabBatchViewSet.as_view({"get": "list", "post": "create"})),
    path("lab-batches/jobs/<int:pk>", LabBatchViewSet.as_view({"get": "retrieve_job"})),
    path("lab-batches/<int:pk>", LabBatchViewSet.as_view({"get": "retrieve", "delete": "withdraw_batch"})),
    path("lab-batches/<int:pk>/reinstate", LabBatchViewSet.as_view({"post": "reinstate_batch"})),
]
ogc_patterns = [
    path("", OgcServiceViewSet.as_view({"get": "get_landing_page"})),
    path("api", OgcServiceViewSet.as_view({"get": "get_api_definition"})),
    path("conformance", OgcServiceViewSet.as_view({"get": "get_conformance"})),
    path("collections", OgcServiceViewSet.as_view({"get": "list_collections"})),
    path("collections/<slug:slug>", OgcCollectionViewSet.as_view({"get": "get_collection"})),
    path("collections/<slug:slug>/schema", OgcCollectionViewSet.as_view({"get": "get_logical_schema"})),
    path("collections/<slug:slug>/feature-schema", OgcCollectionViewSet.as_view({"get": "get_feature_schema"})),
    path("collections/<slug:slug>/items", OgcCollectionViewSet.as_view({"get": "list_items"})),
    path("collections/<slug:slug>/items/<uuid:id>", OgcCollectionViewSet.as_view({"get": "get_item"})),
]
urlpatterns = [
    path("ogc/", include(ogc_patterns)),
    path("healthz", check_health),
    path("api/schema", SpectacularAPIView.as_view(), name="schema"),
    path("api/docs", SpectacularSwaggerSplitView.as_view(url_name="schema")),
    path("app/", include(app_urls)),
    path("openrosa/<token>/", include(openrosa_urls)),
    path("api/v1/base-maps/<uuid:id>/<int:z>/<int:x>/<int:y>", BaseMapViewSet.as_view({"get": "get_tile"})),
    path("api/v1/invitation", JoinViewSet.as_view({"post": "look_up_invitation"})),
    path("api/v1/join", JoinViewSet.as_view({"post": "join_campaign"})),
    path(
        "api/v1/campaigns/<slug:slug>", gzip_page(conditional_page(CampaignDetailViewSet.as_view({"get": "retrieve"})))
    ),
    path("api/v1/campaigns/<slug:slug>/", include(campaign_patterns)),
]
