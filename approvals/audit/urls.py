from django.urls import path

from approvals.audit import views

urlpatterns = [
    path("audit", views.log, name="audit"),
    path("audit/overview", views.overview, name="audit_overview"),
    path("audit/verify", views.verify, name="audit_verify"),
    path("audit/<int:seq>", views.entry, name="audit_entry"),
]
