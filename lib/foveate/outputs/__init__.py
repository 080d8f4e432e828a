"""Where results go: files, ZeroMQ, MQTT, video and pages."""
