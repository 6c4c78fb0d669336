"""Saves one model of each kind in the current format, with its predictions.

python tests/pipeline/saved/make.py

Run it when a format version is added. The folder of a released version is never written again.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

import ridgepole as rp
from ridgepole.pipeline.storage import VERSION

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))
    from samples import MODELS, sales

    def table(rows, seed, years):
        """Every kind of column, with a curve for the curved models to learn."""
        street = np.random.default_rng(seed).integers(0, 80, rows) ** 2 // 80
        return sales(rows, seed, years).with_columns(
            pl.when(pl.int_range(pl.len()) % 5 > 0).then("rooms"),
            street=pl.Series([f"street {n}" for n in street]),
            rooms_text=pl.format(
                "{} rooms, {} {}",
                "rooms",
                pl.Series(street),
                pl.Series(np.where(street % 2, "m", "ft")),
            ),
            remarks=pl.format(
                "the {} house in {} on street {}", pl.int_range(pl.len()), "town", pl.Series(street)
            ),
            price=pl.col("price") + 150 * (pl.col("area") / 15).sin() + street,
        )

    folder, expected = Path(__file__).parent / f"version-{VERSION}", {}
    folder.mkdir(exist_ok=True)
    table(6, 1, 6).write_csv(folder / "rows.csv")
    for model in MODELS:
        model = rp.MLP(8, epochs=50) if model.name == "mlp" else model
        model = rp.Kernel(loss="mae") if model.name == "kernel" else model
        held = ["area"] if model.name == "kernel" else []
        runner = rp.Runner(model, log_target=model.name == "ridge", increasing=held).train(
            table(300, 0, 4), "price"
        )
        runner.save(folder / f"{model.name}.ridgepole")
        expected[model.name] = runner.predict_table(folder / "rows.csv")[
            "prediction", "lower", "upper"
        ].rows()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
