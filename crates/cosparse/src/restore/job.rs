//! What every restoring function does: learn the statistics of the whole, then work with them.

use std::ops::Range;

use super::dead_lines::{Blend, dead_lines};
use super::hole_map::HoleMap;
use super::kernel::Kernel;
use super::{Options, Restored};
use crate::array::{Group, Layout, Meaning, Mixing, Planes, Units, rank};
use crate::denoiser::{Denoiser, Sources, choose, choose_final};
use crate::noise::{Likelihood, Noise, Request, describe};
use crate::runtime::Stage;
use crate::{Error, Monitor, Result, Status};

/// What is done to an array.
#[derive(Clone, Copy, Debug)]
pub enum Task {
    /// Remove white noise of this standard deviation, or noise that is learned.
    Denoise(Option<f64>),
    /// Fill in the samples that are NaN.
    Inpaint,
    /// Undo a blur, under white noise of this standard deviation or noise that is learned.
    Deblur(Option<f64>),
}

/// A task, with its operator, its noise and its prior.
pub(super) struct Job<'a> {
    pub task: Task,
    pub kernel: Option<Kernel>,
    pub noise: Option<&'a Noise>,
    denoiser: Prior<'a>,
}

enum Prior<'a> {
    /// The default for the data, which the evidence may overrule.
    Default(Box<dyn Denoiser + 'a>),
    /// Another job's default.
    Inherited(&'a dyn Denoiser),
    Model(Box<dyn Denoiser + 'a>),
    Given(&'a dyn Denoiser),
}

/// What restoring any part of a group of channels needs to know of the whole.
#[derive(Clone, Debug)]
pub struct Statistics {
    pub(super) channels: Range<usize>,
    /// For denoising, the group's. Otherwise each plane's own, on which its samples are weighed.
    pub(super) noise: Vec<Likelihood>,
    /// The rotation that suits the prior.
    pub(super) mixing: Mixing,
    pub(super) units: Units,
    /// Whether the signal cannot be negative.
    pub(super) is_nonnegative: bool,
    /// If the holes are whole rows (1) or whole columns (2), that number and a flag for each line.
    pub(super) dead_lines: Option<(usize, Vec<bool>)>,
    pub(super) blend: Blend,
}

/// [`Statistics`] as plain data, which can be sent elsewhere.
pub type Encoded = (
    (usize, usize),
    Vec<(String, f64)>,
    [Vec<f64>; 3],
    bool,
    Option<(usize, Vec<bool>)>,
    Blend,
);

impl<'a> Job<'a> {
    pub fn new(task: Task, layout: &Layout, options: &Options<'a>) -> Result<Self> {
        let denoiser = match (options.denoiser, options.prior) {
            (Some(_), Some(_)) => {
                return Err(Error::Invalid(
                    "give a prior or a denoiser, not both".into(),
                ));
            }
            (Some(denoiser), _) => Prior::Given(denoiser),
            (_, None) if matches!(task, Task::Denoise(_)) => Prior::Default(choose_final(layout)?),
            (_, None) => Prior::Default(choose(None, layout)?),
            (_, model) => Prior::Model(choose(model, layout)?),
        };
        Ok(Self {
            task,
            kernel: None,
            noise: options.noise,
            denoiser,
        })
    }

    /// A job that inpaints with the same prior, and learns the noise anew.
    pub fn inpainting(&self) -> Job<'_> {
        Job {
            task: Task::Inpaint,
            kernel: None,
            noise: None,
            denoiser: match self.denoiser {
                Prior::Default(_) | Prior::Inherited(_) => Prior::Inherited(self.denoiser()),
                _ => Prior::Given(self.denoiser()),
            },
        }
    }

    pub fn denoiser(&self) -> &dyn Denoiser {
        match &self.denoiser {
            Prior::Default(denoiser) | Prior::Model(denoiser) => &**denoiser,
            Prior::Inherited(denoiser) | Prior::Given(denoiser) => *denoiser,
        }
    }

    pub fn may_choose_prior(&self) -> bool {
        matches!(self.denoiser, Prior::Default(_) | Prior::Inherited(_))
    }

    /// Whether a signal's gaps are predicted. That takes the known samples as they are.
    pub fn predicts(&self, layout: &Layout) -> bool {
        let is_gaussian = |noise: &Noise| noise.channels().iter().all(Likelihood::is_gaussian);
        rank(layout.shape) == 1 && self.may_choose_prior() && self.noise.is_none_or(is_gaussian)
    }

    /// The denoiser, for a group's noise. In an inverse problem, that of the loop is white.
    pub fn sources<'s>(&'s self, statistics: &'s Statistics) -> Sources<'s> {
        let spectrum = statistics.noise[0]
            .spectrum()
            .filter(|_| matches!(self.task, Task::Denoise(_)));
        Sources {
            denoiser: self.denoiser(),
            mixing: spectrum
                .and_then(|spectrum| spectrum.mixing())
                .unwrap_or(&statistics.mixing),
            spectrum,
        }
    }

    /// The statistics of each group of `planes`, which are those of every channel; and their noise.
    ///
    /// `lines` maps the holes of a group's rows (1) or columns (2).
    pub fn learn(
        &self,
        layout: &Layout,
        planes: &dyn Planes,
        lines: &dyn Fn(Group, usize) -> HoleMap,
        monitor: &dyn Monitor,
    ) -> Result<(Vec<Statistics>, Noise)> {
        let request = Request {
            noise: self.noise,
            std: match self.task {
                Task::Denoise(std) | Task::Deblur(std) => std,
                Task::Inpaint => None,
            },
            kernel: self
                .kernel
                .as_ref()
                .map(|kernel| (&kernel.taps[..], kernel.shape)),
        };
        let found = describe(layout, planes, &request, &Stage::new(monitor, 0..0, 1))?;
        let marginal = |channel: usize| {
            let (group, noise) = found
                .iter()
                .find(|(group, _)| group.channels().contains(&channel))?;
            Some(noise.marginal(channel - group.channels().start, group.meaning()))
        };
        let groups: Vec<(Group, Vec<Likelihood>)> = match self.task {
            Task::Denoise(_) => found
                .iter()
                .map(|(group, noise)| (*group, vec![noise.clone()]))
                .collect(),
            _ => layout
                .groups()
                .into_iter()
                .map(|group| (group, group.channels().filter_map(marginal).collect()))
                .collect(),
        };
        let statistics = |(group, noise): (Group, Vec<Likelihood>)| {
            let (planes, meaning): (&dyn Planes, _) = (&group.select(planes), group.meaning());
            let units = Units::of(planes, meaning, self.denoiser().ignores_offset());
            let is_inpainting = matches!(self.task, Task::Inpaint);
            let is_light = planes.bounds().0 >= 0.0
                || noise
                    .iter()
                    .all(|noise| noise.terms().any(|term| term.is_nonnegative()));
            let dead_lines = (is_inpainting && rank(layout.shape) == 2)
                .then(|| dead_lines(|axis| lines(group, axis)));
            Statistics {
                channels: group.channels(),
                mixing: Mixing::of(planes, meaning),
                units: if is_inpainting {
                    units.evened(planes, meaning)
                } else {
                    units
                },
                is_nonnegative: is_light
                    && meaning != Meaning::Complex
                    && self.kernel.as_ref().is_none_or(Kernel::is_nonnegative),
                dead_lines: dead_lines
                    .flatten()
                    .filter(|(_, missing)| missing.contains(&true)),
                blend: Blend::default(),
                noise,
            }
        };
        let noise = Noise::of_groups(found.iter().map(|(group, noise)| (group.is_alpha(), noise)));
        Ok((groups.into_iter().map(statistics).collect(), noise))
    }

    pub fn report<T>(&self, samples: Vec<T>, noise: Noise) -> Restored<T> {
        Restored {
            samples,
            noise_std: noise.std(),
            noise,
            method: self.denoiser().name(),
            status: Status::Converged,
        }
    }
}

/// For a job without holes.
pub(super) fn no_lines(_: Group, _: usize) -> HoleMap {
    unreachable!("only inpainting looks for dead lines")
}

impl Statistics {
    /// Whether its planes are constant, so that there is neither noise nor signal.
    pub(super) fn is_constant(&self) -> bool {
        self.units
            .scales
            .iter()
            .all(|&scale| scale <= f64::MIN_POSITIVE)
    }

    /// The least value of the result.
    pub(super) fn floor(&self) -> f64 {
        if self.is_nonnegative {
            0.0
        } else {
            f64::NEG_INFINITY
        }
    }

    /// Whether the holes are whole lines, so that the blocks must be [validated](super::blocks::Blocks::validate).
    pub fn has_dead_lines(&self) -> bool {
        self.dead_lines.is_some()
    }

    /// As plain data.
    pub fn encode(self) -> Encoded {
        let noise = self
            .noise
            .iter()
            .map(|noise| (format!("{noise:#}"), noise.brightness))
            .collect();
        let numbers = [
            self.mixing.matrix().to_vec(),
            self.units.offsets,
            self.units.scales,
        ];
        (
            (self.channels.start, self.channels.end),
            noise,
            numbers,
            self.is_nonnegative,
            self.dead_lines,
            self.blend,
        )
    }

    /// From plain data.
    pub fn decode(
        ((start, end), noise, [mixing, offsets, scales], is_nonnegative, dead_lines, blend): Encoded,
    ) -> Result<Self> {
        let likelihood = |(text, brightness): (String, f64)| {
            let mut noise: Likelihood = text.parse()?;
            noise.brightness = brightness;
            Ok(noise)
        };
        let mixing = Mixing::new(mixing).filter(|mixing| {
            !noise.is_empty() && [offsets.len(), scales.len()] == [mixing.count(); 2]
        });
        Ok(Self {
            channels: start..end,
            mixing: mixing.ok_or_else(|| Error::Invalid("the statistics are damaged".into()))?,
            noise: noise.into_iter().map(likelihood).collect::<Result<_>>()?,
            units: Units { offsets, scales },
            is_nonnegative,
            dead_lines,
            blend,
        })
    }
}
