//! `cosparse recover table.csv --target COLUMN`.

use cosparse::Loss;
use cosparse::operator::Dense;
use cosparse::recover::{classify, credible_sets, regress, regress_counts, select};
use cosparse_io::{Array, Element, Metadata, Regression};

use super::report;
use crate::failure::{Result, failure, require};
use crate::files::Job;
use crate::input::ColumnArguments;
use crate::progress::Bar;

/// Writes the intercept, then each feature's coefficient. A table also has their names, their error
/// bars, and the probabilities that they matter.
pub fn run(
    Job {
        input,
        output,
        guard,
        summary,
    }: Job,
    target: &str,
    columns: &ColumnArguments,
    loss: Loss,
    fdr: f64,
) -> Result<()> {
    select(&[], fdr)?;
    guard.check_columns(
        output,
        &["name", "coefficient", "std", "inclusion"].map(String::from),
    )?;
    let Regression {
        target,
        mut names,
        features,
        notes,
    } = columns.columns().read_regression(input, target)?;
    summary.add("rows", target.len());
    summary.add("features", names.len());
    summary.notes_on(input, notes);
    let numbers = Metadata::of(Element::Float(8));
    cosparse_io::check_format(output, &[1 + names.len()], &numbers, false)?;
    let features = Dense::row_major(target.len(), names.len(), &features[..])?;
    let bar = &Bar::new("regressing");
    let fit = match loss {
        Loss::Squared => regress(&features, &target, bar)?,
        Loss::Poisson => regress_counts(&features, &target, None, bar)?,
        Loss::Logistic => {
            let mut values = target.clone();
            values.sort_by(f64::total_cmp);
            values.dedup();
            require!(
                values.len() == 2,
                "--loss logistic needs a target with two values, but it has {}",
                values.len()
            );
            let labels =
                Vec::from_iter(target.iter().map(|&value| usize::from(value == values[1])));
            classify(&features, &labels, None, bar)?.models.remove(0)
        }
        _ => {
            return Err(failure!(
                "--target finds gross errors by itself: leave out --loss huber"
            ));
        }
    };
    report::describe(std::slice::from_ref(&fit.recovery), "auto".into(), summary);
    summary.add("intercept", fit.intercept);
    let inclusion = fit.recovery.inclusion.unwrap_or_default();
    let named = |entries: Vec<usize>| Vec::from_iter(entries.into_iter().map(|j| names[j].clone()));
    summary.add("selected", named(select(&inclusion, fdr)?));
    let sets = credible_sets(&inclusion, &fit.recovery.effects, 0.95)?;
    summary.add("credible_sets", Vec::from_iter(sets.into_iter().map(named)));

    names.insert(0, "intercept".into());
    let coefficients = [&[fit.intercept], &fit.recovery.x[..]].concat();
    let mut columns = vec![("coefficient", coefficients.clone())];
    // The intercept has no error bar.
    columns.extend(
        fit.recovery
            .std
            .map(|std| ("std", [&[f64::NAN], &std[..]].concat())),
    );
    columns.push(("inclusion", [&[f64::NAN], &inclusion[..]].concat()));
    if !cosparse_io::is_table(output) {
        return summary.write(
            "output",
            output,
            Array::new(&[coefficients.len()], &coefficients),
        );
    }
    cosparse_io::write_named_rows(output, &names, &columns)?;
    summary.add_path("output", output);
    Ok(())
}
