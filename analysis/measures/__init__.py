"""Figures of merit for one reader in one condition."""
