//! The cascade's forward pass: from pictures with noise of unit variance to an estimate of that noise.
//!
//! An analysis operator turns each patch, less its mean, into a vector of features. Each stage then
//! adds `S gate(Ω h)` to the features `h`, where the analysis operator `Ω` and the synthesis `S` act
//! on 3x3 neighbourhoods. Some stages run on coarser grids, as in a U-Net (Ronneberger, Fischer and
//! Brox, 2015), and a last synthesis turns the features back into patches.

use super::aligned::Aligned;
use super::conditions::Conditions;
use super::convolution::{Convolution, Finish};
use super::design::{ANALYSIS, Design, FIRST_LAYER, Layer, SYNTHESIS};
use super::gate;
use super::map::Map;
use super::patches::{Pictures, analyse, synthesise, unfold};
use super::product::transposed;
use super::resample::{coarsen, mix, refine};
use crate::runtime::parallel;

/// The weights, with the forms of them that the forward pass multiplies by.
#[derive(Clone, Debug)]
pub(crate) struct Network {
    pub design: Design,
    pub weights: Vec<Aligned>,
    prepared: Vec<Prepared>,
}

/// A matrix in the form that applies it, or its adjoint.
#[derive(Clone, Debug)]
pub(crate) enum Prepared {
    Filter(Convolution),
    Transpose(Aligned),
    AsItIs,
}

impl Prepared {
    pub fn filter(&self) -> &Convolution {
        match self {
            Self::Filter(convolution) => convolution,
            _ => unreachable!("a stage's matrices are filters"),
        }
    }

    pub fn transpose(&self) -> &[f32] {
        match self {
            Self::Transpose(transpose) => transpose,
            _ => unreachable!("a matrix that leads to a finer grid is transposed"),
        }
    }
}

impl Network {
    pub fn new(design: Design, weights: Vec<Aligned>) -> Self {
        let matrices = design.matrices();
        let prepared = parallel::map(usize::MAX, matrices.len(), |i| match matrices[i] {
            own if own.is_filter => Prepared::Filter(Convolution::new(&weights[i], own.columns)),
            own if own.is_synthesis => Prepared::Transpose(transposed(&weights[i], own.columns)),
            _ => Prepared::AsItIs,
        });
        Self {
            design,
            weights,
            prepared,
        }
    }

    /// The noise in some pictures, each with its `conditions`. If there is a `tape`, each map that the
    /// gradient will need is added to it, in order.
    pub fn noise(
        &self,
        pictures: Pictures,
        conditions: &[Conditions],
        mut tape: Option<&mut Vec<Map>>,
    ) -> Vec<f32> {
        let design = &self.design;
        let told = |picture: usize| &conditions[picture].0[..design.conditions];
        let mut features = match tape.as_deref_mut() {
            Some(tape) => {
                let patches = unfold(pictures, design.patch, Some(&told));
                let features = mix(&patches, &self.weights[ANALYSIS], design.channels);
                tape.push(patches);
                features
            }
            None => analyse(pictures, design, &told, &self.weights[ANALYSIS]),
        };
        let (mut aside, mut spare) = (Vec::new(), None);
        let mut matrices = FIRST_LAYER..;
        let mut next = || matrices.next().expect("the range has no end");
        for layer in &design.layers {
            if let Some(tape) = tape.as_deref_mut() {
                tape.push(features.clone());
            }
            match layer {
                Layer::Stage => {
                    let [analysis, synthesis] = [next(), next()].map(|i| self.prepared[i].filter());
                    let mut active = spare
                        .take()
                        .unwrap_or_else(|| features.with_channels(features.channels));
                    match tape.as_deref_mut() {
                        Some(tape) => {
                            analysis.apply(&features, &mut active, Finish::Write);
                            tape.push(active.clone());
                            gate::apply(&mut active.values, active.channels);
                            synthesis.apply(&active, &mut features, Finish::Add);
                            tape.push(active);
                        }
                        None => {
                            analysis.apply(&features, &mut active, Finish::Gate);
                            synthesis.apply(&active, &mut features, Finish::Add);
                            spare = Some(active);
                        }
                    }
                }
                Layer::Down(_) => {
                    let coarse = coarsen(&features, &self.weights[next()]);
                    aside.push((std::mem::replace(&mut features, coarse), spare.take()));
                }
                Layer::Up => {
                    let mut fine;
                    (fine, spare) = aside.pop().expect("the design was checked");
                    refine(&features, self.prepared[next()].transpose(), &mut fine);
                    features = fine;
                }
            }
        }
        drop(spare);
        let transpose = self.prepared[SYNTHESIS].transpose();
        let noise = synthesise(&features, transpose, design.patch, pictures.planes);
        if let Some(tape) = tape {
            tape.push(features);
        }
        noise
    }
}
