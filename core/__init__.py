"""What belongs to no field: types, errors, limits, geometry, seeds, workers, safe writing and spreadsheets."""
