"""A short MOTChallenge sequence, laid out as the real ones are."""

import numpy as np
from PIL import Image

INI = "[Sequence]\nname=MOT17-04\nimDir=img1\nframeRate=10\nseqLength=3\nimWidth=65\nimHeight=48\nimExt=.jpg\n\n"
LABELS = "1,1,11.5,13,8,20,1,1,0.86\n2,1,12,13,8,20,1,1,1\n3,2,-2,3,9,21,1,1,0.5\n"


def write_sequence(folder, ini=INI, labels=LABELS, names=("000001.jpg", "000002.jpg", "000003.jpg"), encoding="utf-8"):
    for part in "img1", "gt":
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(np.full((48, 65, 3), 60 * number % 256, np.uint8)).save(folder / "img1" / name)
    for name, text in ("seqinfo.ini", ini), ("gt/gt.txt", labels):
        if text is not None:
            (folder / name).write_text(text, encoding, newline="")
    return folder
