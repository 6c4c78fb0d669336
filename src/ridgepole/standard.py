"""What the IAAO's Standard on Ratio Studies (2026) accepts.

This imports nothing, so `--help` can read it.
"""

CONFIDENCE = 0.9
FEWEST_SALES = 5  # the range of fewer holds the true median less than 90% of the time
TRIM_RANGES = 1.5  # interquartile ranges beyond a quartile (Appendix C)
BANDS = {20: 2, 51: 4, 501: 10}  # from this many sales, the VEI's bands of value (Appendix E)
ACCEPTED = {
    "median_ratio": (0.90, 1.10),
    "cod": (5.0, 15.0),
    "prd": (0.98, 1.03),
    "prb": (-0.05, 0.05),
    "vei": (-10.0, 10.0),
}
PROPERTY_CLASS = "residential"
# By kind of property, and then by its market (Tables 11.1 and 11.2).
_COD: dict[str, dict[str, tuple[float, float]]] = {
    "residential": {
        "": ACCEPTED["cod"],
        "homogeneous": (4, 10),
        "rural": (10, 20),
        "distressed": (10, 25),
        "emerging": (10, 35),
    },
    "multi-unit": {"": (7, 20), "rural": (10, 25), "distressed": (10, 30), "emerging": (10, 35)},
    "commercial": {
        "": (10, 25),
        "condominium": (5, 15),
        "less-active": (10, 30),
        "distressed": (10, 35),
        "emerging": (10, 40),
    },
    "vacant-land": {
        "": (10, 20),
        "less-active": (10, 25),
        "rural": (10, 30),
        "distressed": (10, 30),
        "emerging": (10, 45),
    },
    "agricultural": {"": (10, 25), "distressed": (10, 45), "emerging": (10, 45)},
}
PROPERTY_KINDS = tuple(_COD)
ACCEPTED_COD = {
    f"{kind}-{market}".rstrip("-"): (float(low), float(high))
    for kind, markets in _COD.items()
    for market, (low, high) in markets.items()
}
