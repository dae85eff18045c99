"""Time Weka's J48, as Debian's `weka` package installs it or where $WEKA_JAR points."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.data import Data
from benchmarks.measure import Result

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def write_arff(path: Path, X: pd.DataFrame, y: pd.Categorical) -> None:
    """Columns and categories go by number, so that nothing needs quoting."""
    header, cells = ["@relation benchmark"], {}
    for j, (_, column) in enumerate(X.assign(target=y).items()):
        kind, cells[j] = "numeric", column
        if column.dtype == "category":
            kind = "{" + ",".join(map(str, range(len(column.cat.categories)))) + "}"
            cells[j] = column.cat.codes.astype("Int32").mask(column.isna())
        header.append(f"@attribute x{j} {kind}")
    path.write_text("\n".join([*header, "@data\n"]))
    pd.DataFrame(cells).to_csv(path, mode="a", header=False, index=False, na_rep="?")


def measure_j48(data: Data) -> Result:
    """The build time that Weka reports, which leaves out starting Java and reading the file."""
    if not JAR.exists():
        raise FileNotFoundError(f"Weka is not at {JAR}")
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.arff"), Path(folder, "test.arff")
        for path, X, y in [(train, data.X, data.y), (test, data.X_test, data.y_test)]:
            write_arff(path, X, pd.Categorical(y, range(data.n_classes)))
        java = ["java", "-Xmx8g", "-Xss64m", "-Duser.language=en", "-cp", str(JAR)]
        j48 = ["weka.classifiers.trees.J48", "-t", str(train), "-T", str(test), "-o"]
        report = subprocess.check_output(java + j48, text=True)
    seconds = re.findall(r"Time taken to build model: ([\d.]+)", report)[0]
    percent = re.findall(r"Correctly Classified Instances +\S+ +([\d.]+)", report)[-1]
    return Result(float(seconds), float(percent) / 100)
