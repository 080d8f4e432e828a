"""Learn the ICA basis that AIM ships with: `python -m bench.papers.learn_basis`.

It needs scikit-learn, and scikit-image for the photographs in its wheel. Nothing is downloaded.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage import data
from sklearn.decomposition import PCA, FastICA

from foveate.boxes import Array
from foveate.saliency.aim import BASIS_FILE, PATCH

PHOTOGRAPHS = {
    "astronaut": "NASA, public domain",
    "chelsea": "Stefan van der Walt, CC0",
    "coffee": "Rachel Michetti, CC0",
    "rocket": "SpaceX, public domain",
}
FEATURES = 25
PATCHES_PER_VIEW = 500


def patches(random: np.random.Generator) -> Array:
    """Patches of each photograph at three scales, in four turns and three orders of its colour channels.

    Four photographs are few, and mostly of warm colours: this keeps the basis from favouring a hue or an angle.
    """
    found = []
    for name in PHOTOGRAPHS:
        for scale in (1, 1 / 2, 1 / 4):
            photo = cv2.resize(getattr(data, name)(), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            for view in range(12):
                turned = np.roll(np.rot90(photo, view % 4), view % 3, axis=2)
                windows = sliding_window_view(turned, (PATCH, PATCH, 3))[:, :, 0]
                found.append(windows[tuple(random.integers(side, size=PATCHES_PER_VIEW) for side in windows.shape[:2])])
    return np.concatenate(found).reshape(-1, PATCH * PATCH * 3).astype(np.float32) / 255


def main() -> None:
    samples = patches(np.random.default_rng(0))
    pca = PCA(FEATURES, whiten=True, random_state=0).fit(samples)
    ica = FastICA(whiten=False, max_iter=1000, random_state=0).fit(pca.transform(samples).astype(np.float64))
    filters = ica.components_ @ (pca.components_ / np.sqrt(pca.explained_variance_)[:, None])
    np.save(BASIS_FILE, filters.reshape(FEATURES, PATCH, PATCH, 3).astype(np.float32))
    print(f"{len(samples)} patches, {pca.explained_variance_ratio_.sum():.1%} of their variance, {ica.n_iter_} steps")


if __name__ == "__main__":
    main()
