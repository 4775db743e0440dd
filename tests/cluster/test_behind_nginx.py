import pytest
from playwright.sync_api import expect

from tests.support.cluster import PASSWORD
from tests.support.ports import free_port
from tests.support.servers import Nginx

pytestmark = pytest.mark.xdist_group("cluster")


def sign_in(window, url):
    page = window(ignore_https_errors=True)
    page.goto(url)
    page.get_by_label("Name").fill("person")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    return page


def test_sign_in_decisions_and_sockets_work_from_sayso_url_alone(cluster, start, window):
    run = start()
    with Nginx(cluster.public_port, [web.port for web in cluster.webs]) as nginx:
        request = sign_in(window, link := run.pending()["url"])
        assert link.startswith(f"{nginx.url}/")
        expect(request).to_have_url(link)
        trace = request.context.new_page()
        trace.goto(f"{nginx.url}/runs/{run.id}")
        expect(trace.locator("#connection")).to_have_text("Live")

        request.get_by_role("button", name="Approve", exact=True).click()
        expect(trace.get_by_text("Done.").first).to_be_visible()
        run.assert_paid_once_and_asked_once()


def test_another_port_than_that_of_sayso_url_is_named(cluster, window):
    with Nginx(free_port(), [web.port for web in cluster.webs]) as nginx:
        page = sign_in(window, nginx.url)
        expect(page.get_by_role("main")).to_contain_text(f"SAYSO_URL is {cluster.env['SAYSO_URL']}")
