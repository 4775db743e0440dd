import subprocess

from tests.support.installation import SAYSO


def test_an_export_verifies_on_a_computer_that_has_only_the_public_key(installation, tmp_path_factory):
    installation.skip_migrating()
    installation.command("adduser", "bot", "--role=reviewer", "--team=Zoë 財務", "--token")
    key, elsewhere = installation.command("audit", "key").stdout.strip(), tmp_path_factory.mktemp("auditor")
    (elsewhere / "checkpoint").write_text(installation.command("audit", "checkpoint").stdout)
    export = installation.command("audit", "export", PYTHONIOENCODING="ascii", LC_ALL="C").stdout
    assert "Zoë 財務" in export

    def verify(*arguments):
        command = [SAYSO, "audit", "verify", "-", "--checkpoint", "checkpoint", *arguments]
        return subprocess.run(command, input=export.encode("utf-16"), cwd=elsewhere, env={}, capture_output=True)

    assert verify("--key", key).returncode == 0
    assert b"Give it with --key" in verify().stderr
    assert [path.name for path in elsewhere.iterdir()] == ["checkpoint"]
    installation.command("audit", "verify", "-", "--checkpoint", elsewhere / "checkpoint", stdin=export)


def test_a_site_or_worker_with_another_key_says_so_and_stops(installation):
    installation.command("audit", "key")
    installation.env["SAYSO_SIGNING_KEY"] = "another host's long random text"
    for program, *arguments in (
        ("sayso", "serve", "--port", str(installation.port)),
        ("daphne", "--port", str(installation.port), "hitl_project.asgi:application"),
        ("celery", "-A", "hitl_project", "worker"),
    ):
        options = {"env": installation.env, "cwd": installation.folder, "capture_output": True, "text": True}
        done = subprocess.run([SAYSO.with_name(program), *arguments], timeout=60, **options)
        assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
        assert "differs from the installation in SAYSO_SIGNING_KEY" in done.stderr
    installation.command("audit", "key", "--adopt")
    installation.serve()
