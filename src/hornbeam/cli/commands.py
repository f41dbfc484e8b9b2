"""The commands and their arguments. Each imports its work only when it runs."""

from __future__ import annotations

from typing import Any

import click

from hornbeam import __version__
from hornbeam.cli import options


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  hornbeam {line}" for line in lines)


class _Commands(click.Group):
    command_class = options.Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=_examples(
        "fit loans.csv --target repaid -o model.json", "predict model.json new.csv -o answers.csv"
    ),
)
@click.version_option(__version__, message="%(prog)s %(version)s")
@click.pass_context
def hornbeam(context: click.Context) -> None:
    """Decision trees from CSV, Excel, Parquet and ARFF files."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


@hornbeam.command(
    epilog=_examples(
        "fit loans.csv --target repaid -o model.json --plot tree.svg",
        "fit loans.csv --cost bad good 5 --ignore name,phone",
        "fit weather.csv --algorithm id3 --steps",
        "fit sales-*.parquet --algorithm boosting --set learning_rate=0.05",
    )
)
@options.data
@options.target
@click.option(
    "-a",
    "--algorithm",
    type=click.Choice(["cart", "c45", "id3", "forest", "boosting"], case_sensitive=False),
    default="cart",
    help="Default: cart, a tree pruned by cross-validation.",
)
@click.option("-o", "--output", metavar="FILE", help="Save the model.")
@options.plot
@options.report
@click.option("--steps", is_flag=True, help="Print the working: each node's scores, and the pruning.")
@options.member
@options.weights
@click.option(
    "--cost",
    "costs",
    type=(str, str, float),
    multiple=True,
    metavar="ACTUAL PREDICTED COST",
    help="The cost of a mistake; any other costs 1. Repeatable.",
)
@options.parameter("class_weight", "balanced", "Make the classes count equally.")
@options.parameter("max_depth", "N", "The most questions on a path.")
@options.parameter("max_leaf_nodes", "N", "The most leaves.")
@options.parameter("min_samples_leaf", "N", "The fewest rows in a leaf.")
@options.parameter("criterion", "NAME", "Such as gini, entropy or absolute_error.")
@options.parameter("pruning", "METHOD", "none, cost-complexity, error-based or reduced-error.")
@options.parameter("n_estimators", "N", "A forest's trees, or the rounds of boosting.")
@click.option(
    "--set",
    "parameters",
    multiple=True,
    metavar="NAME=VALUE",
    callback=options.pairs,
    help="Any parameter of the estimator. Repeatable.",
)
@click.option("--validation", metavar="FILE", help="Rows for reduced-error pruning or early stopping.")
@click.option("--test", metavar="FILE", help="Score on these rows, in place of cross-validation.")
@click.option("--folds", type=options.AtLeast(2), metavar="N", help="Score by N-fold cross-validation.")
@click.option("--no-score", is_flag=True, help="Skip the score, and the extra fits that it takes.")
@click.option("--seed", type=options.AtLeast(0), default=0, metavar="N", help="For all random choices.")
@click.option("--threads", type=options.AtLeast(1), metavar="N", help="Default: every core.")
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Fit on a local Dask cluster.")
@click.option("--scheduler", metavar="ADDRESS", help="Fit on your own Dask cluster.")
@options.as_json
@options.reading_for_training
@click.pass_context
def fit(context: click.Context, parameters: dict[str, str], **arguments: Any) -> None:
    """Learn a model from a table, and score it on unseen rows.

    DATA is one or more files with the same columns, or - for standard input.
    """
    from hornbeam.cli.fit import fit
    from hornbeam.cli.request import Request

    fit(Request(parameters=parameters | context.meta.get("parameters", {}), **arguments))


@hornbeam.command(
    epilog=_examples(
        "predict model.json new.csv", "predict model.json new.csv --carry id --probabilities -o out.csv"
    )
)
@options.model
@options.data
@click.option("-o", "--output", metavar="FILE", help="Default: standard output.")
@click.option("-p", "--probabilities", is_flag=True, help="Add each class's probability.")
@click.option("--leaf", is_flag=True, help="Add the number of the row's leaf.")
@click.option("--carry", multiple=True, metavar="COLUMNS", help="Copy columns to the output: id,name.")
@options.member
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON for each row, in place of CSV.")
@options.reading
def predict(**arguments: Any) -> None:
    """Write a prediction for each row, as CSV.

    Rows keep their order, and DATA may be larger than memory.
    """
    from hornbeam.cli.predict import predict

    predict(**arguments)


@hornbeam.command(epilog=_examples("evaluate model.json test.csv", "evaluate model.json test.csv --rules"))
@options.model
@options.data
@click.option("-t", "--target", metavar="COLUMN", help="The true answers. Default: the model's target.")
@options.weights
@options.rules
@options.report
@options.member
@options.as_json
@options.reading
def evaluate(**arguments: Any) -> None:
    """Score a model on rows whose answers are known."""
    from hornbeam.cli.evaluate import evaluate

    evaluate(**arguments)


@hornbeam.command(
    epilog=_examples("show model.json --rules", "show model.json --node 4 --max-depth 3 --plot tree.png")
)
@options.model
@options.rules
@click.option("--pruning", is_flag=True, help="Print the sizes that pruning chose among.")
@options.plot
@options.report
@click.option("--node", type=options.AtLeast(0), default=0, metavar="N", help="Start from this node.")
@click.option("--max-depth", type=options.AtLeast(0), metavar="N", help="Show only so many levels.")
@click.option("--all", "whole", is_flag=True, help="Cut nothing, however large the tree.")
@options.member
@options.as_json
def show(**arguments: Any) -> None:
    """Print or draw a model's tree, or its rules."""
    from hornbeam.cli.show import show

    show(**arguments)


@hornbeam.command(epilog=_examples("explain model.json new.csv --row 3 --plot path.svg"))
@options.model
@options.data
@click.option(
    "--row", type=options.AtLeast(1), required=True, metavar="N", help="1 is the first row below the header."
)
@options.plot
@options.member
@options.as_json
@options.reading
def explain(**arguments: Any) -> None:
    """Say why one row gets its prediction."""
    from hornbeam.cli.explain import explain

    explain(**arguments)


@hornbeam.command(
    epilog=_examples(
        "export model.json --to sql --dialect sqlite --table loans",
        "export model.json --to python -o model.py --verify loans.csv",
    )
)
@options.model
@click.option("--to", "form", type=click.Choice(["sql", "python", "onnx", "dot"]), required=True)
@click.option("-o", "--output", metavar="FILE", help="Default: standard output.")
@click.option("--verify", metavar="DATA", help="Run the export on these rows, and fail on any difference.")
@click.option("--dialect", type=click.Choice(["duckdb", "sqlite", "postgresql"]), help="Default: duckdb.")
@click.option("--table", metavar="NAME", help="The table that the SQL reads. Default: data.")
@click.option("--schema", metavar="NAME", help="The schema that the table is in.")
@click.option("--carry", multiple=True, metavar="COLUMN", help="Have the SQL select it too. Repeatable.")
@click.option("--connection", metavar="URL", help="The PostgreSQL server to verify on.")
@options.member
@options.reading
def export(**arguments: Any) -> None:
    """Write a model as SQL, Python, ONNX or Graphviz source."""
    from hornbeam.cli.export import export

    export(**arguments)


@hornbeam.command(epilog=_examples("inspect loans.csv --target repaid"))
@options.data
@options.target
@options.as_json
@options.reading_for_training
def inspect(**arguments: Any) -> None:
    """List each column's kind, gaps, values and gain."""
    from hornbeam.cli.inspect import inspect

    inspect(**arguments)
