"""Arrays and tables in, results out. Nothing here sees a study folder."""
