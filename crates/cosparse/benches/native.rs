//! Times jobs through the Rust interface: all of them, or the one that is named.
//!
//! `benchmarks/native.py` races each against the same job in Python.

use std::hint::black_box;
use std::time::Instant;

use cosparse::decode::analysis::{Analysis, analysis_lasso};
use cosparse::decode::{Options, basis_pursuit, lasso, omp};
use cosparse::operator::{Dct, Gradient, Identity, gaussian};
use cosparse::prior::{Family, Prior};
use cosparse::recover::{Settings, recover};
use cosparse::restore::{self, Image, denoise};
use cosparse::{Operator, Result, Unwatched};

/// Prints a job's name and its least time in seconds, if it is wanted.
fn time<R>(name: &str, mut job: impl FnMut() -> Result<R>) -> Result<()> {
    let wanted = std::env::args().skip(1).find(|word| word != "--bench");
    if wanted.is_some_and(|wanted| wanted != name) {
        return Ok(());
    }
    let (begun, mut runs, mut least) = (Instant::now(), 0, f64::INFINITY);
    while runs < 3 || begun.elapsed().as_secs_f64() < 0.1 {
        let start = Instant::now();
        black_box(job()?);
        (runs, least) = (runs + 1, least.min(start.elapsed().as_secs_f64()));
    }
    println!("{name}\t{least}");
    Ok(())
}

fn main() -> Result<()> {
    let prior = Prior::new(Family::GeneralizedPareto, 0.7, 1.0)?;
    for (m, n) in [(11, 23), (307, 1009)] {
        let (a, mut y) = (gaussian::<f64>(m, n, 0)?, vec![0.0; m]);
        a.apply(&prior.sample(n, 0)?, &mut y)?;
        let (options, name) = (Options::default(), |job| format!("{job} {m}×{n}"));
        time(&name("lasso"), || lasso(&a, &y, n as f64 / 20.0, &options))?;
        time(&name("basis_pursuit"), || basis_pursuit(&a, &y, &options))?;
        time(&name("omp"), || omp(&a, &y, Some(m / 5), None, &Unwatched))?;
        time(&name("recover"), || recover(&a, &y, &Settings::default()))?;
    }
    for side in [17, 301] {
        let (shape, name) = ([side, side], |job| format!("{job} {side}×{side}"));
        let x = Prior::new(Family::StudentT, 3.0, 1.0)?.sample(side * side, 0)?;
        let (identity, gradient) = (Identity::new(&shape)?, Gradient::new(&shape)?);
        let (dct, mut out) = (Dct::<f64>::new(&shape)?, x.clone());
        time(&name("sample"), || prior.sample(x.len(), 0))?;
        time(&name("fit"), || Prior::fit(Family::StudentT, &x))?;
        time(&name("DCT"), || dct.apply(&x, &mut out))?;
        time(&name("analysis_lasso"), || {
            analysis_lasso(
                &identity,
                &x,
                Analysis::new(&gradient),
                0.1,
                &Options::default(),
            )
        })?;
        time(&name("denoise"), || {
            denoise(&Image::new(&x, &shape), &restore::Options::default())
        })?;
    }
    Ok(())
}
