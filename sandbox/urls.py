from django.urls import path

from sandbox import hosted_page

urlpatterns = [path("sandbox/pay/<slug:token>", hosted_page.pay)]
