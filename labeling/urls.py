from django.urls import path

from labeling import views, welcome

urlpatterns = [
    path("welcome/<signed_code>", welcome.show_welcome_page, name="welcome"),
    path("pictures/<signed_value>.jpg", views.serve_image, name="review-image"),
    path("webhooks/<signed_value>", views.receive_webhook, name="review-webhook"),
]
