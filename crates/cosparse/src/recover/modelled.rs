//! Recovery with a learned model as the prior.

use super::{Belief, Settings, recover_coefficients};
use crate::decode::Options;
use crate::decode::analysis::{Analysis, analysis_pursuit};
use crate::error::ensure;
use crate::linalg::vector::cast;
use crate::model::Model;
use crate::operator::{Dense, Product};
use crate::restore::{self, reconstruct};
use crate::{Operator, Recovery, Result, Scalar};

/// A model of whole signals has a decoder that is exact; any other serves as a denoiser.
pub(super) fn with_model<T: Scalar>(
    a: &dyn Operator<T>,
    y: &[T],
    model: &Model,
    settings: &Settings<T>,
) -> Result<Recovery<T>> {
    ensure!(
        settings.basis.is_none(),
        "a model describes the signal itself, so it takes no basis"
    );
    let Settings {
        noise_std, monitor, ..
    } = *settings;
    let patterns = model.patterns();
    let (count, len) = (patterns.count(), patterns.signal_len());
    if patterns.patch_shape().is_some() || len != a.cols() {
        return reconstruct(
            a,
            y,
            &restore::Options {
                prior: Some(model),
                noise_std,
                monitor,
                ..restore::Options::default()
            },
        );
    }
    let entries: Vec<T> = cast(patterns.values());
    let mut recovery = if let Model::Dictionary(_) = model {
        let atoms: &dyn Operator<T> = &Dense::column_major(len, count, entries)?;
        let settings = Settings {
            prior: Belief::Learned,
            nonnegative: false,
            ..*settings
        };
        let codes = recover_coefficients(&Product::new(a, atoms)?, None, y, &settings)?;
        let mut x = vec![T::zero(); len];
        atoms.apply(&codes.x, &mut x)?;
        Recovery {
            x,
            std: None,
            inclusion: None,
            effects: Vec::new(),
            ..codes
        }
    } else {
        let omega = &Dense::row_major(count, len, entries)?;
        let epsilon = noise_std.unwrap_or(0.0) * (y.len() as f64).sqrt();
        let prior = Analysis {
            reweight: true,
            ..Analysis::new(omega)
        };
        analysis_pursuit(
            a,
            y,
            prior,
            epsilon,
            &Options {
                monitor,
                ..Options::default()
            },
        )?
    };
    recovery.noise_std = noise_std.or(recovery.noise_std);
    Ok(recovery)
}
