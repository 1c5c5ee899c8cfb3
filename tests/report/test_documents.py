"""The tables in pdflatex, and the page and its figures in Chromium."""

import base64
import re
import shutil
import subprocess

import numpy as np
import pytest
from running import program

from kpn_cli.report.latex import as_latex, escaped
from kpn_cli.report.table import Column, ReportTable

# The texts of an SVG that leave it, or that run into another.
COLLISIONS = """() => {
  const frame = document.querySelector("svg").getBoundingClientRect();
  const texts = [...document.querySelectorAll("text")];
  const boxes = texts.map(text => text.getBoundingClientRect());
  const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  return texts.filter((_, i) => boxes[i].left < frame.left || boxes[i].right > frame.right
    || boxes[i].top < frame.top || boxes[i].bottom > frame.bottom
    || boxes.some((other, j) => i != j && meet(boxes[i], other))).map(text => text.textContent);
}"""
# For each table: whether it is cut off, whether that is marked, and whether its first column stays
# in view, beside others, once it is scrolled.
FRAMES = """async () => {
  await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  return [...document.querySelectorAll(".frame:has(table)")].map(frame => {
    const box = frame.firstElementChild, marked = getComputedStyle(frame, "::after").opacity > 0.5;
    box.scrollLeft = 10000;
    const first = box.querySelector("td").getBoundingClientRect();
    const all = box.getBoundingClientRect();
    const stays = Math.abs(first.left - all.left) < 1 && first.width < 0.6 * all.width;
    return [box.scrollLeft > 0, marked, stays];
  });
}"""
# In points.
SMALLEST_TEXT = """Math.min(...[...document.body.querySelectorAll("*")].filter(
  one => one.checkVisibility()).map(one => parseFloat(getComputedStyle(one).fontSize))) * 0.75"""


def compiled(tables, folder):
    """The width of each table in points, before it is scaled to the line."""
    (folder / "all.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        r"\renewcommand\resizebox[3]{\sbox0{#3}\typeout{WIDTH \the\wd0}\box0}"
        + "\\clearpage\n".join(tables)
        + "\\end{document}\n",
        "utf-8",
    )
    command = [program("pdflatex"), "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace", timeout=120)
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout
    return [float(width) for width in re.findall(r"WIDTH ([\d.]+)", done.stdout)]


def tables_of(folder):
    return [file.read_text("utf-8") for file in sorted(folder.glob("tables/**/*.tex"))]


def test_every_table_compiles(full, tmp_path):
    everything = "".join(filter(str.isprintable, map(chr, range(0x180))))
    names = [everything[at : at + 8] for at in range(0, len(everything), 8)]
    numbers = [Column("", f"[{at}", np.arange(len(names)) * -1e3, ",.0f") for at in range(300)]
    large = as_latex(ReportTable("", "Large", "", [Column("", "name", names), *numbers]))
    tables = [*tables_of(full), large]
    labels = re.findall(r"\\label\{.*", "".join(tables))
    assert len(compiled(tables, tmp_path)) == len(set(labels)) == len(labels) > len(tables) > 10


def test_no_table_is_scaled_below_7_points(chosen, crowded, tmp_path):
    # The line has 345 points, and the text 9.
    assert 9 * 345 / max(compiled(tables_of(chosen[0]) + tables_of(crowded), tmp_path)) >= 7


def test_latex_escapes():
    assert escaped("<img src=x> & 5%_$x$") == r"\textless{}img src=x\textgreater{} \& 5\%\_\$x\$"
    assert escaped(r"\input{x}") == r"\textbackslash{}input\{x\}"


def test_no_figure_has_a_type_3_font(full):
    files = list(full.glob("figures/*/*.pdf"))
    assert files and not any(b"/Type3" in file.read_bytes() for file in files)


@pytest.mark.parametrize("width", [1280, 390, 360])
def test_the_page_loads_alone_and_fits(browser, full, tmp_path, awkward_names, width):
    address = shutil.copy(full / "report.html", tmp_path / "alone.html").as_uri()
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.goto(address)
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.evaluate("[...document.images].map(one => one.naturalWidth > 0)") == [True] * 15
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("h4").first.inner_text().startswith(awkward_names[0])
    names = page.locator("#comparison + .frame td:first-child")
    assert names.all_inner_texts() == awkward_names
    # A figure is whole, and its smallest text, of 7.5 points, takes 9 pixels.
    images = page.evaluate("[...document.images].map(i => [i.width, i.naturalWidth])")
    assert all(0.9 * natural < shown <= width for shown, natural in images)
    frames = page.evaluate(FRAMES)
    assert all(marked == cut and stays for cut, marked, stays in frames)
    assert width > 1000 or sum(cut for cut, _, _ in frames) > 5
    targets = page.evaluate("[...document.querySelectorAll('nav a')].map(one => one.hash)")
    assert len(targets) > 5 and all(page.locator(target).count() == 1 for target in targets)


def test_the_answer_is_on_the_first_screen_in_light_and_dark(browser, chosen):
    folder, printed = chosen
    colours = set()
    for scheme in ("light", "dark"):
        page = browser.new_page(viewport={"width": 1280, "height": 720}, color_scheme=scheme)
        page.goto((folder / "report.html").as_uri())
        colours.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
    box = page.locator(".answer pre").first.bounding_box()
    assert box["y"] + box["height"] < 720
    for text in page.locator(".answer :is(h2, pre, td)").all_inner_texts():
        assert " ".join(text.replace("±", "+-").replace("*", "").split()) in " ".join(
            printed.split()
        )


def test_every_table_and_figure_downloads_from_the_page(browser, full, tmp_path):
    page = browser.new_page(offline=True)
    page.goto(shutil.copy(full / "report.html", tmp_path / "alone.html").as_uri())
    links = dict(
        page.evaluate("[...document.querySelectorAll('.get')].map(a => [a.download, a.href])")
    )
    files = [*full.glob("tables/**/*.*"), *full.glob("figures/*/*.pdf")]
    assert links.keys() - {"config.json"} == {file.name for file in files} - {"settings.csv"}
    for file in (file for file in files if file.name in links):
        assert base64.b64decode(links[file.name].partition(",")[2]) == file.read_bytes()
    with page.expect_download() as started:
        page.locator("[download='picks.csv']").click()
    assert started.value.path().read_bytes() == next(full.glob("tables/*/picks.csv")).read_bytes()


def test_a_printout_has_every_table_at_full_width(browser, full):
    # A4 within its margins.
    page = browser.new_page(viewport={"width": 700, "height": 1000})
    page.goto((full / "report.html").as_uri())
    hidden = "[...document.querySelectorAll('table, img')].filter(t => !t.checkVisibility()).length"
    assert page.evaluate(hidden) > 10
    page.emulate_media(media="print")
    assert page.evaluate(hidden) == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    assert page.evaluate(SMALLEST_TEXT) >= 7


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (700, "print")])
def test_a_command_breaks_only_between_words(browser, chosen, width, media):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto((chosen[0] / "report.html").as_uri())
    page.emulate_media(media=media)
    heights = page.evaluate(
        "[...document.querySelectorAll('.answer pre *')].map(s => s.offsetHeight)"
    )
    assert len(heights) > 10 and max(heights) < 22


def test_every_figure_follows_dark_mode(browser, full):
    page = browser.new_page(color_scheme="dark")
    page.goto((full / "report.html").as_uri())
    assert page.evaluate(
        "[...document.images].every(i => /invert/.test(getComputedStyle(i).filter))"
    )


@pytest.fixture(scope="module")
def crowded(reported):
    methods = {f"rate {n}": {"select": "exponential", "rate": f"{n}/k"} for n in range(1, 30)}
    folder, _ = reported(
        seeds=list(range(5)),
        k=[2, 8],
        list_lengths=list(range(1, 60, 2)),
        metrics=["ndcg", "f1", "aggregate_diversity", "overlap"],
        methods={"k-NN": {"select": "nearest"}} | methods,
    )
    return folder


@pytest.mark.parametrize("run", ["full", "crowded"])
def test_no_label_is_clipped_or_covers_another(browser, request, run):
    page, found = browser.new_page(), {}
    for file in request.getfixturevalue(run).glob("figures/*/*.svg"):
        page.goto(file.as_uri())
        found[file.stem] = page.evaluate(COLLISIONS)
    assert len(found) > 10
    assert {name: texts for name, texts in found.items() if texts} == {}
