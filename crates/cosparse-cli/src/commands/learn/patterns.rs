//! `cosparse learn operator` and `cosparse learn dictionary`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use cosparse::learn::{
    DictionaryOptions, OperatorMethod, OperatorOptions, learn_analysis_operator, learn_dictionary,
};
use cosparse::model::{Model, Patterns, Signals};

use super::Session;
use super::examples::Reading;
use crate::failure::Result;
use crate::options::{Shape, amount, load_model};
use crate::progress::Bar;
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
    /// Allow no negative atoms or codes; patches then keep their means
    #[arg(long, conflicts_with = "remove_mean")]
    nonnegative: bool,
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

/// Trains on signals, perhaps from initial patterns.
type Trainer<'a> = &'a dyn Fn(&Signals, Option<&Patterns>, &Bar, &mut Summary) -> Result<Model>;

impl Common {
    /// Patches have the shape of the initial model's, unless another is given.
    fn run(&self, allows_holes: bool, train: Trainer) -> Result<Summary> {
        let model = self.initial.as_deref().map(load_model).transpose()?;
        let initial = model.as_ref().map(Model::patterns);
        let given = self.patch_size.as_ref().map(|shape| &shape.0[..]);
        let patch_size = given.or_else(|| initial.as_ref()?.patch_shape());
        self.session.run(
            self.initial.as_deref(),
            Reading {
                allows_holes,
                ..Reading::default()
            },
            &|examples, bar, summary| {
                let mut signals = examples.signals(patch_size)?;
                if self.remove_mean {
                    signals = signals.remove_means(true);
                }
                summary.add("signals", signals.count());
                summary.add(
                    "shape",
                    signals.patch_shape().unwrap_or(&[signals.signal_len()]),
                );
                train(&signals, initial.as_deref(), bar, summary)
            },
        )
    }
}

impl Operator {
    pub fn run(&self) -> Result<Summary> {
        self.common.run(false, &|signals, initial, bar, summary| {
            let options = OperatorOptions {
                method: self.method.parse()?,
                lam: self.lam,
                initial,
                iterations: self.common.iterations,
                seed: self.common.session.seed,
            };
            let rows = self.rows.or(initial.map(Patterns::count));
            let rows = rows.unwrap_or(2 * signals.signal_len());
            summary.add("rows", rows);
            summary.add("method", options.method.name());
            Ok(Model::AnalysisOperator(learn_analysis_operator(
                signals, rows, &options, bar,
            )?))
        })
    }
}

impl Dictionary {
    pub fn run(&self) -> Result<Summary> {
        let (lam, iterations, seed) = (self.lam, self.common.iterations, self.common.session.seed);
        self.common.run(true, &|signals, initial, bar, summary| {
            let options = DictionaryOptions {
                lam,
                initial,
                iterations,
                seed,
                nonnegative_atoms: self.nonnegative,
                nonnegative_codes: self.nonnegative,
            };
            let with_means = self
                .nonnegative
                .then(|| signals.clone().remove_means(false));
            let signals = with_means.as_ref().unwrap_or(signals);
            let atoms = self.atoms.or(initial.map(Patterns::count));
            let atoms = atoms.unwrap_or(4 * signals.signal_len());
            let dictionary = learn_dictionary(signals, atoms, &options, bar)?;
            summary.add("atoms", atoms);
            summary.add("lam", dictionary.lam());
            Ok(Model::Dictionary(dictionary))
        })
    }
}
