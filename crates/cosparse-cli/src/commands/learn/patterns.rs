//! `cosparse learn operator` and `cosparse learn dictionary`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use cosparse::learn::{
    DictionaryOptions, OperatorMethod, OperatorOptions, learn_analysis_operator, learn_dictionary,
};
use cosparse::model::{Model, Patterns, Signals};

use super::{Examples, Session};
use crate::failure::Result;
use crate::options::{Shape, amount, load_model};
use crate::summary::Summary;

/// Learn an analysis operator, under which the signals have many zeros
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse learn operator photos/ --rows 128 -o model.npz")]
pub struct Operator {
    #[command(flatten)]
    common: Common,
    /// The number of rows [default: twice a signal's length]
    #[arg(long, value_name = "N")]
    rows: Option<usize>,
    /// The algorithm
    #[arg(long, default_value = OperatorMethod::default().name())]
    #[arg(value_parser = PossibleValuesParser::new(OperatorMethod::ALL.map(OperatorMethod::name)))]
    method: String,
    /// The penalty's weight, for noise_aware [default: from the data]
    #[arg(long, value_parser = amount)]
    lam: Option<f64>,
}

/// Learn a dictionary, of whose atoms each signal needs few
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse learn dictionary photos/ --atoms 256 -o model.npz

NaN marks a missing sample.")]
pub struct Dictionary {
    #[command(flatten)]
    common: Common,
    /// The number of atoms [default: four times a signal's length]
    #[arg(long, value_name = "N")]
    atoms: Option<usize>,
    /// The penalty's weight [default: from the data]
    #[arg(long, value_parser = amount)]
    lam: Option<f64>,
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    session: Session,
    /// Cut patches of this side, or shape such as 4x4x4 [default: 8x8 of images, 64 samples of a
    /// recording; of an array with two axes, whole rows]
    #[arg(long, value_name = "SIZE")]
    patch_size: Option<Shape>,
    /// Remove each row's mean, as is done for patches
    #[arg(long)]
    remove_mean: bool,
    /// A model to start from
    #[arg(long, value_name = "FILE")]
    initial: Option<PathBuf>,
    /// The number of steps
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
}

impl Common {
    fn initial(&self) -> Result<Option<Patterns>> {
        let model = self.initial.as_deref().map(load_model).transpose()?;
        Ok(model.map(|model| model.patterns().into_owned()))
    }

    /// Patches have the shape of the initial model's, unless another is given.
    fn signals<'a>(
        &self,
        examples: &'a mut Examples,
        initial: Option<&Patterns>,
        summary: &mut Summary,
    ) -> Result<Signals<'a>> {
        let given = self.patch_size.as_ref().map(|shape| &shape.0[..]);
        let signals = examples.signals(given.or_else(|| initial?.patch_shape()))?;
        summary.add("signals", signals.count());
        summary.add(
            "shape",
            signals.patch_shape().unwrap_or(&[signals.signal_len()]),
        );
        Ok(if self.remove_mean {
            signals.remove_means(true)
        } else {
            signals
        })
    }
}

impl Operator {
    pub fn run(&self) -> Result<Summary> {
        let Common {
            session,
            iterations,
            ..
        } = &self.common;
        let initial = self.common.initial()?;
        let options = OperatorOptions {
            method: self.method.parse()?,
            lam: self.lam,
            initial: initial.as_ref(),
            iterations: *iterations,
            seed: session.seed,
        };
        session.run(
            self.common.initial.as_deref(),
            false,
            &|examples, bar, summary| {
                let signals = self.common.signals(examples, options.initial, summary)?;
                let rows = self.rows.or(options.initial.map(Patterns::count));
                let rows = rows.unwrap_or(2 * signals.signal_len());
                summary.add("rows", rows);
                summary.add("method", options.method.name());
                Ok(Model::AnalysisOperator(learn_analysis_operator(
                    &signals, rows, &options, bar,
                )?))
            },
        )
    }
}

impl Dictionary {
    pub fn run(&self) -> Result<Summary> {
        let Common {
            session,
            iterations,
            ..
        } = &self.common;
        let initial = self.common.initial()?;
        let options = DictionaryOptions {
            lam: self.lam,
            initial: initial.as_ref(),
            iterations: *iterations,
            seed: session.seed,
        };
        session.run(
            self.common.initial.as_deref(),
            true,
            &|examples, bar, summary| {
                let signals = self.common.signals(examples, options.initial, summary)?;
                let atoms = self.atoms.or(options.initial.map(Patterns::count));
                let atoms = atoms.unwrap_or(4 * signals.signal_len());
                let dictionary = learn_dictionary(&signals, atoms, &options, bar)?;
                summary.add("atoms", atoms);
                summary.add("lam", dictionary.lam());
                Ok(Model::Dictionary(dictionary))
            },
        )
    }
}
