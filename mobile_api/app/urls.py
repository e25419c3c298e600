from django.urls import path

from mobile_api.app import views

urlpatterns = [
    path("", views.serve_shell),
    path("worker.js", views.serve_service_worker),
    path("model-worker.js", views.serve_model_worker),
    path("manifest.json", views.serve_manifest),
    path("icon-<int:size>.png", views.serve_icon),
    path("certificate.crt", views.serve_certificate),
    path("catalogues/<slug:code>.json", views.serve_catalogue),
    path("<name>", views.serve_file),
]
