//! `cosparse recover table.csv --target COLUMN`.

use cosparse::operator::Dense;
use cosparse::recover::regress;
use cosparse_io::{Array, Element, Metadata, Regression};

use super::report;
use crate::failure::Result;
use crate::files::Job;
use crate::input::ColumnArguments;
use crate::progress::Bar;

/// Writes the intercept, then each feature's coefficient. A table has their names and error bars too.
pub fn run(
    Job {
        input,
        output,
        guard,
        summary,
    }: Job,
    target: &str,
    columns: &ColumnArguments,
) -> Result<()> {
    guard.check_columns(output, &["name", "coefficient", "std"].map(String::from))?;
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
    let fit = regress(&features, &target, &Bar::new("regressing"))?;
    report::describe(std::slice::from_ref(&fit.recovery), "auto".into(), summary);
    summary.add("intercept", fit.intercept);

    names.insert(0, "intercept".into());
    let coefficients = [&[fit.intercept], &fit.recovery.x[..]].concat();
    let mut columns = vec![("coefficient", coefficients.clone())];
    // The intercept has no error bar.
    columns.extend(
        fit.recovery
            .std
            .map(|std| ("std", [&[f64::NAN], &std[..]].concat())),
    );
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
