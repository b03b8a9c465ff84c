"""How well readers agree with each other: kappa and the intraclass correlation, with inference and planning."""
