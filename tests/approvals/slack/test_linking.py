import json
import re
from pathlib import Path

import pytest

from approvals import people
from approvals.accounts.models import Link, SlackIdentity
from approvals.audit.models import Entry
from approvals.core.errors import Conflict, Forbidden
from approvals.people.slack import issue_code
from approvals.slack.interactions import handle


def send(slack, member, text, **more):
    """The direct message that answers a command."""
    handle(*slack.command(member, text, **more))
    assert slack.messages[-1]["channel"] == member.replace("U", "D", 1)
    return slack.messages[-1].words


def history():
    return list(Entry.objects.filter(action__startswith="slack.").values_list("action", "actor", "via"))


def test_a_code_from_the_account_page_links_once(slack, reviewer):
    command, text = re.search(r"(/\w+) (link [\w-]+)", reviewer.client.post("/account/slack").text).groups()
    assert text.split()[1] not in str([*Link.objects.values(), *Entry.objects.values()])
    assert "linked to the Sayso account reviewer" in send(slack, "U100", text)
    assert "wrong, used or expired" in send(slack, "U200", text)
    assert "U100" in reviewer.client.get("/account").text
    assert history() == [("slack.linked", "reviewer", "slack")]

    manifest = re.search(r"```json\n(.*?)```", (Path(__file__).parents[3] / "docs/slack.md").read_text(), re.DOTALL)
    assert json.loads(manifest[1])["features"]["slash_commands"][0]["command"] == command


def test_only_the_latest_code_works_and_not_for_long(slack, reviewer, clock):
    older, newer = (issue_code(by=reviewer.actor) for _ in range(2))
    signing_in = people.issue_link(Link.Purpose.SIGN_IN, reviewer.user)
    for code in (older, signing_in, "\0"):
        assert "wrong, used or expired" in send(slack, "U100", f"link {code}")
    assert reviewer.client.get(f"/password/{newer}").status_code == 404
    clock.advance(601)
    assert "wrong, used or expired" in send(slack, "U100", f"link {newer}")
    assert "press Link Slack" in send(slack, "U100", "")
    assert not SlackIdentity.objects.exists()


def test_a_link_is_one_to_one(slack, linked, reviewer, finance1, bot):
    member, code = linked(reviewer), issue_code(by=finance1.actor)
    with pytest.raises(Conflict, match="Unlink it first"):
        issue_code(by=reviewer.actor)
    with pytest.raises(Forbidden, match="service account"):
        issue_code(by=bot.actor)
    assert "linked to the account reviewer already" in send(slack, member, f"link {code}")
    assert "account finance1" in send(slack, member, f"link {code}", workspace="T2")


def test_the_person_or_an_admin_unlinks(slack, linked, reviewer, finance1, admin):
    path = f"/people/{reviewer.user.pk}/slack/unlink"
    assert "no longer linked" in send(slack, linked(reviewer), "unlink")
    for person in (reviewer, admin):
        linked(reviewer)
        assert finance1.client.post(path).status_code == 403
        person.client.post(path)
        assert not SlackIdentity.objects.exists()
    assert [each[1:] for each in history()[1::2]] == [
        ("reviewer", "slack"),
        ("reviewer", "browser"),
        ("admin", "browser"),
    ]


def test_deactivating_ends_a_link_and_a_code_for_good(slack, linked, reviewer, finance1, admin):
    member, code = linked(reviewer), issue_code(by=finance1.actor)
    for person in (reviewer, finance1):
        people.deactivate(person.user, by=admin.actor)
        people.reactivate(person.user, by=admin.actor)
    assert "not linked" in send(slack, member, "")
    assert "wrong, used or expired" in send(slack, "U200", f"link {code}")
