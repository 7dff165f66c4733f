"""End-to-end tests of `convoy serve` in Chromium."""

import http.client

import psutil
import pytest

import convoy
from convoy.cli import main
from tests.support.browser import TIMEOUT_MILLISECONDS, BrowserTab, launch_chromium, start_server

HTML_NAME = "<img src=x onerror=alert(1)>"
STORED_SCENARIO_TOML = f"""
repeats = 3
rounds = 30
domain.generate.size = 500
negotiators."{HTML_NAME}".offers = "random"
negotiators.seller.accept = {{ name = "optimal-stopping", estimator = "outcomes" }}
sweep."negotiators.seller.offers" = ["boulware", "linear"]
"""
PLUGIN_SOURCE = """
from convoy.bilateral.components import NegotiatorAccept

class AcceptAfter(NegotiatorAccept):
    name = "accept-after"
    offer_limit: int = 3
    raises_error: bool = False

    def accepts(self, me, offer):
        return len(me.received) / (not self.raises_error) >= self.offer_limit
"""
SELFISHNESS_KEY = "travellers.A.selfishness"


def expect_locator(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    return expect(locator)


@pytest.fixture(scope="module")
def server_directory(require_browser, tmp_path_factory):
    directory = tmp_path_factory.mktemp("serve")
    (directory / "stored.toml").write_text(STORED_SCENARIO_TOML)
    (directory / "plugin.py").write_text(PLUGIN_SOURCE)
    return directory


@pytest.fixture(scope="module")
def stored_rows(server_directory):
    """The rows of the last run of a stored experiment."""
    return convoy.run(server_directory / "stored.toml", out=server_directory / "results").tail(2)


@pytest.fixture(scope="module")
def server(server_directory, stored_rows):
    options = ["--run", stored_rows.run.iloc[0], "--plugin", server_directory / "plugin.py"]
    with start_server(server_directory, server_directory / "results", *options) as server:
        yield server
    assert server.process.returncode == 130
    assert server.read_outbound_attempts() == []


@pytest.fixture(scope="module")
def context(server):
    with launch_chromium() as context:
        yield context


@pytest.fixture(scope="module")
def shared_tab(context, server):
    return BrowserTab(context, server.url)


@pytest.fixture
def tab(shared_tab, server):
    yield shared_tab
    assert shared_tab.errors == []
    assert server.read_outbound_attempts() == []


@pytest.fixture
def bilateral_tab(tab, stored_rows):
    tab.open_scenario(f"stored run {stored_rows.run.iloc[0]}")
    tab.page.wait_for_selector(".negotiator .map .axes")
    return tab


@pytest.fixture
def forest_tab(tab):
    tab.open_scenario("forest")
    tab.page.wait_for_selector(".map .traveller")
    return tab


@pytest.fixture(scope="module")
def expected_arrivals():
    """The formatted arrival times of a batch run, by A's selfishness and by traveller."""
    rows = convoy.run("forest")
    rows = rows[rows["travellers.A.optimism"] == 1]
    return {
        selfishness: format_arrivals(group) for selfishness, group in rows.groupby(SELFISHNESS_KEY)
    }


def format_arrivals(rows):
    return {row.agent: f"{row.arrival:.2f}" for row in rows.itertuples()}


def read_arrivals(tab):
    return {name: row["arrival"] for name, row in tab.read_results().items()}


def test_playback_matches_batch_arrival_times(forest_tab, expected_arrivals):
    assert expected_arrivals[0.6] != expected_arrivals[0.8]
    forest_tab.set_speed(500)
    forest_tab.click_button("Play")
    assert read_arrivals(forest_tab) == expected_arrivals[0.6]
    expect_locator(forest_tab.page.locator("li.accept")).to_contain_text("≥ selfishness 0.60")
    forest_tab.fill_input(SELFISHNESS_KEY, 0.8)
    forest_tab.wait_for_step(0)
    expect_locator(forest_tab.page.locator(".first .legend")).to_contain_text("λ 0.8")
    forest_tab.click_button("Play")
    assert read_arrivals(forest_tab) == expected_arrivals[0.8]


def test_playback_controls_step_seek_pause_and_reset(forest_tab, expected_arrivals):
    lines = forest_tab.page.locator(".transcript li")
    for _ in range(3):
        forest_tab.click_button("Step")
    expect_locator(lines).to_have_count(6)
    forest_tab.page.get_by_label("Current step").fill("1")
    expect_locator(lines).to_have_count(2)
    forest_tab.set_speed(2)
    forest_tab.click_button("Play")
    forest_tab.click_button("Pause")
    forest_tab.page.wait_for_selector('.playback-controls[data-busy="false"]')
    lines.first.click()
    forest_tab.wait_for_step(1)
    for _ in range(2):
        forest_tab.click_button("Reset")
        forest_tab.wait_for_step(0)
        expect_locator(lines).to_have_count(0)
    forest_tab.click_button("Jump to the end")
    assert read_arrivals(forest_tab) == expected_arrivals[0.6]


def test_tabs_have_independent_state(forest_tab, context, server, expected_arrivals):
    forest_tab.fill_input(SELFISHNESS_KEY, 0.8)
    forest_tab.click_button("Step")
    forest_tab.wait_for_step(1)
    second_tab = BrowserTab(context, server.url)
    second_tab.open_scenario("forest")
    expect_locator(second_tab.locate_control(SELFISHNESS_KEY).locator("input")).to_have_value("0.6")
    second_tab.click_button("Jump to the end")
    assert read_arrivals(second_tab) == expected_arrivals[0.6]
    assert second_tab.errors == []
    second_tab.page.close()
    forest_tab.wait_for_step(1)
    forest_tab.click_button("Jump to the end")
    assert read_arrivals(forest_tab) == expected_arrivals[0.8]


def test_form_reports_invalid_value_and_downloads_corrected_scenario(forest_tab, tmp_path):
    forest_tab.fill_input("travellers.B.speed", 0)
    expect_locator(forest_tab.page.get_by_role("alert")).to_contain_text(
        "travellers.B.speed: 0 is not allowed"
    )
    expect_locator(forest_tab.page.locator(".map")).to_have_count(0)
    forest_tab.fill_input("travellers.B.speed", 1.1)
    forest_tab.select_option("travellers.B.offers.name", "uc")
    expect_locator(forest_tab.locate_control("travellers.B.offers.slack")).to_have_count(0)
    expect_locator(forest_tab.locate_control("sweep")).to_contain_text("edited")
    forest_tab.click_button("Jump to the end")
    displayed_arrivals = read_arrivals(forest_tab)
    with forest_tab.page.expect_download() as download:
        forest_tab.click_button("Download scenario")
    download.value.save_as(tmp_path / "saved.toml")
    rows = convoy.run(tmp_path / "saved.toml")
    assert format_arrivals(rows) == displayed_arrivals
    assert rows.strategy.iloc[1].startswith("uc")
    forest_tab.click_button("Restore")
    expect_locator(forest_tab.locate_control("travellers.B.speed").locator("input")).to_have_value(
        "1"
    )
    expect_locator(forest_tab.locate_control("travellers.B.offers.name")).to_contain_text("mcs")


def test_stored_run_matches_stored_payoffs_and_escapes_names(bilateral_tab, stored_rows):
    bilateral_tab.set_speed(100)
    bilateral_tab.click_button("Play")
    payoffs = {name: row["payoff"] for name, row in bilateral_tab.read_results().items()}
    assert payoffs == {row.agent: f"{row.utility:.2f}" for row in stored_rows.itertuples()}
    for selector in (
        ".map .pareto-front",
        ".second .threshold",
        ".second .forecast",
        ".second .received",
    ):
        expect_locator(bilateral_tab.page.locator(selector)).to_have_count(1)
    expect_locator(bilateral_tab.page.locator(".transcript li").first).to_contain_text(
        f"{HTML_NAME} offers"
    )
    expect_locator(bilateral_tab.page.locator(".sidebar h2").first).to_have_text(
        f"Negotiator {HTML_NAME}"
    )
    expect_locator(bilateral_tab.page.locator("img")).to_have_count(0)


def test_plugin_has_form_fields_and_page_recovers_from_plugin_error(bilateral_tab):
    bilateral_tab.select_option("negotiators.seller.accept.name", "accept-after")
    bilateral_tab.fill_input("negotiators.seller.accept.offer_limit", 1)
    checkbox = bilateral_tab.locate_control("negotiators.seller.accept.raises_error").locator(
        "label"
    )
    checkbox.click()
    bilateral_tab.click_button("Jump to the end")
    expect_locator(bilateral_tab.page.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    checkbox.click()
    bilateral_tab.wait_for_step(0)
    bilateral_tab.click_button("Jump to the end")
    assert bilateral_tab.read_results()["seller"]["offers"] == "1"


def test_page_displays_lost_and_resent_messages(tab):
    tab.open_scenario("radio")
    tab.select_option("sweep", "latency 0.8, loss 0.6")
    expect_locator(tab.locate_control("channel.loss").locator("input")).to_have_value("0.6")
    tab.click_button("Jump to the end")
    tab.read_results()
    transmissions = tab.page.locator("li.transmission")
    expect_locator(transmissions.filter(has_text="resends").first).to_be_attached()
    lost_line = transmissions.filter(has_text=": lost").first
    step = lost_line.get_attribute("data-seek-step")
    crosses = tab.page.locator(".map .lost-message")
    expect_locator(crosses).to_have_count(0)
    lost_line.click()
    tab.wait_for_step(step)
    expect_locator(crosses.first).to_be_visible()
    expect_locator(tab.page.locator(".map .legend")).to_contain_text("lost message")


def get_status(server, path="/", **headers):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_server_listens_on_loopback_only_and_makes_no_outbound_request(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [socket.laddr.ip for socket in sockets if socket.status == "LISTEN"] == ["127.0.0.1"]
    assert get_status(server, "/_solara/cdn/not-installed@1/main.js") == 404
    assert "socket.bind 127.0.0.1" in server.socket_log_path.read_text()
    assert server.read_outbound_attempts() == []


def test_server_rejects_cross_origin_requests(server):
    assert get_status(server) == 200
    assert get_status(server, Host="other.invalid") == 403
    assert get_status(server, Host="localhost.other.invalid") == 403
    path = "/jupyter/api/kernels/test/channels?session_id=test"
    handshake = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
        "Cookie": "solara-session-id=test",
    }
    assert get_status(server, path, Origin=server.url, **handshake) == 101
    for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
        assert get_status(server, path, Origin=origin, **handshake) == 403


def test_serve_reports_port_in_use(server, capsys):
    port = server.url.rpartition(":")[2]
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "--port", port])
    assert capsys.readouterr().err.startswith(f"Error: --port: cannot listen on {port}")
