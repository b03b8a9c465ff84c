"""Fitting observers to what readers did."""
