"""C4.5 beside Weka's J48 and C5.0, and CART with ten folds beside rpart.

python benchmarks/classic.py [PATTERN ...]

It needs Debian's weka and r-cran-rpart, and conda-forge's r-c50, whose Rscript is named by C50_RSCRIPT.
Each peer times its own fit, without reading the file. All three use one thread, and Hornbeam two.
"""

import os
import re
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import arff
import pandas as pd
import tables
from racing import THREADS, duration, header, is_wanted, race, row, summary

import hornbeam

_R = """
suppressMessages(library({library})); d <- read.csv("{path}", stringsAsFactors = TRUE, na.strings = "")
seconds <- Inf; spent <- 0
while (spent < 3) {{
  t <- system.time(m <- {fit})[["elapsed"]]; seconds <- min(seconds, t); spent <- spent + t
}}
cat(seconds, {leaves})
"""
_RPART = """rpart(y ~ ., d, method = 'class', control = rpart.control(
  cp = 0, xval = 10, minsplit = 20, minbucket = 7, maxcompete = 0, maxsurrogate = 0))"""


def in_r(rscript, **parts):
    seconds, leaves = subprocess.check_output([rscript, "-e", _R.format(**parts)], text=True).split()[-2:]
    return float(seconds), int(leaves)


def j48(table, path):
    kinds = [
        (n, "REAL" if pd.api.types.is_numeric_dtype(c) else sorted(c.dropna().unique()))
        for n, c in table.items()
    ]
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    path.write_text(arff.dumps({"relation": "data", "attributes": kinds, "data": cells}))
    command = ["java", "-cp", "/usr/share/java/weka.jar", "weka.classifiers.trees.J48", "-no-cv", "-t", path]
    output = subprocess.check_output(command, text=True)
    return float(re.search(r"build model: ([\d.]+)", output)[1]), int(
        re.search(r"Leaves\s*:\s*(\d+)", output)[1]
    )


def ours(name, model, X, y):
    return race(name, {"Hornbeam": partial(model.fit, X, y)}, lambda fitted: fitted.get_n_leaves())[
        "Hornbeam"
    ]


def main(folder):
    header("Table", "C4.5", "J48", "C5.0", "Ratio", "CART, ten folds", "rpart", "Ratio")
    c45_ratios, cart_ratios = [], []
    for name in filter(is_wanted, ("letter", "adult", "100,000 × 28")):
        X, y = tables.large(name) if name in tables.LARGE else tables.continuous(100_000, 2)
        X = pd.DataFrame(X).set_axis([f"x{index}" for index in range(X.shape[1])], axis=1)
        y = "c" + pd.Series(pd.factorize(y, sort=True)[0]).map("{:02}".format)
        table, path = X.assign(y=y), folder / "table.csv"
        table.to_csv(path, index=False)
        cart = hornbeam.CARTClassifier(
            alpha="cv",
            risk="error",
            cv=10,
            shrinkage=0,
            min_samples_split=20,
            min_samples_leaf=7,
            max_depth=30,
            n_jobs=THREADS,
        )
        c45s = [
            ours(name, hornbeam.C45Classifier(n_jobs=THREADS), X, y),
            j48(table, folder / "table.arff"),
            in_r(
                os.environ.get("C50_RSCRIPT", "Rscript"),
                library="C50",
                path=path,
                fit="C5.0(d[-ncol(d)], d$y)",
                leaves="m$size",
            ),
        ]
        best_size = "m$cptable[which.min(m$cptable[, 'xerror']), 'nsplit'] + 1"
        carts = [
            ours(name, cart, X, y),
            in_r("Rscript", library="rpart", path=path, fit=_RPART, leaves=best_size),
        ]
        c45_ratios.append(min(c45s[1][0], c45s[2][0]) / c45s[0][0])
        cart_ratios.append(carts[1][0] / carts[0][0])
        cells = [f"{duration(seconds)} ({leaves:,})" for seconds, leaves in c45s + carts]
        row(name, *cells[:3], c45_ratios[-1], *cells[3:], cart_ratios[-1])
    print("\nIn brackets are the leaves.")
    summary("C4.5, against the faster of J48 and C5.0", c45_ratios)
    summary("CART, against rpart", cart_ratios)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
