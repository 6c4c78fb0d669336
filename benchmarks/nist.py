"""Correct digits on NIST's certified least-squares problems, beside scikit-learn and statsmodels.

python benchmarks/nist.py DATA
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import ridgepole as rp


def digits(found, certified) -> str:
    """Of the worst value. NIST gives 15, and judges a certified zero by absolute error."""
    found, certified = np.asarray(found, float), np.array(certified, float)
    error = abs(found - certified) / np.where(certified == 0, 1, abs(certified))
    return f"{np.clip(-np.log10(max(error.max(), 1e-15)), 0, 15):.1f}"


def main(data: Path) -> None:
    warnings.simplefilter("ignore")
    print(
        "| Problem | ridgepole | statsmodels | scikit-learn | ridgepole's standard errors |\n"
        "|---|---|---|---|---|"
    )
    for name, problem in json.loads((data / "nist" / "certified.json").read_text()).items():
        degree, intercept, path = (
            problem["degree"],
            problem["intercept"],
            data / "nist" / f"{name}.csv",
        )
        ours = (
            rp.Runner(rp.Polynomial(degree, 0, intercept), test_size=0)
            .train(path, "y")
            .coefficient_table()
        )
        values = np.loadtxt(path, delimiter=",", skiprows=1)
        x, y = np.hstack([values[:, :-1] ** power for power in range(1, degree + 1)]), values[:, -1]
        line = LinearRegression(fit_intercept=intercept).fit(x, y)
        found = [
            ours["coefficient"],
            sm.OLS(y, sm.add_constant(x) if intercept else x).fit().params,
            [line.intercept_] * intercept + list(line.coef_),
        ]
        cells = [digits(each, problem["coefficients"]) for each in found]
        print(
            f"| {name} | {' | '.join(cells)} | {digits(ours['std_error'], problem['std_errors'])} |"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
