//! Finds which of 50 sensors, of four channels each, explain 60 measurements.
//!
//! Run it with `cargo run --release -p cosparse --example groups`.

use cosparse::{Loss, Operator, Options, Result, basis_pursuit, lasso, operator};

fn main() -> Result<()> {
    let a = operator::gaussian::<f64>(60, 200, 0)?;
    let sensors: Vec<i64> = (0..200).map(|channel| channel / 4).collect();
    let is_live = |sensor| [7, 21, 40].contains(sensor);
    let x: Vec<f64> = sensors.iter().map(|s| f64::from(is_live(s))).collect();
    let mut y = vec![0.0; 60];
    a.apply(&x, &mut y)?;

    let grouped = Options {
        groups: Some(&sensors),
        ..Options::default()
    };
    let exact = basis_pursuit(&a, &y, &grouped)?;
    println!("exact data: {}, sensors {:?}", exact.status, live(&exact.x));

    // Two wild measurements would spoil a squared loss.
    (y[3], y[30]) = (50.0, -80.0);
    let robust = Options {
        loss: Loss::Huber { knee: Some(0.05) },
        ..grouped
    };
    let found = lasso(&a, &y, 0.06, &robust)?;
    println!(
        "with outliers: {}, sensors {:?}",
        found.status,
        live(&found.x)
    );
    Ok(())
}

fn live(x: &[f64]) -> Vec<usize> {
    let is_live = |sensor: &usize| x[4 * sensor..][..4].iter().any(|x| x.abs() > 0.3);
    (0..x.len() / 4).filter(is_live).collect()
}
