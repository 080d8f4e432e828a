# Two drones whose controllers push RTMP to this laptop. 0.0.0.0 listens on every network that the laptop is on,
# and whoever reaches the port can push. Each drone needs a port of its own.
classes: [person]
serve: 8080

defaults:
  hfov: 73
  min_size: 24

cameras:
  uav1: rtmp://0.0.0.0:1935/live
  uav2: rtmp://0.0.0.0:1936/live
