"""The largest inputs that are accepted. docs/input-data.md lists them."""

from dataclasses import dataclass


@dataclass
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, subject: str, count: int) -> None:
        if count > self.most:
            raise ValueError(
                f"{subject} has {count:,} {self.unit}, and the limit is {self.most:,}. "
                f"{self.remedy}"
            )


ROWS = Limit(2**31 - 1, "rows", "Fit on a sample.")
COLUMNS = Limit(2**24, "columns", "Is it transposed?")
CATEGORIES = Limit(2**24, "categories", "Drop it if it is an id, or group its rare values.")
CLASSES = Limit(2**14, "classes", "If it is a quantity, use DecisionTreeRegressor.")
EMPTY_BRANCHES = Limit(
    2**25,
    "empty branches",
    "Drop the columns with the most categories, lower max_depth, or use DecisionTreeClassifier.",
)
FILE_BYTES = Limit(2**31, "bytes or more", "Prune the model, or pickle it.")
