//! `cosparse demo`.

use std::path::{Path, PathBuf};

use cosparse::operator::Fourier;
use cosparse::restore::{Options, reconstruct};
use cosparse::{Operator, c32};
use cosparse_io::{Array, Element, check_place, decode_png, grey_png, write, write_bytes};

use crate::failure::{Result, require};
use crate::files::create_folder;
use crate::progress::Bar;
use crate::summary::{Printer, Summary};

/// scikit-image's `camera` at half size: CC0, by Lav Varshney.
const PHOTOGRAPH: &[u8] = include_bytes!("../../assets/camera.png");
/// A random quarter of the frequencies, denser among the low ones, as an MRI scan takes them.
const MASK: &[u8] = include_bytes!("../../assets/mask.png");
const SIDE: usize = 256;
const SHAPE: [usize; 2] = [SIDE, SIDE];
const WHITE: f32 = 255.0;

/// Recover a photograph from a quarter of its Fourier samples
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse demo -o demo

comparison.png shows the original, the zero-filled and the recovered image. kspace.npy, mask.npy and
original.npy are there to try other commands on. The photograph is by Lav Varshney (CC0).")]
pub struct Demo {
    /// The folder to write to
    #[arg(short, long, value_name = "DIR", default_value = "cosparse-demo")]
    output: PathBuf,
    /// Replace files of those names, even if they are not from an earlier demo
    #[arg(long)]
    overwrite: bool,
}

impl Demo {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let mut summary = Summary::new();
        create_folder(&self.output)?;
        let mut photograph = decode_png(Path::new("camera.png"), PHOTOGRAPH)?;
        let files = ["original.npy", "mask.npy", "kspace.npy", "comparison.png"];
        let files = files.map(|name| self.output.join(name));
        let [original_file, mask_file, kspace_file, picture] = &files;
        let is_earlier_demo = cosparse_io::read(original_file)
            .is_ok_and(|mut found| found.entries::<f32>() == photograph.clone().entries::<f32>());
        for file in &files {
            require!(
                self.overwrite || is_earlier_demo || !file.exists(),
                "{}: this is not from an earlier demo: write to another folder, or add --overwrite",
                file.display()
            );
            check_place(file)?;
        }
        write(original_file, photograph.clone())?;
        let original = photograph.entries::<c32>();
        let (_, keep) = decode_png(Path::new("mask.png"), MASK)?.to_mask();

        let a = Fourier::<c32>::new(&SHAPE, &keep, false)?;
        let (mut y, mut zero_filled) = (vec![c32::ZERO; a.rows()], vec![c32::ZERO; a.cols()]);
        a.apply(original, &mut y)?;
        a.adjoint(&y, &mut zero_filled)?;
        let recovery = reconstruct(
            &a,
            &y,
            &Options {
                monitor: &Bar::new("recovering"),
                ..Options::default()
            },
        )?;

        let mut mask = Array::new(
            &SHAPE,
            &Vec::from_iter(keep.iter().map(|&is_kept| f32::from(is_kept))),
        );
        mask.metadata.element = Element::Bool;
        write(mask_file, mask)?;
        write(kspace_file, Array::new(&[y.len()], &y))?;
        let panels = [original, &zero_filled, &recovery.x].map(brightness);
        write_bytes(picture, &side_by_side(&panels))?;

        summary.add("pixels", a.cols());
        summary.add("measurements", a.rows());
        summary.add("zero_filled_psnr_db", psnr(&panels[1], &panels[0]));
        summary.add("recovered_psnr_db", psnr(&panels[2], &panels[0]));
        summary.add_status(recovery.status);
        summary.add_path("output", picture);
        summary.add(
            "panels",
            ["original", "zero-filled", "recovered"].as_slice(),
        );
        printer.print(summary);
        Ok(())
    }
}

fn brightness(image: &[c32]) -> Vec<f32> {
    image.iter().map(|pixel| pixel.norm().min(WHITE)).collect()
}

fn psnr(image: &[f32], original: &[f32]) -> f64 {
    let errors = image
        .iter()
        .zip(original)
        .map(|(a, b)| f64::from((a - b) / WHITE));
    -10.0 * (errors.map(|error| error * error).sum::<f64>() / image.len() as f64).log10()
}

fn side_by_side(panels: &[Vec<f32>]) -> Vec<u8> {
    let row = |row: usize| {
        panels
            .iter()
            .flat_map(move |panel| &panel[row * SIDE..][..SIDE])
    };
    let levels = Vec::from_iter((0..SIDE).flat_map(row).map(|level| level.round() as u8));
    grey_png(panels.len() * SIDE, SIDE, &levels)
}
