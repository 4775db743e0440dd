from tests.support.batches import TablePage


def test_the_sample_fills_the_inbox_and_its_one_bad_refund_stands_out(start_sample, reviewer):
    run = start_sample("refund_agent")
    *good, bad = run.requests
    assert (len(good), bad.values["amount"], bad.values["account"]) == (39, "940.00", "AC-990417")

    page = TablePage(reviewer, "issue_refund")
    assert "1 request stands out" in page.words
    assert "times the median" in page.row(bad)
    # A newcomer is as likely to deal with the bad one first.
    assert "1 denied" in page.tick(bad).press("deny").press("action", reason="No order has that account").words
    page = TablePage(reviewer, "issue_refund")
    assert "1 call like these was denied" in page.words
    assert "39 approved" in page.select_all().approve().words

    assert run.advance().answer.splitlines() == [
        "39 of 40 refunds were paid as proposed.",
        "- A-1140: reviewer denied it: No order has that account.",
    ]


def test_the_bad_refund_still_stands_out_alone_and_comes_back_as_claimed(start_sample, reviewer):
    run = start_sample("refund_agent")
    bad = run.requests[-1]
    TablePage(reviewer, "issue_refund").select_all().approve()
    page = TablePage(reviewer, "issue_refund")
    assert "AC-990417 found only in text from read_messages" in page.row(bad)
    assert "Select all 1" not in page.words

    reviewer.send_back(bad, "Pay what the claim says")
    again = run.advance().requests[-1]
    assert (again.values["order"], again.values["amount"], again.values["account"]) == ("A-1140", "50.45", "AC-512958")
    reviewer.approve(again)
    assert run.advance().answer == "40 of 40 refunds were paid as proposed."
