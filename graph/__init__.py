"""Running the engine on Ray: starting Ray, placing the actors, and restarting those that fail."""
