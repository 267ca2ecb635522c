"""Starting up, in fresh processes: `python -m benchmarks.startup [CHECKOUT]`.

The job is to import callvet, load the sample rules and check one valid call. The yardstick imports pydantic and
builds the model of `rivals.py`. Given another checkout, this times that one's code on that one's sample rules.
"""

import inspect
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import job, rivals

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 21
# What this gives for a checkout of 302809f, with Python 3.11.7 and pydantic 2.14.
BASELINE = 1.65
REACH = 0.5  # of the baseline

JOB = """
import callvet
assert callvet.Engine("rules").check("weather_query", {"city": "London"}).ok
"""
YARDSTICK = f"""
from collections.abc import Callable as Checker
from datetime import date
from decimal import Decimal
from typing import Literal, Self
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
CAP = {job.CAP}
{inspect.getsource(rivals.with_pydantic)}
assert not with_pydantic([])("{{}}")
"""


def seconds(code: str, folder: Path, checkout: Path) -> float:
    """The processor time of the code alone, without the interpreter's own start and exit."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(checkout / part) for part in ("engine", "plugins")),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    timed = f"import time\nstart = time.process_time()\n{code}\nprint(time.process_time() - start)"
    done = subprocess.run(
        [sys.executable, "-c", timed], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return float(done.stdout)


def measure(scratch: Path, checkout: Path = ROOT) -> tuple[float, str]:
    """The two take turns, and the medians count. The first round only writes the bytecode and the state store."""
    folder = scratch / "startup"
    shutil.copytree(checkout / "rules", folder / "rules")
    rounds = [[seconds(code, folder, checkout) for code in (JOB, YARDSTICK)] for _ in range(1 + ROUNDS)][1:]
    ours, theirs = (statistics.median(side) for side in zip(*rounds, strict=True))
    return statistics.median(a / b for a, b in rounds), f"({ours:.2f} s against {theirs:.2f} s)"


def starting(scratch: Path, checkout: Path = ROOT) -> None:
    """The rows for the table of `python -m benchmarks`."""
    from benchmarks.__main__ import show  # which imports this module

    ratio, times = measure(scratch, checkout)
    share = ratio / BASELINE
    show("import, load the sample rules and check", f"{ratio:.2f}x pydantic {times}")
    show("the same, against 302809f", f"{share:.2f}x its {BASELINE}x pydantic", f"{REACH}x", share <= REACH)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        starting(Path(directory), *(Path(given).resolve() for given in sys.argv[1:2]))
