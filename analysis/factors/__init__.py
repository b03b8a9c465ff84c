"""Comparisons that follow the factors of a design, and the dose that one level saves over another."""
