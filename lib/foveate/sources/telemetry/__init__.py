"""The pose and time of each frame: from DJI subtitles or djmd, MISB 0601 KLV, EXIF and XMP, MAVLink or ZeroMQ."""

from foveate.sources.telemetry.exif import photo_pose
from foveate.sources.telemetry.live import LivePoses, check_address
from foveate.sources.telemetry.video import may_have_telemetry, video_poses

__all__ = ["LivePoses", "check_address", "may_have_telemetry", "photo_pose", "video_poses"]
