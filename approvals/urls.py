"""The URLs of every page in `approvals`."""

from allauth.account import views as allauth_views
from django.urls import path

from approvals.views import notifications
from approvals.views.accounts import passkeys, sign_in, sso
from approvals.views.audit import views as audit
from approvals.views.inbox import batches
from approvals.views.inbox import views as inbox
from approvals.views.people import views as people
from approvals.views.rules import views as rules

urlpatterns = [
    # Inbox
    path("inbox", inbox.inbox, name="inbox"),
    path("inbox/batch", batches.BatchPage.as_view(), name="batch"),
    path("inbox/batch/live", batches.live, name="batch_live"),
    path("inbox/batch/result", batches.result, name="batch_result"),
    path("inbox/count", inbox.count, name="inbox_count"),
    path("inbox/rows", inbox.rows, name="inbox_rows"),
    path("requests/<uuid:request_id>", inbox.RequestPage.as_view(), name="request"),
    path("requests/<uuid:request_id>/live", inbox.live, name="request_live"),
    path("requests/<uuid:request_id>/images/<slug:sha256>", inbox.image, name="request_image"),
    # Signing in. allauth's own URLs are left out: there is no sign-up, and every change must be audited.
    path("sign-in", sign_in.SignIn.as_view(), name="account_login"),
    path("sign-in/<secret>", sign_in.sign_in_link, name="sign_in_link"),
    path("sign-out", allauth_views.logout, name="account_logout"),
    path("sso", sso.start, name="sso"),
    path("sso/callback", sso.callback, name="sso_callback"),
    path("set-up/<secret>", sign_in.set_up, name="set_up"),
    path("password", sign_in.change_password, name="account_change_password"),
    path("password/forgot", sign_in.forgot, name="forgot_password"),
    path("password/<secret>", sign_in.choose_password, name="choose_password"),
    # Passkeys
    path("account/passkeys", passkeys.manage, name="passkeys"),
    path("account/passkeys/confirm", passkeys.confirm, name="passkey_confirm"),
    path("account/passkeys/add", passkeys.add, name="passkey_add"),
    path("people/passkeys/<int:pk>/remove", passkeys.remove, name="passkey_remove"),
    path("passkey", passkeys.sign_in, name="passkey_sign_in"),
    # People
    path("account", people.account, name="account"),
    path("account/slack", people.slack_code, name="slack_code"),
    path("people", people.people_list, name="people"),
    path("people/invite", people.invite, name="invite"),
    path("people/<int:pk>", people.person, name="person"),
    path("people/<int:pk>/edit", people.edit, name="person_edit"),
    path("people/<int:pk>/deactivate", people.deactivate, name="person_deactivate"),
    path("people/<int:pk>/reactivate", people.reactivate, name="person_reactivate"),
    path("people/<int:pk>/link", people.password_link, name="person_link"),
    path("people/<int:pk>/unlink", people.unlink, name="person_unlink"),
    path("people/<int:pk>/slack/unlink", people.unlink_slack, name="slack_unlink"),
    path("people/<int:pk>/tokens/new", people.new_token, name="token_new"),
    path("people/<int:pk>/stand-ins/new", people.new_stand_in, name="stand_in_new"),
    path("people/tokens/<int:pk>/revoke", people.revoke_token, name="token_revoke"),
    path("people/stand-ins/<int:pk>/revoke", people.revoke_stand_in, name="stand_in_revoke"),
    path("people/teams", people.teams, name="teams"),
    path("people/teams/new", people.add_team, name="team_new"),
    path("people/teams/<int:pk>/remove", people.remove_team, name="team_remove"),
    path("people/services", people.services, name="services"),
    path("people/services/new", people.add_service, name="service_new"),
    # Audit log
    path("audit", audit.log, name="audit"),
    path("audit/overview", audit.overview, name="audit_overview"),
    path("audit/verify", audit.verify, name="audit_verify"),
    path("audit/evidence", audit.evidence, name="audit_evidence"),
    path("audit/download/log", audit.download_log, name="download_log"),
    path("audit/download/csv", audit.download_csv, name="download_csv"),
    path("audit/download/checkpoint", audit.download_checkpoint, name="download_checkpoint"),
    path("audit/download/evidence/<uuid:request_id>", audit.download_evidence, name="download_evidence"),
    path("audit/<int:seq>", audit.entry, name="audit_entry"),
    # Rules
    path("rules", rules.rules, name="rules"),
    path("rules/new", rules.EditorPage.as_view(), name="rule_new"),
    path("rules/<uuid:key>", rules.rule, name="rule"),
    path("rules/<uuid:key>/meters", rules.meters, name="rule_meters"),
    path("rules/<uuid:key>/change", rules.EditorPage.as_view(), name="rule_change"),
    path("rules/<uuid:key>/remove", rules.remove, name="rule_remove"),
    # Notifications
    path("notifications", notifications.choices, name="notifications"),
    path("notifications/test", notifications.test_email, name="test_email"),
    path("notifications/destinations", notifications.destinations, name="destinations"),
    path("notifications/destinations/new/<slug:channel>", notifications.add, name="add_destination"),
    path("notifications/destinations/<int:destination_id>/test", notifications.test, name="test_destination"),
    path("notifications/destinations/<int:destination_id>/remove", notifications.remove, name="remove_destination"),
    path("notifications/log", notifications.log, name="deliveries"),
    path("notifications/log/retry", notifications.retry, name="retry_deliveries"),
    path("notifications/log/<int:delivery_id>/retry", notifications.retry, name="retry_delivery"),
]
