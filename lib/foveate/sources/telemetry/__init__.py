"""The pose and time of each frame, from DJI's subtitles or djmd track, MISB 0601 KLV, EXIF and XMP, or ZeroMQ."""

from foveate.sources.telemetry.exif import photo_pose
from foveate.sources.telemetry.live import LivePoses
from foveate.sources.telemetry.video import may_have_telemetry, video_poses

__all__ = ["LivePoses", "may_have_telemetry", "photo_pose", "video_poses"]
