"""The page at /, in Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect
from running import serving

TOKEN = "secret"


@pytest.fixture(scope="module")
def files(tmp_path_factory, fit):
    folder = tmp_path_factory.mktemp("models")
    cart = fit(folder / "cart.kpn", "basket", algorithm="ease", l2=5)
    return cart, fit(folder / "again.kpn", "next", algorithm="favorites")


@pytest.fixture(scope="module")
def server(files):
    with serving(*files) as running:
        yield running


@pytest.fixture
def page(browser, server):
    """It must ask only its server, and raise no complaint or dialog."""
    with browser.new_page() as opened:
        requests, complaints = [], []
        opened.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            opened.on(event, complaints.append)
        opened.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        opened.goto(server.address)
        expect(opened.locator("#lists li")).to_have_count(10)
        yield opened
    assert not complaints
    assert all(url.startswith(f"{server.address}/") for url in requests)


def shows(page, where, answer):
    expect(page.locator(f"#{where} li bdi")).to_have_text([one["name"] for one in answer["items"]])


def test_by_keyboard_from_a_name_to_a_basket_its_reasons_and_similar_items(page, server):
    expect(page.locator("#lists li").first).to_contain_text("fallback")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("thing 49")
    page.keyboard.press("Enter")
    shows(page, "basket", {"items": [{"name": "Thing 49"}]})
    shows(page, "lists", server.ask(basket=["i49"]))
    expect(page.locator("#lists li").first).to_contain_text("Because of Thing 49")

    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    shows(page, "similar", similar := server.ask("/similar", item="i49"))
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    other = similar["items"][0]["item"]
    shows(page, "lists", server.ask(basket=["i49", other]))

    page.get_by_label("Remove: Thing 49").press("Enter")
    shows(page, "lists", server.ask(basket=[other]))
    expect(page.locator("#basket button").first).to_be_focused()


def test_a_customers_list_under_each_model(page, server):
    page.get_by_label("Customer").fill("u3")
    shows(page, "lists", server.ask(user="u3"))
    page.get_by_label("Model").select_option("again")
    page.get_by_label("Only what they bought before").check()
    shows(page, "lists", server.ask(model="again", user="u3", bought_before=True))
    expect(page.locator("#lists li").last).to_contain_text("bought before")
    page.get_by_label("Customer").fill("nobody")
    expect(page.get_by_role("status")).to_contain_text("no such customer")
    expect(page.get_by_role("status")).not_to_contain_text("popular")


def test_it_describes_the_model_that_replaced_another(browser, files, tmp_path):
    served = shutil.copy(files[0], tmp_path / "shop.kpn")
    with serving(served) as server, browser.new_page() as page:
        page.goto(server.address)
        expect(page.locator("#about")).to_contain_text("task: basket", timeout=30_000)
        shutil.copy(files[1], served)
        assert "Reloaded" in next(line for line in server.process.stderr if "Still" not in line)
        page.get_by_label("Customer").fill("u3")
        expect(page.get_by_label("Only what they bought before")).to_be_visible(timeout=30_000)


@pytest.mark.parametrize(
    ("width", "scheme", "paper"), [(1280, "light", 255), (360, "dark", 20), (320, "light", 255)]
)
def test_names_stay_text_and_the_page_fits(page, awkward_name, width, scheme, paper):
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    page.get_by_label("Find items").fill("onerror")
    page.get_by_label(f"Add: {awkward_name}").first.click()
    page.locator("#basket").get_by_label("Similar").click()
    expect(page.locator("#hint")).to_have_text(f"To {awkward_name}")
    expect(page.locator("#lists li").first).to_contain_text(f"Because of {awkward_name}")
    assert page.locator("img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width
    expect(page.locator("body")).to_have_css("background-color", f"rgb{(paper,) * 3}")


def test_a_browser_gives_the_token_as_a_password(browser, files):
    credentials = {"username": "", "password": TOKEN}
    with (
        serving(files[0], env=os.environ | {"KPN_TOKEN": TOKEN}) as server,
        browser.new_page(http_credentials=credentials) as page,
    ):
        page.goto(server.address)
        expect(page.locator("#lists li")).to_have_count(10, timeout=30_000)
