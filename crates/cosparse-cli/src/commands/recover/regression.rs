//! `cosparse recover table.csv --target COLUMN`.

use cosparse::operator::Dense;
use cosparse::recover::regress;
use cosparse_io::{Array, Regression};

use super::report;
use crate::failure::Result;
use crate::files::Job;
use crate::progress::Bar;

/// Writes the intercept, then each column's coefficient. A table has their names and error bars too.
pub fn run(
    Job {
        input,
        output,
        summary,
        ..
    }: Job,
    target: &str,
    ignored: &[String],
) -> Result<()> {
    let Regression {
        target,
        mut names,
        features,
    } = cosparse_io::read_regression(input, target, ignored)?;
    summary.add("rows", target.len());
    summary.add("features", names.len());
    if names
        .iter()
        .any(|name| name.contains(char::REPLACEMENT_CHARACTER))
    {
        summary.note(format!(
            "{}: some names lost characters; save the table as UTF-8",
            input.display()
        ));
    }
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
