"""The wiring of the actors, the start-up of Ray, and the command line."""
