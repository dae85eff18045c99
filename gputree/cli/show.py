"""`gputree show`."""

import enum
import io
from pathlib import Path
from typing import Annotated, Any

import typer

import gputree
from gputree.cli import options
from gputree.cli.output import check_destination, open_output


class Format(enum.StrEnum):
    TEXT = "text"
    RULES = "rules"
    SQL = "sql"
    DOT = "dot"
    SVG = "svg"
    HTML = "html"


def _sql_option(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel="SQL")


def show(
    model: options.Model,
    form: Annotated[
        Format | None,
        typer.Option("--format", "-f", metavar="NAME", help="text, rules, sql, dot, svg or html."),
    ] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="A file to write.")] = None,
    max_depth: Annotated[
        int | None, typer.Option(min=0, help="Show only the top of a text, dot or svg tree.")
    ] = None,
    dialect: Annotated[str, _sql_option("duckdb, sqlite or postgresql.")] = "duckdb",
    output: Annotated[str, _sql_option("label, probability or leaf.")] = "label",
    label: Annotated[str | None, _sql_option("The class whose probability to give.")] = None,
) -> None:
    """Print a saved tree as text, rules or SQL, or draw it."""
    check_destination(out, model)
    suffix = out.suffix[1:].lower() if out else ""
    form = form or next((known for known in Format if known == suffix), Format.TEXT)
    if max_depth is not None and form not in (Format.TEXT, Format.DOT, Format.SVG):
        raise ValueError(f"--max-depth applies to text, dot and svg, not to {form}")
    estimator = gputree.load(model)
    labels = {str(value): value for value in getattr(estimator, "classes_", ())}
    match form:
        case Format.TEXT:
            text = gputree.export_text(estimator, max_depth=max_depth)
        case Format.RULES:
            text = str(gputree.export_rules(estimator))
        case Format.SQL:
            text = gputree.export_sql(
                estimator, dialect, output, label=labels.get(label or "", label)
            )
        case Format.DOT:
            text = gputree.export_graphviz(estimator, max_depth=max_depth)
        case Format.SVG:
            text = _draw(estimator, max_depth)
        case Format.HTML:
            text = gputree.export_html(estimator)
    with open_output(out) as stream:
        stream.write(text.rstrip("\n").encode() + b"\n")


def _draw(model: Any, max_depth: int | None) -> str:
    picture = io.StringIO()
    gputree.plot_tree(model, max_depth=max_depth).savefig(picture, format="svg")
    return picture.getvalue()
