import itertools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from arbitrary_models import chain, random_model
from views.handmade import MARKUP, Ask, blended_stump, classifier, cut, groups, marked_up, shoppers, stump

from hornbeam.data.schema import Column
from hornbeam.views.picture import draw, plot, to_dot
from hornbeam.views.wording import level_text

SVG = "{http://www.w3.org/2000/svg}"


def parts(svg):
    return {group.get("id"): group for group in ElementTree.fromstring(svg).iter(f"{SVG}g")}


def words(group):
    return " ".join(text.text for text in group.iter(f"{SVG}text")).replace("\xa0", " ")


def extent(shape):
    points = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", shape.get("d") or shape.get("points")), float)
    return points.min(axis=0), points.max(axis=0)


@pytest.mark.parametrize(("name", "start"), [("t.svg", b"<svg"), ("t.PNG", b"\x89PNG"), ("t.pdf", b"%PDF")])
def test_each_format_is_written_with_no_graphviz_on_the_path(tmp_path, monkeypatch, name, start):
    monkeypatch.setenv("PATH", "")
    plot(shoppers(), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_bad_name_or_option_is_refused_and_writes_nothing(tmp_path):
    with pytest.raises(ValueError, match=r"\.svg, \.png or \.pdf"):
        plot(shoppers(), tmp_path / "tree.gif")
    for option in ("max_leaves", "max_depth", "node"):
        with pytest.raises(ValueError, match=option):
            plot(shoppers(), tmp_path / "tree.svg", **{option: -1})
    assert not list(tmp_path.iterdir())


def test_boxes_edges_and_legend_say_what_the_tree_holds():
    drawn = parts(draw(shoppers()).svg)
    assert words(drawn["node4"]) == "yes (90%) #4 · 20 rows"
    assert words(drawn["edge4"]) == "job in {clerk, cook} *"
    assert "* Missing values go this way." in words(drawn["graph0"])
    widths = [float(drawn[f"edge{n}"].find(f"{SVG}path").get("stroke-width")) for n in (5, 4, 1, 2)]
    assert widths == sorted(set(widths))
    no, yes = (np.ptp(extent(block), axis=0)[0] for block in drawn["node0"].iter(f"{SVG}polygon"))
    assert no / (no + yes) == pytest.approx(0.71, abs=0.01)


@pytest.mark.parametrize("kind", ["classes", "numbers", "labels", "shrunk"])
@pytest.mark.parametrize("seed", range(3))
def test_no_box_or_label_overlaps_another_or_leaves_the_page(kind, seed):
    drawn = parts(draw(random_model(kind, seed)).svg)
    page_low, page_high = extent(drawn["graph0"].find(f"{SVG}polygon"))
    shapes = [group.find(f"{SVG}path") for name, group in drawn.items() if name.startswith("node")]
    shapes += [group.find(f"{SVG}polygon") for name, group in drawn.items() if name.startswith("edge")]
    extents = list(map(extent, shapes))
    assert all((low >= page_low).all() and (high <= page_high).all() for low, high in extents)
    for (low, high), (other_low, other_high) in itertools.combinations(extents, 2):
        assert (high <= other_low).any() or (other_high <= low).any()


def test_text_is_centred_in_its_box_whatever_the_readers_font():
    for name, group in parts(draw(shoppers()).svg).items():
        if name.startswith("node"):
            middle = np.mean(extent(group.find(f"{SVG}path")), axis=0)[0]
            for text in group.iter(f"{SVG}text"):
                assert (text.get("text-anchor"), float(text.get("x"))) == (
                    "middle",
                    pytest.approx(middle, abs=0.5),
                )


def test_a_large_tree_is_cut_and_says_so():
    drawn = parts(draw(chain(4999, 1)).svg)
    assert "Cut to fit: 10 of 4,999 splits shown (5,000 leaves in all)" in words(drawn["graph0"])
    assert "4,990 leaves below" in words(drawn["node20"])
    assert "Below node 20, where x0 > 9" in words(parts(draw(chain(4999, 1), node=20).svg)["graph0"])


def test_thousands_of_branches_and_classes_are_summarised():
    column, n = Column("code", "category", tuple(range(1000))), 1000
    root = Ask(groups(0, *([i] for i in range(n))), np.eye(n).tolist())
    drawn = parts(draw(classifier(root, [column], [f"class {i}" for i in range(n)]), highlight=[777]).svg)
    assert "981 more branches" in words(drawn["graph0"])
    assert "993 other classes" in words(drawn["graph0"])
    assert words(drawn["edge778"]) == "code = 777"


def test_a_rows_path_is_marked():
    def marked(model, row):
        drawn = parts(draw(model, highlight=row).svg)
        edges = {name: group for name, group in drawn.items() if name.startswith("edge")}
        return {
            name: words(g) for name, g in edges.items() if g.find(f"{SVG}path").get("stroke") == "#111111"
        }

    assert set(marked(shoppers(), [40, "nurse", 0])) == {"edge2", "edge3", "edge5"}
    assert marked(blended_stump(), [None, "cook", 0])["edge2"] == "age > 30 33% of the row"
    assert len(marked(chain(100, 1), [24.5])) == 26


def test_a_surrogate_is_shown_on_its_edge():
    model = stump(cut(0, 5), surrogates=[cut(2, 9, below=1)])
    assert words(parts(draw(model).svg)["edge2"]) == "age > 5 if missing: pay ≤ 9"


@pytest.mark.filterwarnings("ignore:No installed font")
def test_markup_stays_text_in_the_picture_and_in_dot():
    from_dot = pygraphviz.AGraph(string=to_dot(marked_up())).draw(format="svg", prog="dot")
    for svg in (draw(marked_up()).svg, from_dot):
        root = ElementTree.fromstring(svg)
        assert {e.tag.removeprefix(SVG) for e in root.iter()} <= {
            "svg",
            "g",
            "title",
            "path",
            "polygon",
            "text",
        }
        text = words(root).replace(" ", "")
        assert all(level_text(level).replace(" ", "") in text for level in MARKUP)
        assert "</b>&lt;" in text


def test_empty_blank_and_very_long_names_can_be_drawn():
    column = Column("n" * 5000, "category", ("", " ", "\x00", "l" * 5000))
    model = classifier(Ask(groups(0, [0], [1], [2], [3]), [[1, 2]] * 4), [column], ("", " "), "")
    assert float(ElementTree.fromstring(draw(model, title="").svg).get("width").removesuffix("pt")) < 1200


def test_dot_holds_the_whole_tree():
    graph = pygraphviz.AGraph(string=to_dot(chain(60, 1)))
    assert (graph.number_of_nodes(), graph.number_of_edges()) == (121, 120)


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("fc-list"), reason="needs Fontconfig")
def test_a_missing_chinese_font_is_named(tmp_path):
    fonts = subprocess.run(["fc-list", ":family=DejaVu Sans", "file"], capture_output=True, text=True).stdout
    if not fonts:
        pytest.skip("needs DejaVu Sans, as a font with no Chinese")
    shutil.copy(fonts.split(":")[0], tmp_path)
    settings = tmp_path / "fonts.conf"
    settings.write_text(
        f"<fontconfig><dir>{tmp_path}</dir><cachedir>{tmp_path}/cache</cachedir></fontconfig>"
    )
    code = "from views.handmade import *; from hornbeam.views.picture import draw; draw(marked_up())"
    environment = os.environ | {"FONTCONFIG_FILE": str(settings)}
    run = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0
    assert "Install Noto Sans CJK" in run.stderr
