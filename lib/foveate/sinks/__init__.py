"""Where results go as they come: files, video, ZeroMQ, MQTT, the webhook and Cursor-on-Target."""
