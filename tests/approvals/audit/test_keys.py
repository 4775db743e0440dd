import pytest

from approvals.audit.models import Entry, Keys


@pytest.mark.parametrize(("setting", "name"), [("SECRET_KEY", "SAYSO_SECRET_KEY"), ("SAYSO_SIGNING_KEY",) * 2])
def test_a_host_with_another_key_signs_nothing_until_it_is_adopted(audit, settings, setting, name):
    audit("checkpoint")
    setattr(settings, setting, "some other long random text")
    assert audit("checkpoint").startswith(f"Exit 1: This host differs from the installation in {name}.")
    assert audit("key").startswith("Exit 1")

    assert audit("key", "--adopt") == audit("key", "--adopt") == f"{Keys.objects.get().public_key}\n"
    assert Entry.objects.get(action="keys.changed").data["changed"] == [name]
    assert audit("verify", checkpoint=audit("checkpoint")).startswith("No fault")
    assert "other long" not in audit("export")


def test_an_earlier_keys_checkpoint_verifies_only_with_that_key(audit, auditor, settings):
    old_key, checkpoint = audit("key").strip(), audit("checkpoint")
    settings.SAYSO_SIGNING_KEY = "some other long random text"
    audit("key", "--adopt")
    assert audit("verify", checkpoint=checkpoint).startswith(f"Exit 1: The checkpoint names the key {old_key}")
    assert audit("verify", "--key", old_key.upper(), checkpoint=checkpoint).startswith("No fault")
    assert old_key in auditor.client.get("/audit/evidence").text
