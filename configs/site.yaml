# Fixed cameras on one site. Set GATE_PASSWORD, YARD_PASSWORD and MQTT_PASSWORD in the environment, then:
#   foveate check configs/site.yaml
#   foveate run configs/site.yaml
classes: [person, car]
out: ../runs/site

defaults:
  user: admin
  revisit: 30

cameras:
  gate:
    source: rtsp://gate.example/main
    password: "${GATE_PASSWORD}"
    priority: 2
    revisit: 10
    mask:                     # The public road along the top. Corners are fractions of the frame.
      - [[0, 0], [1, 0], [1, 0.2], [0, 0.3]]
    zones:
      barrier: [[0.35, 0.45], [0.7, 0.45], [0.8, 1], [0.25, 1]]
    lines:                    # Drawn downwards, so walking to the picture's right is `left`.
      entrance: [[0.5, 0.3], [0.5, 1]]
  yard:
    source: rtsp://yard.example/main
    password: "${YARD_PASSWORD}"
    classes: [person]

alerts:
  loitering: {zone: barrier, classes: [person], min_stay: 10, pause: 60, clip: true}

outputs:
  zmq: tcp://127.0.0.1:5556
  mqtt: mqtt://127.0.0.1:1883
  mqtt_user: foveate
  mqtt_password: "${MQTT_PASSWORD}"
  # home_assistant: true
  # webhook: https://alarm.example/foveate
  # keep_days: 30             # Without a limit, no result is ever deleted.
