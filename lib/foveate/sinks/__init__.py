"""Where results go as they come: files, video, ZeroMQ, MQTT, the webhook, notifications and Cursor-on-Target."""
