from django.apps import AppConfig


class SoilMapsConfig(AppConfig):
    name = "backend.soilmaps"
    verbose_name = "Soil maps"
