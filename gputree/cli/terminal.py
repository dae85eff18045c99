"""What the commands say, and how."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from gputree.explanation.wording import printable

LISTED = 5

# Names and categories come from users' files, so nothing printed is read as markup.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def warn(message: str) -> None:
    _say("warning: ", "yellow", message)


def complain(message: str) -> None:
    _say("error: ", "bold red", message)


def _say(label: str, style: str, message: str) -> None:
    line = printable(" ".join(message.split()))
    stderr.print(Text.assemble((label, style), line), soft_wrap=True)


def listed(items: Sequence[str], limit: int = LISTED, total: int = 0) -> str:
    """The first items, and how many more there are: of `items`, or of a greater `total`."""
    n_more = max(total, len(items)) - limit
    return ", ".join(items[:limit]) + (f" and {n_more:,} more" if n_more > 0 else "")


def quoted(text: str, limit: int = 60) -> str:
    return repr(text if len(text) <= limit else text[:limit] + "...")


def plain_table(*headings: str, numeric: Sequence[str] = ()) -> Table:
    """A table without borders, whose `numeric` columns are aligned to the right."""
    table = Table(box=None, header_style="dim", pad_edge=False, show_header=any(headings))
    for heading in headings:
        table.add_column(
            heading, justify="right" if heading in numeric else "left", overflow="fold"
        )
    return table
