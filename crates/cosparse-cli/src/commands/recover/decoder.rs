//! How to recover a signal: the method, its options, and the call.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use cosparse::decode::Options;
use cosparse::decode::compressible::{Reweighting, lomax_map, reweighted};
use cosparse::model::Model;
use cosparse::operator::{Adjoint, Identity, Product, basis};
use cosparse::prior::{Family, MultivariateLomax, Prior};
use cosparse::recover::{Belief, Settings, recover};
use cosparse::{Monitor, Operator, Recovery, Scalar, batch};

use crate::failure::{Result, failure, require};
use crate::input::read_shared;
use crate::options::{NOISE_HELP, amount, load_model};
use crate::summary::Summary;
use cosparse::noise::{Loss, Noise};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Method {
    /// Learn the prior and the noise level from the measurements
    Auto,
    /// Basis pursuit: the least |x|_1 with A x = y
    Bp,
    /// The least |x|_1 with |y - A x| <= --epsilon
    Bpdn,
    /// The least |y - A x|^2 / 2 + --lam |x|_1
    Lasso,
    /// Orthogonal matching pursuit, to --sparsity or --epsilon
    Omp,
    /// Reweighted l1, or the norm --s, with a learned or a given prior
    Reweighted,
    /// The most probable x under a multivariate Lomax prior
    Lomax,
}

#[derive(clap::Args)]
pub struct DecoderArguments {
    /// [default: the method that --lam, --sparsity or --epsilon belongs to; else auto]
    #[arg(long)]
    method: Option<Method>,
    /// Where the signal is compressible: dct, haar, or a wavelet such as db4 or sym8
    #[arg(long, value_name = "NAME")]
    basis: Option<String>,
    /// "image" for the shipped image model, a model's file, or a family such as pareto, with --q
    /// and --scale [default: learned]
    #[arg(long)]
    prior: Option<PathBuf>,
    /// The prior's shape
    #[arg(long, requires = "scale")]
    q: Option<f64>,
    /// The prior's scale
    #[arg(long, requires = "q")]
    scale: Option<f64>,
    /// The exponent of the norm that is reweighted, up to 2 [default: 1]
    #[arg(long)]
    s: Option<f64>,
    #[arg(long, value_name = "MODEL", help = NOISE_HELP)]
    noise: Option<Noise>,
    /// In its place, the standard deviation of white noise
    #[arg(long, value_name = "S", value_parser = amount, conflicts_with = "noise")]
    noise_std: Option<f64>,
    /// The weight of |x|_1
    #[arg(long, value_name = "L", value_parser = amount)]
    lam: Option<f64>,
    /// Add --ridge |x|^2 / 2 to the lasso: the elastic net
    #[arg(long, value_name = "R", value_parser = amount)]
    ridge: Option<f64>,
    /// The lasso's misfit: squared, logistic, poisson or huber; the first three also for --target
    /// [default: squared]
    #[arg(long, value_name = "NAME")]
    pub loss: Option<Loss>,
    /// Where the huber loss turns linear [default: 1.345 robust deviations of y]
    #[arg(long, value_name = "K", value_parser = amount)]
    knee: Option<f64>,
    /// An integer label for each unknown; those with equal labels are zero or not together
    #[arg(long, value_name = "FILE")]
    groups: Option<PathBuf>,
    /// The problems in FILE share their support
    #[arg(long)]
    joint: bool,
    /// A bound on |y - A x|
    #[arg(long, value_name = "E", value_parser = amount)]
    epsilon: Option<f64>,
    /// The most non-zeros
    #[arg(long, value_name = "K")]
    sparsity: Option<usize>,
    /// Allow no negative entries
    #[arg(long, conflicts_with = "basis")]
    nonnegative: bool,
    /// The relative duality gap to reach
    #[arg(long)]
    tol: Option<f64>,
    /// The most iterations to take
    #[arg(long, value_name = "N")]
    max_iter: Option<usize>,
}

impl DecoderArguments {
    /// All but `--loss`, which a regression takes too.
    pub const NOT_FOR_TABLES: [&str; 18] = [
        "method",
        "basis",
        "prior",
        "q",
        "scale",
        "s",
        "noise",
        "noise_std",
        "lam",
        "ridge",
        "knee",
        "groups",
        "joint",
        "epsilon",
        "sparsity",
        "nonnegative",
        "tol",
        "max_iter",
    ];

    pub fn files(&self) -> Vec<Option<&Path>> {
        vec![self.prior.as_deref(), self.groups.as_deref()]
    }

    /// The method, if it takes every option that was given.
    fn method(&self) -> Result<Method> {
        use Method::{Auto, Bp, Bpdn, Lasso, Lomax, Omp, Reweighted};
        let options: [(&str, bool, &[Method]); 16] = [
            ("lam", self.lam.is_some(), &[Lasso]),
            ("sparsity", self.sparsity.is_some(), &[Omp]),
            ("s", self.s.is_some(), &[Reweighted]),
            ("epsilon", self.epsilon.is_some(), &[Bpdn, Omp, Reweighted]),
            ("prior", self.prior.is_some(), &[Auto, Reweighted]),
            ("q", self.q.is_some(), &[Auto, Reweighted, Lomax]),
            ("noise", self.noise.is_some(), &[Auto]),
            ("noise-std", self.noise_std.is_some(), &[Auto, Lomax]),
            ("nonnegative", self.nonnegative, &[Auto, Bp, Bpdn, Lasso]),
            ("ridge", self.ridge.is_some(), &[Lasso]),
            ("loss", self.loss.is_some(), &[Lasso]),
            ("knee", self.knee.is_some(), &[Lasso]),
            ("groups", self.groups.is_some(), &[Auto, Bp, Bpdn, Lasso]),
            ("joint", self.joint, &[Auto, Bp, Bpdn, Lasso]),
            ("tol", self.tol.is_some(), &[Bp, Bpdn, Lasso]),
            (
                "max-iter",
                self.max_iter.is_some(),
                &[Auto, Bp, Bpdn, Lasso],
            ),
        ];
        let implied = options[..4]
            .iter()
            .find(|option| option.1)
            .map(|option| option.2[0]);
        let method = self.method.or(implied).unwrap_or(Auto);
        for (option, is_given, methods) in options {
            require!(
                !is_given || methods.contains(&method),
                "--{option} is for --method {}, not {}",
                Vec::from_iter(methods.iter().map(|method| method.name())).join(" or "),
                method.name()
            );
        }
        require!(
            method != Lasso || self.lam.is_some(),
            "--method lasso needs --lam"
        );
        require!(
            method != Bpdn || self.epsilon.is_some(),
            "--method bpdn needs --epsilon"
        );
        Ok(method)
    }
}

impl Method {
    fn name(self) -> String {
        self.to_possible_value()
            .map(|value| value.get_name().into())
            .unwrap_or_default()
    }
}

/// What the user knows about the signal.
enum Knowledge {
    Nothing,
    Distribution(Prior),
    Lomax(MultivariateLomax),
    /// Without a model, the shipped one.
    Model(Option<Model>),
}

fn read_labels(path: &Path, summary: &mut Summary) -> Result<Vec<i64>> {
    let mut array = read_shared(path, cosparse_io::read, summary)?;
    let is_real = !array.is_complex();
    let labels = array.entries::<f64>();
    require!(
        is_real && labels.iter().all(|&label| label as i64 as f64 == label),
        "{}: the labels of groups must be integers",
        path.display()
    );
    Ok(labels.iter().map(|&label| label as i64).collect())
}

pub struct Decoder<'a> {
    arguments: &'a DecoderArguments,
    method: Method,
    knowledge: Knowledge,
    groups: Option<Vec<i64>>,
}

impl<'a> Decoder<'a> {
    pub fn new(arguments: &'a DecoderArguments, summary: &mut Summary) -> Result<Self> {
        let (method, prior) = (arguments.method()?, arguments.prior.as_deref());
        let name = prior.and_then(Path::to_str).unwrap_or_default();
        let knowledge = match (prior, arguments.q.zip(arguments.scale)) {
            (None, None) => Knowledge::Nothing,
            (None, Some((q, scale))) if method == Method::Lomax => {
                Knowledge::Lomax(MultivariateLomax::new(q, scale)?)
            }
            (None, Some(_)) => return Err(failure!("--q and --scale need a family as --prior")),
            (Some(_), Some((q, scale))) => {
                Knowledge::Distribution(Prior::new(Family::from_name(name, None)?, q, scale)?)
            }
            (Some(path), None) => {
                require!(
                    !Family::NAMES.contains(&name),
                    "--prior {name} needs --q and --scale"
                );
                require!(
                    method == Method::Auto && arguments.basis.is_none(),
                    "a model as --prior takes the place of --method and --basis"
                );
                Knowledge::Model((name != "image").then(|| load_model(path)).transpose()?)
            }
        };
        let groups = arguments.groups.as_deref();
        Ok(Self {
            arguments,
            method,
            knowledge,
            groups: groups.map(|path| read_labels(path, summary)).transpose()?,
        })
    }

    pub fn name(&self) -> String {
        self.method.name()
    }

    pub fn has_error_bars(&self) -> bool {
        self.method == Method::Auto && !matches!(self.knowledge, Knowledge::Model(_))
    }

    /// Recovers a signal of the given shape from each column of `y`.
    pub fn solve<T: Scalar>(
        &self,
        a: &dyn Operator<T>,
        shape: &[usize],
        y: &[T],
        monitor: &dyn Monitor,
    ) -> Result<Vec<Recovery<T>>> {
        let basis = self
            .arguments
            .basis
            .as_deref()
            .map(|name| basis::<T>(name, shape))
            .transpose()?;
        let needs_shape = matches!(self.knowledge, Knowledge::Model(_)) && a.input_shape() != shape;
        let product = match &basis {
            Some(basis) if self.method != Method::Auto => Some(Product::new(a, Adjoint(basis))?),
            _ if needs_shape => Some(Product::new(a, Identity::new(shape)?)?),
            _ => None,
        };
        let (problems, basis) = (y.len() / a.rows(), basis.as_deref());
        let a = product.as_ref().map_or(a, |product| product);
        let side = |problem| y.iter().skip(problem).step_by(problems).copied();
        let y = Vec::from_iter((0..problems).flat_map(side));
        let DecoderArguments {
            nonnegative,
            tol,
            max_iter,
            sparsity,
            epsilon,
            lam,
            ..
        } = *self.arguments;
        let joint = self.arguments.joint;
        let options = Options {
            nonnegative,
            groups: self.groups.as_deref(),
            joint,
            ridge: self.arguments.ridge.unwrap_or_default(),
            loss: (self.arguments.loss.unwrap_or_default()).with_knee(self.arguments.knee)?,
            tol,
            max_iter,
            monitor,
            ..Options::default()
        };
        let count = if joint { 1 } else { problems };
        let all = |decoder| batch::decode(a, &y, &vec![decoder; count], &options);
        let mut recoveries = match self.method {
            Method::Bp | Method::Bpdn => all(batch::Decoder::Bpdn(epsilon.unwrap_or_default())),
            Method::Lasso => all(batch::Decoder::Lasso(lam.unwrap_or_default())),
            Method::Omp => all(batch::Decoder::Omp { sparsity, epsilon }),
            Method::Auto if joint => self.automatic(a, &y, basis, monitor).map(|one| vec![one]),
            method => batch::each(a, &y, monitor, |y, _, monitor| match method {
                Method::Reweighted => self.reweighted(a, y, monitor),
                Method::Lomax => self.lomax(a, y, monitor),
                _ => self.automatic(a, y, basis, monitor),
            }),
        }?;
        if let Some(basis) = basis.filter(|_| self.method != Method::Auto) {
            let signals = recoveries.iter_mut().map(|recovery| &mut recovery.x);
            for x in signals.flat_map(|x| x.chunks_mut(basis.cols())) {
                let coefficients = x.to_vec();
                basis.adjoint(&coefficients, x)?;
            }
        }
        Ok(recoveries)
    }

    fn automatic<T: Scalar>(
        &self,
        a: &dyn Operator<T>,
        y: &[T],
        basis: Option<&dyn Operator<T>>,
        monitor: &dyn Monitor,
    ) -> cosparse::Result<Recovery<T>> {
        let noise_std = self.arguments.noise_std;
        let prior = match &self.knowledge {
            Knowledge::Nothing => Belief::Learned,
            Knowledge::Distribution(prior) => Belief::Distribution(*prior),
            Knowledge::Lomax(prior) => Belief::Lomax(prior),
            Knowledge::Model(Some(model)) => Belief::Model(model),
            Knowledge::Model(None) => Belief::Image,
        };
        recover(
            a,
            y,
            &Settings {
                basis,
                prior,
                noise: self.arguments.noise.as_ref(),
                noise_std,
                nonnegative: self.arguments.nonnegative,
                groups: self.groups.as_deref(),
                joint: self.arguments.joint,
                max_iter: self.arguments.max_iter,
                monitor,
            },
        )
    }

    fn reweighted<T: Scalar>(
        &self,
        a: &dyn Operator<T>,
        y: &[T],
        monitor: &dyn Monitor,
    ) -> cosparse::Result<Recovery<T>> {
        let prior = match self.knowledge {
            Knowledge::Distribution(prior) => Some(prior),
            _ => None,
        };
        let settings = Reweighting {
            s: self.arguments.s.unwrap_or(1.0),
            prior,
            epsilon: self.arguments.epsilon.unwrap_or_default(),
            monitor,
            ..Reweighting::default()
        };
        reweighted(a, y, &settings)
    }

    /// Without a prior from the user, takes the shape and scale that `recover` learns.
    fn lomax<T: Scalar>(
        &self,
        a: &dyn Operator<T>,
        y: &[T],
        monitor: &dyn Monitor,
    ) -> cosparse::Result<Recovery<T>> {
        let first = self.automatic(a, y, None, monitor)?;
        let (Knowledge::Nothing, Some(learned)) = (&self.knowledge, first.prior) else {
            return Ok(first);
        };
        let prior = MultivariateLomax::new(learned.q(), learned.scale())?;
        lomax_map(a, y, &prior, first.noise_std.unwrap_or_default(), monitor)
    }
}
