"""Tracks: prediction between looks, association of detections, and the life of a track."""
