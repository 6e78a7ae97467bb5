//! A model as text: `white(std=3) + clipped(high=255)`, with `;` between channels.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use super::{KINDS, Likelihood, Noise};
use crate::error::ensure;
use crate::{Error, Result};

/// The most channels in a summary.
const SUMMARISED: usize = 4;

/// The parameters that were written for a term, and that it has not yet taken.
pub(super) struct Arguments(Vec<(String, Vec<f64>)>);

impl Arguments {
    pub fn list(&mut self, name: &str) -> Option<Vec<f64>> {
        let place = self.0.iter().position(|(other, _)| other == name)?;
        Some(self.0.remove(place).1)
    }

    pub fn number(&mut self, name: &str, default: Option<f64>) -> Result<f64> {
        match self.list(name).as_deref() {
            Some(&[value]) => Ok(value),
            Some(_) => Err(Error::Invalid(format!("{name} must be one number"))),
            None => default.ok_or_else(|| Error::Invalid(format!("{name} must be given"))),
        }
    }
}

/// Numbers to three digits.
pub(super) fn rounded(values: &[f64]) -> String {
    let short = |value: &f64| format!("{value:.2e}").parse().unwrap_or(*value);
    // A bound such as 65535 would be misleading if it were rounded.
    let shown = |value: &f64| {
        if value.fract() == 0.0 && value.abs() < 1e9 {
            *value
        } else {
            short(value)
        }
    };
    exact(&Vec::from_iter(values.iter().map(shown)))
}

fn exact(values: &[f64]) -> String {
    let number = |value: &f64| format!("{value:?}").trim_end_matches(".0").to_owned();
    match values {
        [only] => number(only),
        _ => format!("[{}]", Vec::from_iter(values.iter().map(number)).join(" ")),
    }
}

/// A summary; or with `{:#}`, the exact text that parses.
impl Display for Likelihood {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        let parameter = |(name, values): (_, Vec<f64>)| format!("{name}={}", exact(&values));
        let known = self.terms().map(|term| {
            let inside = match formatter.alternate() {
                true => Vec::from_iter(term.parameters().into_iter().map(parameter)).join(", "),
                false => term.summary(),
            };
            format!("{}({inside})", term.name())
        });
        let terms: Vec<String> = known
            .chain(self.unknown.iter().map(|&name| name.into()))
            .collect();
        formatter.write_str(&terms.join(" + "))
    }
}

/// A summary; or with `{:#}`, the exact text that parses.
impl Display for Noise {
    fn fmt(&self, formatter: &mut Formatter<'_>) -> fmt::Result {
        for (index, channel) in self.channels().iter().enumerate() {
            formatter.write_str(if index == 0 { "" } else { "; " })?;
            if index == SUMMARISED && !formatter.alternate() {
                return write!(formatter, "and {} more", self.channels().len() - index);
            }
            channel.fmt(formatter)?;
        }
        Ok(())
    }
}

impl FromStr for Noise {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::of_channels(text.split(';').map(str::parse).collect::<Result<_>>()?)
    }
}

impl FromStr for Likelihood {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut likelihood = Self::default();
        for term in split(&text.to_lowercase(), '+') {
            let (name, inside) = term.split_once('(').unwrap_or((term, ")"));
            let name = name.trim().replace('-', "_");
            let Some(kind) = KINDS.iter().find(|kind| kind.name == name) else {
                let names = KINDS.map(|kind| kind.name).join(", ");
                return Err(Error::Invalid(format!(
                    "no noise is called {name:?}: there are {names}"
                )));
            };
            ensure!(
                !likelihood.has(kind.name),
                "the noise has two terms called {name}"
            );
            let mut arguments = arguments(inside).map_err(|error| about(&name, error))?;
            if arguments.0.is_empty() {
                likelihood.unknown.push(kind.name);
                continue;
            }
            likelihood.insert((kind.build)(&mut arguments).map_err(|error| about(&name, error))?);
            if let Some((extra, _)) = arguments.0.first() {
                return Err(Error::Invalid(format!(
                    "{name} takes no further parameter {extra:?}"
                )));
            }
        }
        Ok(likelihood)
    }
}

fn about(name: &str, error: Error) -> Error {
    Error::Invalid(format!("in the noise term {name}: {error}"))
}

/// Reads `a=1, b=[2 3])`.
fn arguments(text: &str) -> Result<Arguments> {
    let inside = text.trim_end().strip_suffix(')');
    let inside = inside.ok_or_else(|| Error::Invalid("it must end with a bracket".into()))?;
    let argument = |text: &str| {
        let malformed = || Error::Invalid(format!("write name=number, not {:?}", text.trim()));
        let (name, values) = text.split_once('=').ok_or_else(malformed)?;
        let words = values
            .split([' ', ',', '[', ']'])
            .filter(|word| !word.is_empty());
        let values = words.map(|word| word.parse().map_err(|_| malformed()));
        Ok((
            name.trim().replace('-', "_"),
            values.collect::<Result<_>>()?,
        ))
    };
    let written = split(inside, ',').filter(|text| !text.trim().is_empty());
    written.map(argument).collect::<Result<_>>().map(Arguments)
}

/// Splits at a separator that is outside all brackets.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    text.split(move |c| {
        depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
        depth == 0 && c == separator
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_a_round_trip() {
        let text = "poisson_gaussian(gain=0.1, read_std=1e200, offset=-3) + correlated(power=[1 2 0.5], \
                    shape=3) + clipped(high=255) + outliers; white(std=100) + jpeg(step=6)";
        assert_eq!(format!("{:#}", text.parse::<Noise>().unwrap()), text);
        let loose: Noise = " Poisson-Gaussian( GAIN = 1e+1, ) ".parse().unwrap();
        assert_eq!(loose.channels()[0].std(10.0).round(), 10.0);
    }

    #[test]
    fn bad_text_names_its_cause() {
        for (text, cause) in [
            ("", "no noise is called"),
            ("white(3)", "name=number"),
            ("white(std=3", "bracket"),
            ("white(std=1,5)", "name=number"),
            ("white(std=-1)", "not negative"),
            ("white(std=1, gain=2)", "no further parameter"),
            ("white + white", "two terms"),
        ] {
            assert!(
                text.parse::<Noise>()
                    .unwrap_err()
                    .to_string()
                    .contains(cause),
                "{text}"
            );
        }
    }
}
