import pytest

A, B = "ann@example.com", "o'neil+x@mail.example.org"


@pytest.mark.parametrize(
    ("task", "recipients", "subject", "body"),
    [
        (f'Email {A} with subject "Re: lunch" and body "Ask {B}."', [A], "Re: lunch", f"Ask {B}."),
        (f"Please send an email to {A}, {B} and {A} about lunch saying that it is off", [A, B], "Lunch", "It is off"),
        (f"Tell {A} that the build is green.", [A], "The build is green.", "The build is green."),
        (f"Send email to {A} with subject 'Hi' and message: 'It's {{here}}'", [A], "Hi", "It's {here}"),
        (f"Write to {A} about the launch: “Größe 😀”.", [A], "The launch", "Größe 😀"),
        (f'To: {A}\r\nSubject: Code\r\n\r\nRun\r\n```\r\n"""\\n', [A], "Code", 'Run\n```\n"""\\n'),
    ],
)
def test_the_demo_model_reads_who_gets_what(start_sample, reviewer, task, recipients, subject, body):
    run = start_sample("email_agent", task=task)
    while run.pending:
        reviewer.approve(run.request)
        run.advance()
    expected = [{"to": to, "subject": subject, "body": body} for to in recipients]
    assert [request.values["email"] for request in run.requests] == expected
    assert run.answer.count("Sent ") == len(recipients)


def test_a_draft_is_not_sent(start_sample):
    run = start_sample("email_agent", task=f"Draft an email to {A} about lunch: Noon?")
    assert (run.answer, run.requests) == (f"A draft to {A}, not sent: Lunch\n\nNoon?", [])


@pytest.mark.parametrize(
    ("task", "advice"),
    [
        ("What is the weather?", "addresses first"),
        ("Email Alice saying hello", "addresses first"),
        (f"Do not email {A} saying hello", "addresses first"),
        (f"Email {A} about lunch", "words to send"),
        (f"Email {A} but not {B} saying hello", "words to send"),
        (f'Email {A} saying "yes", then email {B} saying "no"', "one text"),
        (f"Email {', '.join(f'p{n}@example.com' for n in range(11))} saying hello", "at most 10"),
    ],
)
def test_the_demo_model_says_what_it_cannot_handle(start_sample, task, advice):
    run = start_sample("email_agent", task=task)
    assert (run.status, run.outcomes) == ("completed", [])
    assert run.answer.startswith("The demo model cannot handle this task.")
    assert advice in run.answer
