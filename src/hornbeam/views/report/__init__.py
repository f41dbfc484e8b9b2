"""One offline HTML page about a model."""

from __future__ import annotations

import base64
import hashlib
from html import escape
from importlib.resources import files
from typing import Any

from hornbeam.model.model import Model
from hornbeam.system import writing
from hornbeam.views import wording
from hornbeam.views.outcomes import check_fits_target, headline
from hornbeam.views.report import evidence, structure
from hornbeam.views.report.elements import note
from hornbeam.views.scoring import Trial


def write_report(
    model: Model,
    path: writing.PathLike,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    title: str | None = None,
    trial: Trial | None = None,
) -> None:
    """With a `trial`, the scores shown are its own."""
    writing.write_text(path, report_html(model, X, y, sample_weight, title=title, trial=trial))


def report_html(
    model: Model,
    X: Any = None,
    y: Any = None,
    sample_weight: Any = None,
    *,
    title: str | None = None,
    trial: Trial | None = None,
) -> str:
    if X is None and (y is not None or sample_weight is not None):
        raise ValueError("y and sample_weight need their rows. Pass X too.")
    if y is not None:
        check_fits_target(model)
    table = None if X is None else model.encode(X)
    scores = (
        evidence.scores(model, table, y, sample_weight)
        if trial is None
        else evidence.trial_scores(model, trial)
    )
    importances = evidence.importances(model)
    if model.is_ensemble:
        first = model.member(0)
        caution = note(
            f"This is the first of {len(model.trees):,} trees. It shows what the trees are like, not how the "
            "model decides. For another tree or its rules, make a report of model.member(n)."
        )
        sections = {
            "Scores": scores,
            "Importances": importances,
            "First tree": caution + structure.picture(first),
            "Outline": structure.outline(first),
        }
    else:
        sections = {
            "Picture": structure.picture(model),
            "Scores": scores,
            "Rules": structure.rules(model, table, y, sample_weight),
            "Outline": structure.outline(model),
            "Pruning": evidence.pruning(model),
            "Importances": importances,
        }
    sections["Settings"] = evidence.settings(model)
    return _page(headline(model), title, sections)


def _page(headline: str, title: str | None, sections: dict[str, str]) -> str:
    style, script = (files(__name__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    heading = escape(headline if title is None else wording.printable(title))
    anchors = {name: name.lower().replace(" ", "-") for name in sections}
    links = "".join(f'<a href="#{anchor}">{name}</a>' for name, anchor in anchors.items())
    body = "\n".join(
        f'<section id="{anchors[n]}"><h2>{n}</h2>\n{part}</section>' for n, part in sections.items()
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{heading}</title>
<style>{style}</style>
</head>
<body>
<header><h1>{heading}</h1>{"" if title is None else note(headline)}<nav>{links}</nav></header>
<main>
{body}
</main>
<script>{script}</script>
</body>
</html>
"""
