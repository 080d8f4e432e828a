# Recordings, with a detector of your own. Paths are relative to this file.
model: models/yolox_nano.onnx
classes: [person]
budget: 10
video: true

cameras:
  mast: {source: mast.mp4, lens: equirect}
  flight: {source: DJI_0001.MP4, hfov: 73}    # DJI_0001.SRT beside it is read too.
  card: DCIM                                  # A folder is one camera.
