//! `cosparse sample`.

use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use cosparse::prior::{Family, MultivariateLomax, Prior};
use cosparse_io::Array;
use serde_json::json;

use crate::failure::{Result, require};
use crate::guard::Permission;
use crate::options::describe;
use crate::summary::{Printer, Summary};

const LOMAX: &str = "lomax";

/// Draw a signal from a compressible prior
#[derive(clap::Args)]
#[command(after_help = "Example:
  cosparse sample pareto --q 0.4 -n 256 -o x.npy")]
pub struct Sample {
    /// The family; lomax is the multivariate Lomax
    #[arg(value_parser = PossibleValuesParser::new(Family::NAMES.into_iter().chain([LOMAX])))]
    family: String,
    /// The shape: the smaller, the more compressible
    #[arg(long)]
    q: f64,
    /// The scale
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The second shape, for scale-mixture
    #[arg(long)]
    s: Option<f64>,
    /// The number of entries
    #[arg(short, long = "size", value_name = "N")]
    n: usize,
    /// The same seed gives the same signal
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    permission: Permission,
}

impl Sample {
    pub fn run(&self, printer: &mut Printer) -> Result<()> {
        let (mut summary, mut guard) = (Summary::new(), self.permission.guard([]));
        guard.claim(&self.output, None)?;
        guard.check_columns(&self.output, &[])?;
        let draws = if self.family == LOMAX {
            require!(self.s.is_none(), "only scale-mixture takes --s");
            summary.add(
                "prior",
                json!({"family": LOMAX, "q": self.q, "scale": self.scale}),
            );
            MultivariateLomax::new(self.q, self.scale)?.sample(self.n, 1, self.seed)?
        } else {
            let prior = Prior::new(Family::from_name(&self.family, self.s)?, self.q, self.scale)?;
            summary.add("prior", describe(prior));
            // Some families have no decay at so few entries.
            if let Ok(decay) = prior.decay(self.n) {
                summary.add("p", decay.p);
                summary.add("radius", decay.radius);
            }
            prior.sample(self.n, self.seed)?
        };
        summary.write("output", &self.output, Array::new(&[draws.len()], &draws))?;
        printer.print(summary);
        Ok(())
    }
}
