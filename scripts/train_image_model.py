"""Make the shipped image model again, with `cosparse.learn_denoiser`.

    python scripts/train_image_model.py PHOTOGRAPHS

PHOTOGRAPHS is a folder of the 57 pictures that docs/restoration.md names. A run that is stopped
goes on from its checkpoint.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from training_noise import noisy_pairs
from training_pictures import Photographs, clean_pictures

import cosparse as cs

MODEL = Path(__file__).parents[1] / "crates/cosparse/src/model/cascade/image.npz"
STEPS = 76_000
PICTURES = 1200
PAIRS = 1000

PLANES, PATCH, CONDITIONS, CHANNELS = 3, 6, 16, 64
STAGE, UP = 0, -1  # any other layer halves the grid, and says how many channels follow
LAYERS = [STAGE, 96, STAGE, 96, STAGE, STAGE, UP, STAGE, STAGE, UP, STAGE, STAGE]


def untrained() -> cs.Cascade:
    """A cascade with these layers, and zeros for weights."""
    samples, widths = PLANES * PATCH**2, [CHANNELS]
    shapes = [(CONDITIONS + samples, CHANNELS), (samples, CHANNELS)]
    for layer in LAYERS:
        if layer == STAGE:
            shapes += [(9 * widths[-1] + 1, widths[-1])] * 2
        elif layer == UP:
            shapes.append((4 * widths[-2], widths.pop()))
        else:
            shapes.append((4 * widths[-1], layer))
            widths.append(layer)
    arrays = {f"weights_{index}": np.zeros(shape, np.int16) for index, shape in enumerate(shapes)}
    design = [PLANES, PATCH, CONDITIONS, CHANNELS]
    with tempfile.TemporaryDirectory() as folder:
        file, units = Path(folder, "layers.npz"), np.ones(len(shapes))
        np.savez(
            file, version=2, kind="cascade", design=design, layers=LAYERS, units=units, **arrays
        )
        model = cs.load(file)
    assert isinstance(model, cs.Cascade)
    return model


class Log:
    """Prints the mean error of every 500 steps."""

    def __init__(self) -> None:
        self.errors: list[float] = []

    def __call__(self, progress: cs.Progress) -> None:
        if progress.error is not None:
            self.errors.append(progress.error)
            if progress.iteration % 500 == 0:
                error, self.errors = np.exp(np.mean(np.log(self.errors))), []
                print(f"{time.strftime('%X')} step {progress.iteration}: {error:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.npz"))
    parser.add_argument("--output", type=Path, default=MODEL)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    photographs = Photographs(arguments.photographs, rng)
    model = cs.learn_denoiser(
        clean_pictures(rng, photographs, PICTURES),
        pairs=noisy_pairs(rng, photographs, PAIRS),
        steps=arguments.steps,
        initial=untrained(),
        from_scratch=True,
        checkpoint=arguments.checkpoint,
        progress=Log(),
    )
    model.save(arguments.output)


if __name__ == "__main__":
    main()
