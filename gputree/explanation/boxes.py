"""What pictures write in a node's box, and how they colour it."""

import re
from dataclasses import dataclass
from functools import cached_property

from gputree.explanation.colours import class_colour, tint
from gputree.explanation.outline import Outline, Visit
from gputree.explanation.wording import spell_amount

MAX_CATEGORIES = 8
_LINE_WIDTH = 36
_UNBROKEN = re.compile(rf"or missing$|(?:[<>!]?=? )?[^ _]{{1,{_LINE_WIDTH}}}[ _]?|.")


@dataclass(frozen=True)
class Boxes:
    outline: Outline
    impurity: bool = False
    node_ids: bool = False
    proportion: bool = False

    def heading(self, visit: Visit) -> list[str]:
        return wrapped(self.outline.heading(visit))

    def body(self, visit: Visit) -> list[str]:
        outline, node = self.outline, visit.node
        prediction, support = outline.prediction(node), outline.support(node, self.proportion)
        one_line = f"{prediction} ({support})"
        lines = [one_line] if len(one_line) <= _LINE_WIDTH else [*wrapped(prediction), support]
        if self.impurity:
            lines.append(f"impurity {spell_amount(outline.tree.impurity.item(node))}")
        if self.node_ids:
            lines.append(f"node {node}")
        return [*lines, hidden] if (hidden := outline.hidden(visit)) else lines

    def fill(self, node: int) -> str:
        """The predicted class's colour, stronger for a purer node; or blue, for a higher mean."""
        tree = self.outline.tree
        if self.outline.classes is None:
            low, high = self._mean_range
            return tint(class_colour(1), (tree.value.item(node, 0) - low) / (high - low or 1))
        code, even = tree.predicted_class.item(node), 1 / tree.value.shape[1]
        return tint(class_colour(code), (tree.value.item(node, code) - even) / (1 - even or 1))

    @cached_property
    def _mean_range(self) -> tuple[float, float]:
        means = self.outline.tree.value
        return float(means.min()), float(means.max())


def wrapped(text: str) -> list[str]:
    """Lines that end at spaces and underscores where they can."""
    if len(text) <= _LINE_WIDTH:
        return [text]
    lines = [""]
    for piece in _UNBROKEN.findall(text):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > _LINE_WIDTH:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]
