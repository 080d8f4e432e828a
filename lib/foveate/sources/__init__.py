"""Where frames come from: video, photos, live streams, and their telemetry."""
