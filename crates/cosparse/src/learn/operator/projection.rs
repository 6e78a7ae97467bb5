//! Moves a matrix to a uniform normalised tight frame.
//!
//! No formula projects onto them, and alternating the two conditions can take thousands of sweeps.
//! So each condition is met by Newton's method instead.

use super::frame::{Frame, MOST_ITERATIONS, largest};
use super::geometry::Geometry;
use crate::linalg::random::{Generator, gaussian};
use crate::linalg::vector::add_scaled;
use crate::runtime::check;
use crate::{Error, Monitor, Result};

/// How closely a finished frame meets both conditions.
const FEASIBLE: f64 = 1e-11;

/// Moves to a uniform normalised tight frame nearby.
///
/// Scaling cannot fix rows that crowd into a subspace; growing noise then parts them.
pub(super) fn project(
    frame: &mut Frame,
    generator: &mut Generator,
    monitor: &dyn Monitor,
) -> Result<()> {
    frame.normalize_rows();
    for noise in [0.0, 1e-5, 1e-2, 1.0] {
        let mut trial = frame.clone();
        let draws = gaussian(generator, frame.values.len());
        add_scaled(
            &mut trial.values,
            noise / (frame.rows as f64).sqrt(),
            &draws,
        );
        trial.normalize_rows();
        for _ in 0..MOST_ITERATIONS {
            if !trial.tighten(1e-15, monitor)? {
                break;
            }
            check(monitor)?;
            let excesses = trial.row_excesses();
            let error = largest(&excesses);
            if error <= FEASIBLE * trial.row_share() {
                *frame = trial;
                return Ok(());
            }
            Geometry::new(&trial, error + 1e-13).balance(&mut trial, excesses);
        }
    }
    Err(Error::Invalid(
        "no tight frame lies near the operator".into(),
    ))
}
