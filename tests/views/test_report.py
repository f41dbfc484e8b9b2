import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from arbitrary_models import chain, random_model, random_rows
from views.handmade import MARKUP, classifier, marked_up, shoppers

from hornbeam.views.report import report_html, write_report
from hornbeam.views.wording import level_text

pytestmark = pytest.mark.filterwarnings("ignore:No installed font")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    with playwright.sync_playwright() as driver:
        program = next(found, None) or shutil.which(driver.chromium.executable_path)
        if program is None:
            pytest.skip("needs Chromium")
        chromium = driver.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a model's report offline, and fails on any error, dialog or request for another file."""

    @contextmanager
    def open_report(model, *rows, **options):
        path, faults = tmp_path / "report.html", []
        write_report(model, path, *rows, **options)
        with browser.new_context(offline=True) as context:
            page = context.new_page()
            page.on("pageerror", lambda error: faults.append(error))
            page.on("console", lambda message: faults.append(message))
            page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
            page.on("request", lambda request: request.url == path.as_uri() or faults.append(request))
            page.goto(path.as_uri())
            yield page
        assert faults == []

    return open_report


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_picture_pans_and_zooms(opened):
    with opened(shoppers()) as page:
        root = page.locator("#node0")
        start = root.bounding_box()
        page.click("[data-zoom=in]")
        zoomed = root.bounding_box()
        assert zoomed["width"] == pytest.approx(1.4 * start["width"], rel=0.02)
        page.mouse.move(600, 400)
        page.mouse.down()
        page.mouse.move(650, 430)
        page.mouse.up()
        assert root.bounding_box()["x"] == pytest.approx(zoomed["x"] + 50, abs=1)
        page.click("[data-zoom=fit]")
        assert root.bounding_box() == pytest.approx(start, abs=1)


def test_the_outline_folds_and_rules_sort_filter_and_lead_to_their_leaves(opened):
    with opened(shoppers()) as page:
        assert page.locator(".line").count() == 7
        page.click("[data-line='2'] button")
        assert texts(page, ".line .label") == ["all rows", "age ≤ 30", "age > 30 *"]
        page.click("[data-node='5']")
        assert texts(page, ".found .label") == ["job = nurse"]
        page.click(".rules th:text-is('rows')")
        assert texts(page, ".rules [data-node]") == ["1", "6", "4", "5"]
        page.fill("#filter", "nurse")
        assert texts(page, ".rules tr:visible [data-node]") == ["5"]
        assert texts(page, ".confusion tbody td") == ["69", "2", "71", "11", "18", "29"]
        assert "this tree: 4" in page.inner_text("#pruning")
        assert texts(page, ".importances tbody th") == ["age", "job"]


def test_the_outline_reaches_the_last_node_of_a_very_deep_tree(opened):
    with opened(chain(4999, 1)) as page:
        page.fill("#find-node", "9998")
        assert texts(page, ".found .label") == ["x0 > 4998"]
        page.click("#unfold")
        assert texts(page, "#lines > button") == ["8,999 later lines"]


def test_markup_stays_text(opened):
    model = marked_up()
    rows = ([[level] for level in MARKUP], ["<i>yes"] * len(MARKUP))
    with opened(model, *rows, title="<script>alert(3)</script>") as page:
        assert page.locator("img, b, i, u").count() == 0
        assert page.locator("script").count() == 2
        assert page.title() == "<script>alert(3)</script>"
        for section in ("#rules", "#lines"):
            assert all(level_text(level) in page.text_content(section) for level in MARKUP)
        assert "</b>&lt;" in texts(page, ".confusion th")


@pytest.mark.parametrize("kind", ["numbers", "targets", "labels", "forest", "boosting", "softmax"])
def test_each_kind_of_model_is_scored_on_given_rows(opened, kind):
    model = random_model(kind, 1)
    X = random_rows(model.schema, 50, 0)
    with opened(model, X, model.predict(X), np.arange(50)) as page:
        chart = ".confusion" if model.schema.is_classification else ".charts"
        assert page.locator(f"#scores {chart}").count() == len(model.schema.targets)
        assert ("100.0%" if model.schema.is_classification else "R²\t1\t") in page.inner_text("#scores")
        assert ("This is the first of" in page.inner_text("main")) == model.is_ensemble
        assert "nan" not in page.content().replace("nodes", "").lower().split("<script type")[0]


def test_a_single_leaf_has_a_report(opened):
    with opened(classifier([3, 1])) as page:
        assert texts(page, ".rule") == ["all rows"]


def test_targets_without_rows_are_refused():
    with pytest.raises(ValueError, match="Pass X"):
        report_html(shoppers(), None, ["no"])
