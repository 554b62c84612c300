"""Write coffee.csv: simulated purchases of four made-up brands. Run it from anywhere, with no arguments.

The choices come from a nested logit whose true parameters are below.
"""

from pathlib import Path

import numpy as np
import pandas as pd

HOUSEHOLDS, TRIPS = 150, 8
BRANDS = pd.DataFrame(
    {
        "nest": ["premium", "premium", "value", "value"],
        "constant": [1.2, 0.9, 0.0, -0.3],
        "list_price": [8.0, 7.5, 5.5, 5.0],
    },
    index=["Alto", "Brava", "Casa", "Daily"],
)
PRICE, DISPLAY, INCOME_ON_PREMIUM, LAMBDA = -0.6, 0.4, 0.015, 0.5


def simulate(seed: int = 1) -> pd.DataFrame:
    """One row for each trip and brand."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"trip": np.arange(1, HOUSEHOLDS * TRIPS + 1)}).merge(
        BRANDS.reset_index(names="brand"), how="cross"
    )
    rows["household"] = (rows["trip"] - 1) // TRIPS + 1
    rows["income"] = rng.lognormal(np.log(50), 0.4, HOUSEHOLDS).round().astype(int)[rows["household"] - 1]
    rows["price"] = (rows["list_price"] * rng.uniform(0.7, 1.1, len(rows))).round(2)
    rows["display"] = rng.binomial(1, 0.2, len(rows))
    utility = rows["constant"] + PRICE * rows["price"] + DISPLAY * rows["display"]
    utility += INCOME_ON_PREMIUM * (rows["income"] - 50) * (rows["nest"] == "premium")
    inclusive = np.log(np.exp(utility / LAMBDA).groupby([rows["trip"], rows["nest"]]).transform("sum"))
    # The largest of the log-probabilities plus Gumbel noise is a draw from those probabilities.
    score = utility / LAMBDA + (LAMBDA - 1) * inclusive + rng.gumbel(size=len(rows))
    rows["bought"] = (score == score.groupby(rows["trip"]).transform("max")).astype(int)
    return rows[["household", "trip", "brand", "bought", "price", "display", "income"]]


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).parents[1] / "choicekit" / "example_data" / "coffee.csv", index=False)
