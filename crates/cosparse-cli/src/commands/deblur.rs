//! `cosparse deblur`.

use std::path::{Path, PathBuf};

use cosparse::Scalar;
use cosparse::restore::{Options, Restored, deblur};

use crate::failure::{Result, require};
use crate::input::read_shared;
use crate::options::NoiseArguments;
use crate::restoration::{Restoration, RestorationJob, Subject};
use crate::summary::{Printer, Summary};

/// Undo a known blur
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse deblur photo.png --kernel psf.npy -o sharp.png")]
pub struct Deblur {
    #[command(flatten)]
    restoration: Restoration,
    /// The point spread function, centred. An image is scaled to a sum of 1; an array is not
    #[arg(long, value_name = "FILE")]
    kernel: PathBuf,
    #[command(flatten)]
    noise: NoiseArguments,
}

struct Kernel {
    weights: Vec<f64>,
    shape: Vec<usize>,
}

impl Deblur {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let kernel = Kernel::read(&self.kernel, printer.shared())
            .map_err(|failure| failure.about(&self.kernel))?;
        self.restoration
            .run(&kernel, self.noise.both(), Some(&self.kernel), printer)
    }
}

impl Kernel {
    fn read(path: &Path, notes: &mut Summary) -> Result<Self> {
        let array = read_shared(path, cosparse_io::read, notes)?;
        require!(!array.is_complex(), "the kernel must be real");
        let (shape, weights) = array.into_kernel();
        Ok(Self { weights, shape })
    }
}

impl RestorationJob for Kernel {
    const TASK: &str = "deblurring";

    fn apply<T: Scalar>(
        &self,
        Subject { image, grid, .. }: &Subject<T>,
        options: &Options,
    ) -> Result<Restored<T>> {
        // For a signal, a row and a column are both a vector.
        let is_vector = |shape: &[usize]| shape.iter().filter(|&&side| side > 1).count() <= 1;
        let mut shape = self.shape.clone();
        if is_vector(grid) && is_vector(&shape) && !grid.is_empty() {
            shape = vec![1; grid.len()];
            shape[grid.iter().position(|&side| side > 1).unwrap_or(0)] = self.weights.len();
        }
        Ok(deblur(image, &self.weights, &shape, options)?)
    }
}
