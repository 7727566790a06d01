from django.conf import settings
from django.contrib import admin
from django.urls import include, path

urlpatterns = [
    *([path("", include("sandbox.urls"))] if settings.SANDBOX else []),
    path("admin/", admin.site.urls),
    path("", include("backoffice.urls")),
    path("", include("api.urls")),
    path("", include("portal.urls")),
]
