"""Measures, inference, model observers, fitting and the report. Nothing here imports PsychoPy."""
