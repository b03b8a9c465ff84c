"""The sections of the report. `report.section` finds every module here."""
