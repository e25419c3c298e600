from django.urls import path

from mobile_api.openrosa import views

urlpatterns = [
    path("formList", views.list_forms),
    path("forms/<slug:kind>.xml", views.download_form),
    path("submission", views.receive_submission),
]
