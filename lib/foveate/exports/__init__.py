"""The finds and the examined ground, for maps and spreadsheets."""
