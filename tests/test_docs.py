"""The manual is true: its examples run, its links lead somewhere, and it names every parameter."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import pytest

import hornbeam
from hornbeam import cli
from hornbeam.estimators.describing import MEANINGS
from hornbeam.system import limits

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
ESTIMATORS = [name for name in hornbeam.__all__ if name.endswith(("Classifier", "Regressor"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_command(line):
    """In this process, unless the line needs a shell."""
    words = shlex.split(line, comments=True)
    if {"|", "<", ">", "&&"}.isdisjoint(words):
        return cli.run(words[1:])
    program = f'hornbeam() {{ {shlex.quote(sys.executable)} -m hornbeam "$@"; }}'
    return subprocess.run(["sh", "-c", f"{program}; {line}"], timeout=300).returncode


@each_page
@pytest.mark.filterwarnings("ignore:No installed font")
def test_examples_run(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, source = block.groups()
        if language == "python":
            lines_before = "\n" * text.count(
                "\n", 0, block.start(2)
            )  # So that a traceback points into the page.
            exec(compile(lines_before + source, page, "exec"), names)
        elif language == "sh":
            for line in source.replace("\\\n", " ").splitlines():
                if line.startswith("hornbeam "):
                    assert run_command(line) == 0, line
        elif language == "text" and page.name.startswith(
            "walkthrough"
        ):  # There, text is what was just printed.
            assert source in capfd.readouterr().out


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\(([^):\s]+)\)", prose(page)):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_each_parameter_is_described_with_its_default(estimator):
    rows, kind = (ROOT / "docs/parameters.md").read_text("utf-8").splitlines(), getattr(hornbeam, estimator)
    for name, default in kind().get_params().items():
        assert f"\n{name} : default={default!r}\n" in kind.__doc__
        parts = (f"| `{name}` |", f"`{default!r}`".replace("'", '"'), MEANINGS[name])
        assert any(all(part in row for part in parts) for row in rows), name


def test_each_limit_is_stated():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    stated = [limit.most for limit in vars(limits).values() if isinstance(limit, limits.Limit)]
    assert re.findall(r"\| ([\d,]+) \|", page) == [f"{most:,}" for most in stated]
