"""Cheap cues to where something may be, and their fusion."""
