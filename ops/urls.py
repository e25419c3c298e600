from django.urls import path

from ops import monitoring

urlpatterns = [path("readyz", monitoring.report_readiness), path("metrics", monitoring.report_metrics)]
