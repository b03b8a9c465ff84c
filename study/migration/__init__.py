"""Bringing what earlier releases stored to the current format. No other code knows of earlier formats."""
