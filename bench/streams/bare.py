"""The least that watching two streams can cost: the main stream's packets kept, the sub stream decoded and compared.

python -m bench.streams.bare CAMERAS MAIN_URL SUB_URL
"""

import sys
import threading

import av
import cv2
import numpy as np

OPTIONS = {"rtsp_transport": "tcp"}


def keep(url: str) -> None:
    with av.open(url, options=OPTIONS) as container:
        held = []
        for packet in container.demux(video=0):
            held = [] if packet.is_keyframe else held
            held.append(packet)


def watch(url: str) -> None:
    with av.open(url, options=OPTIONS) as container:
        container.streams.video[0].cctx.thread_count, before = 1, np.zeros((90, 160), np.uint8)
        for picture in container.decode(video=0):
            luma = np.frombuffer(picture.planes[0], np.uint8).reshape(picture.height, -1)[:, : picture.width]
            now = cv2.resize(luma, (160, 90))
            cv2.countNonZero(cv2.compare(cv2.absdiff(now, before), 12, cv2.CMP_GT))
            before = now


if __name__ == "__main__":
    cv2.setNumThreads(0)
    for _ in range(int(sys.argv[1])):
        threading.Thread(target=keep, args=(sys.argv[2],)).start()
        threading.Thread(target=watch, args=(sys.argv[3],)).start()
