//! Fanning rays, which cross each line at a spacing of its own.

use super::geometry::View;
use super::overlap::{Integral, Spread, Sums};
use super::{BLOCK, Lines};
use crate::Real;
use crate::runtime::parallel;

/// [`View::crossing`], from the middle of the line's first pixel.
fn crossing(view: &View, line: usize, [count, len]: [usize; 2]) -> [f64; 2] {
    let [scale, shift] = view.crossing(line, count);
    [scale, shift + (len - 1) as f64 / 2.0]
}

pub fn project<R: Real>(lines: &Lines<R>, views: &[&View]) -> Vec<Vec<f64>> {
    let mut sums: Vec<Sums> = views.iter().map(|view| Sums::new(view)).collect();
    let mut integral = Integral::default();
    for (index, line) in lines.iter().enumerate() {
        integral.set(&line[..lines.len]);
        for (sums, view) in sums.iter_mut().zip(views) {
            sums.add(&integral, crossing(view, index, [lines.count, lines.len]));
        }
    }
    sums.into_iter().map(Sums::readings).collect()
}

pub fn project_back<'a, R: Real>(
    lines: &mut Lines<R>,
    views: usize,
    spread: &(dyn Fn(usize) -> Spread<'a> + Sync),
    cost: usize,
) {
    let spreads = parallel::map(cost / BLOCK, views, spread);
    let (shape, stride) = ([lines.count, lines.len], lines.stride());
    lines.for_each_block(cost, &|first, block| {
        let mut sums = vec![vec![0.0; shape[1] + 1]; block.len() / stride];
        for spread in &spreads {
            for (index, sums) in (first..).zip(&mut sums) {
                spread.add_to(sums, crossing(spread.view, index, shape));
            }
        }
        for (line, sums) in block.chunks_mut(stride).zip(sums) {
            (line.iter_mut().zip(sums.windows(2)))
                .for_each(|(pixel, ends)| *pixel += R::of(ends[1] - ends[0]));
        }
    });
}
