"""What the IAAO's Standard on Ratio Studies (2026) accepts. This imports nothing, so `--help` can read it."""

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
HIGHEST_COD = {"residential": ACCEPTED["cod"][1], "income-producing": 20.0, "vacant-land": 25.0}
PROPERTY_CLASS = "residential"
