"""The tables behind the results in references/.

Those came from Weka 3.6.14 (J48, Id3) and rpart 4.1.19; each file records its options. RandomState
is used because NumPy keeps its stream fixed.
"""

import numpy as np
import pandas as pd
from sklearn import datasets


def bundled(load):
    table = load(as_frame=True).frame
    return table.assign(target=pd.Categorical(table["target"].astype(str)))


def survey(n_classes, gaps=0.0, n_numbers=3):
    """Nominal and numeric columns, which share in a noisy signal."""
    random, n = np.random.RandomState(n_classes), 600
    columns, score = {}, random.normal(0, 0.7, n)
    for n_levels in (2, 3, 4, 5, 8):
        codes = random.randint(0, n_levels, n)
        columns[f"nominal{n_levels}"] = pd.Categorical.from_codes(codes, [*"abcdefgh"[:n_levels]])
        score += random.normal(0, 0.7, n_levels)[codes]
    for j in range(n_numbers):
        columns[f"number{j}"] = random.normal(size=n).round(j + 1)
        score += np.sin(2 * columns[f"number{j}"])
    table = pd.DataFrame(columns)
    table = table.mask(random.random_sample(table.shape) < gaps)
    labels = [f"class{k}" for k in range(n_classes)]
    return table.assign(
        target=pd.qcut(score, n_classes, labels).as_unordered() if labels else score
    )


TABLES = {
    "wine": lambda: bundled(datasets.load_wine),
    "wisconsin": lambda: bundled(datasets.load_breast_cancer),
    "survey": lambda: survey(3),
    "survey-gaps": lambda: survey(2, gaps=0.15),
    "survey-nominal": lambda: survey(4, n_numbers=0),
    "survey-scores": lambda: survey(0),
}
