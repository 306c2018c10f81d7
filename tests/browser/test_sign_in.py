"""Team sign-in and sign-out, against an OIDC provider on loopback."""

import io
import os
import random
import re
import shutil
import subprocess
import zipfile
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from leafsim.filesystem import APP_ROOT
from leafsim.ingest import UploadedFile
from leafsim.presentation.messages import SALES_CSV_TEMPLATE
from leafsim.storage import inventory, market_repository
from leafsim.storage.database import DATABASE_FILE, Database
from tests.browser.page_actions import (
    M4_QUERY,
    click_control,
    download_file,
    enter_value,
    locate_price,
    navigate_to_page,
    select_row,
    upload_file,
)
from tests.factories import make_csv_upload, make_dealer_sales
from tests.server_helpers import (
    STREAMLIT_COMMAND,
    find_free_port,
    run_dashboard,
    run_server,
    wait_for_idle,
    write_secrets,
)

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
WORK_ACCOUNT = {"email_verified": True, "hd": "team.example"}
CLAIMS_BY_EMAIL = {
    "anna@team.example": WORK_ACCOUNT,
    "ben@team.example": WORK_ACCOUNT,
    "personal@team.example": {"email_verified": True},
    # Microsoft's tokens are this long, which is more than nginx takes unless told.
    "long@team.example": {"email_verified": True, "hd": "team.example", "name": random.Random(0).randbytes(900).hex()},
}


@pytest.fixture(scope="module")
def provider(browser, tmp_path_factory):
    """Yield the OIDC provider, which runs in its own environment because it needs an older Authlib."""
    uv = os.environ.get("UV") or shutil.which("uv") or pytest.skip("uv is not installed")
    tool = [uv, "tool", "run", "--with", "authlib<1.10", "oidc-provider-mock@0.4.8", "--port={port}"]
    with run_server(
        tool, tmp_path_factory.mktemp("provider"), health_path=".well-known/openid-configuration"
    ) as running_server:
        for email, claims in CLAIMS_BY_EMAIL.items():
            requests.put(f"{running_server.url}users/{email}", json=claims | {"email": email}).raise_for_status()
        yield running_server


def format_team_secrets(provider_url, url):
    return f"""
        [auth]
        redirect_uri = "{url}oauth2callback"
        cookie_secret = "{"s" * 64}"
        client_id = "leafsim"
        client_secret = "secret"
        server_metadata_url = "{provider_url}.well-known/openid-configuration"
        [access]
        allowed = ["@team.example"]
        """


@contextmanager
def run_team_server(provider_url, data_directory, directory):
    port = find_free_port()
    secrets = write_secrets(directory, format_team_secrets(provider_url, f"http://127.0.0.1:{port}/"))
    with run_server(STREAMLIT_COMMAND, data_directory, port, cwd=directory) as running_server:
        running_server.home, running_server.secrets = data_directory, secrets
        yield running_server


@pytest.fixture(scope="module")
def team(provider, tmp_path_factory, copy_guide_market):
    data_directory = copy_guide_market(tmp_path_factory.mktemp("team"))
    with run_team_server(provider.url, data_directory, data_directory) as running_server:
        yield running_server
        assert "Traceback" not in running_server.output()


@pytest.fixture
def create_context(browser):
    """Yield a factory of browser contexts that share no cookies."""
    contexts = []

    def create_isolated_context():
        context = browser.new_context(ignore_https_errors=True)
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())  # the provider's styles
        contexts.append(context)
        return context

    yield create_isolated_context
    for context in contexts:
        context.close()


def open_tab(context, url):
    page = context.new_page()
    page.goto(url)
    return page


def locate_sign_in_button(page):
    return page.get_by_role("button", name="Sign in")


def authorize_at_provider(page, email):
    page.locator("input[name=sub]:visible").fill(email)
    page.get_by_role("button", name="Authorize", exact=True).click()


def sign_in(context, url, email="anna@team.example"):
    page = open_tab(context, url)
    locate_sign_in_button(page).click()
    authorize_at_provider(page, email)
    page.get_by_test_id("stButton").first.wait_for()
    wait_for_idle(page)
    return page


def get_download_url(page):
    navigate_to_page(page, "Data")
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Download a template").click()
    return download_info.value.url


def test_access_requires_allowed_account(team, create_context):
    anonymous = open_tab(create_context(), team.url + "market")
    expect(locate_sign_in_button(anonymous)).to_be_visible()
    expect(anonymous.get_by_test_id("stTopNavLink")).to_have_count(0)

    outsider = sign_in(create_context(), team.url, "personal@team.example")
    expect(outsider.get_by_text("is not on this team's list")).to_be_visible()
    expect(locate_price(outsider)).to_have_count(0)

    member = sign_in(create_context(), team.url + "sales")
    link = get_download_url(member)
    assert [page.request.get(link).status for page in (member, outsider, anonymous)] == [200, 403, 403]
    assert requests.get(link + "?/static/media/").status_code == 403


def test_sign_in_preserves_link_after_denial(team, create_context):
    page = open_tab(create_context(), team.url + M4_QUERY)
    locate_sign_in_button(page).click()
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_role("heading", name="The sign-in was refused")).to_be_visible()
    page.get_by_role("link", name="Try again").click()
    locate_sign_in_button(page).click()
    authorize_at_provider(page, "anna@team.example")
    expect(page.get_by_role("textbox", name="Mileage")).to_have_value("32,866")
    assert parse_qs(urlsplit(page.url).query)["model"] == ["M4"]


def test_callback_redirect_stays_on_origin(team, create_context):
    page = open_tab(create_context(), team.url)
    with page.expect_request("**/auth/login?*") as request_info:
        locate_sign_in_button(page).click()
    start = request_info.value.url.partition("&link=")[0]
    for link in ("//example.com/", "https://example.com/", "@example.com/", "/\r\nX: y"):
        with requests.Session() as visitor:
            form = visitor.get(start, params={"link": link})
            callback = visitor.post(form.url, data={"sub": "ben@team.example"}, allow_redirects=False)
            back = visitor.get(callback.headers["location"], allow_redirects=False)
            assert back.headers["location"].startswith(team.url)


def test_sign_in_reports_unreachable_provider(data_directory, tmp_path, create_context):
    with run_team_server(f"http://127.0.0.1:{find_free_port()}/", data_directory, tmp_path) as running_server:
        page = open_tab(create_context(), running_server.url + "stock?market=a+b")
        locate_sign_in_button(page).click()
        expect(page.get_by_role("heading", name="The sign-in service is not answering")).to_be_visible()
        expect(page.get_by_role("link", name="Try again")).to_have_attribute(
            "href", running_server.url + "stock?market=a+b"
        )
        page.goto(running_server.url + "oauth2callback?state=stale&code=1")
        expect(page.get_by_role("heading", name="The sign-in did not finish")).to_be_visible()


def test_sign_out_revokes_sessions_on_all_servers(team, provider, tmp_path, create_context):
    with run_team_server(provider.url, team.home, tmp_path) as second_server:
        laptop, copy = create_context(), create_context()
        first_tab = sign_in(laptop, team.url + "sales")
        link = get_download_url(first_tab)
        second_tab = open_tab(laptop, team.url)
        expect(locate_price(second_tab)).to_be_visible()
        copy.add_cookies(laptop.cookies())
        assert copy.request.get(link).status == 200
        phone = sign_in(create_context(), second_server.url)
        colleague = sign_in(create_context(), second_server.url + "sales", "ben@team.example")

        first_tab.get_by_role("button", name="Sign out").first.click()
        for page in (second_tab, phone, open_tab(copy, team.url)):
            expect(locate_sign_in_button(page)).to_be_visible()
            expect(locate_price(page)).to_have_count(0)
        assert copy.request.get(link).status == 403
        assert colleague.request.get(get_download_url(colleague)).status == 200

        locate_sign_in_button(phone).click()
        authorize_at_provider(phone, "anna@team.example")
        expect(locate_price(phone)).to_be_visible()
        assert copy.request.get(link).status == 403


def test_click_after_session_expiry_has_no_effect(team, dealer_market, create_context, monkeypatch):
    monkeypatch.setenv("LEAFSIM_HOME", str(team.home))
    market_repository.save_market(dealer_market)
    page = sign_in(create_context(), team.url + "sales")
    click_control(page, "Delete")
    confirm = page.get_by_role("button", name="Delete permanently")
    expect(confirm).to_be_visible()
    shutil.rmtree(team.home / "sign-ins")
    page.evaluate("button => button.click()", confirm.element_handle())
    expect(page.get_by_text("You have been signed out")).to_be_visible()
    assert market_repository.find_market("small")
    market_repository.delete_market("small")


def test_reconnect_after_sign_out_redirects_to_login(team):
    subprotocols = ["streamlit", "token", "the-earlier-visit"]
    with connect(f"ws://127.0.0.1:{team.port}/_stcore/stream", subprotocols=subprotocols) as tab:
        assert ForwardMsg.FromString(tab.recv(timeout=30)).WhichOneof("type") == "auth_redirect"


def test_invalid_secrets_lock_server_until_corrected(team, create_context):
    page = sign_in(create_context(), team.url + "sales")
    link, valid_secrets = get_download_url(page), team.secrets.read_text()
    try:
        for broken in ("", valid_secrets.replace('allowed = ["@team.example"]', ""), valid_secrets + "a missing comma"):
            team.secrets.write_text(broken)
            assert [requests.get(url).status_code for url in (team.url, link)] == [503, 503]
        expect(page.get_by_role("heading", name="This dashboard is locked")).to_be_visible()
        assert "secrets.toml cannot be read" in team.output()
    finally:
        team.secrets.write_text(valid_secrets)
    page.get_by_role("link", name="Try again").click()
    expect(page.get_by_test_id("stTopNavLink").first).to_be_visible()


def build_nginx_command(directory, port, servers):
    """Return the command that runs the nginx block of docs/hosting.md, with test ports and certificate."""
    manual = (APP_ROOT / "docs" / "hosting.md").read_text(encoding="utf-8")
    site = manual.partition("```nginx")[2].partition("```")[0]
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/leafsim", str(directory))
    site = site.replace(":8501;", f":{servers[0].port};").replace(":8502;", f":{servers[1].port};")
    certificate_command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(certificate_command.split(), cwd=directory, check=True, capture_output=True)
    temp_path_directives = [
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    ]
    (directory / "nginx.conf").write_text(
        f"""
        daemon off; master_process off; pid nginx.pid; user {directory.owner()} {directory.group()};
        events {{}}
        http {{ access_log off; {" ".join(temp_path_directives)} {site} }}
        """
    )
    return [NGINX, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]


@pytest.mark.skipif(not NGINX and not os.environ.get("CI"), reason="nginx is not installed")
def test_documented_nginx_configuration(provider, data_directory, copy_guide_market, tmp_path, create_context):
    port = find_free_port()
    url = f"https://127.0.0.1:{port}/"
    write_secrets(tmp_path, format_team_secrets(provider.url, url))
    copy_guide_market(data_directory)
    with (
        run_dashboard(data_directory, cwd=tmp_path) as first,
        run_dashboard(data_directory, cwd=tmp_path) as second,
        run_server(build_nginx_command(tmp_path, port, [first, second]), data_directory, port, health_path=None),
    ):
        context = create_context()
        page = sign_in(context, url + "sales", "long@team.example")
        assert all(cookie["secure"] for cookie in context.cookies() if cookie["name"].startswith("_streamlit_user"))
        over_nginx_default = make_csv_upload(make_dealer_sales(25_000))
        assert len(over_nginx_default.content) > 2**20
        upload_file(page, over_nginx_default)

        page.goto(url + M4_QUERY)
        link = get_download_url(page)
        assert page.request.get(link).body() == SALES_CSV_TEMPLATE.encode()
        assert create_context().request.get(link).status == 403

        in_use = next(server for server in (first, second) if has_active_sessions(server))
        in_use.stop()
        page.goto(url + M4_QUERY)
        expect(locate_price(page)).to_be_visible()  # from the other server, with no new sign-in


def has_active_sessions(server):
    return not re.search(r"^active_sessions 0$", requests.get(server.url + "_stcore/metrics").text, re.MULTILINE)


def test_two_colleagues_share_one_book(team, create_context):
    anna = sign_in(create_context(), team.url + M4_QUERY)
    ben = sign_in(create_context(), team.url + "appraisals?market=sample", "ben@team.example")
    anna.get_by_role("button", name="Save", exact=True).click()
    expect(anna.get_by_role("button", name="Saved")).to_be_visible()
    ben.reload()
    expect(ben.get_by_text("by anna@")).to_be_visible()
    enter_value(ben, "Paid", 20_000)  # Enter submits the form's first button, Bought
    expect(ben.get_by_text("Bought for £20,000")).to_be_visible()

    stock_list = UploadedFile(
        "stock.csv", b"Reg,Make,Model,Year,Mileage,Price,Cost\nAB16 CDE,BMW,M4,2016,32878,26995,1\n"
    )
    navigate_to_page(anna, "My stock")
    upload_file(anna, stock_list)
    navigate_to_page(ben, "My stock")
    expect(ben.get_by_text("Is this one car?")).to_be_visible()
    click_control(ben, "Same car")
    expect(ben.get_by_text("1 of 1 car priced")).to_be_visible()
    click_control(anna, "Different cars")  # her page still shows the question that Ben has answered
    expect(anna.get_by_text("1 of 1 car priced")).to_be_visible()

    for page in (anna, ben):
        select_row(page, 0)
        click_control(page, "Edit this car")
    for page, preparation in ((ben, 650), (anna, 900)):
        enter_value(page, "Preparation", preparation)
    expect(anna.get_by_text("changed by someone else")).to_be_visible()
    [item] = inventory.load_inventory(Database(team.home / DATABASE_FILE)).items
    assert (item.registration, item.purchase_price, item.preparation) == ("AB16 CDE", 20_000, 650)

    expect(ben.get_by_role("button", name="Restore")).to_have_count(0)
    click_control(ben, "Back up")
    with zipfile.ZipFile(io.BytesIO(download_file(ben, "Download the backup"))) as archive:
        assert DATABASE_FILE in archive.namelist() and "sign-ins" not in str(archive.namelist())
