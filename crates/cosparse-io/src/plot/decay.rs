//! The log-log plot of a signal's sorted magnitudes, with the fits.

use cosparse::prior::{Band, Compressibility};
use plotters::prelude::*;

use super::canvas::{Area, COLOURS, DATA, Drawn, UNIT, draw_axes, font, stroke, swatch};

pub const HEIGHT: u32 = 460;
const PRIOR: RGBColor = COLOURS[0];
const DECAY: RGBColor = COLOURS[1];

/// A rank and a magnitude, both as logarithms to base ten.
type Point = (f64, f64);

pub fn draw(area: &Area, analysis: &Compressibility, title: &str) -> Drawn {
    // XML cannot hold these characters; the back end escapes the rest.
    let title = &title.replace(
        |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'),
        " ",
    );
    let n = analysis.nonzeros();
    let ranks = || analysis.curve().iter().map(|&(rank, _)| rank);
    let (bottom, top) = magnitude_decades(analysis);
    let right = (n.max(10) as f64).log10();
    let place = |rank: usize, magnitude: f64| ((rank as f64).log10(), magnitude.log10());
    let line = |points: &mut dyn Iterator<Item = Point>| -> Vec<Point> {
        points.filter(|(_, y)| (bottom..=top).contains(y)).collect()
    };
    let area = area.margin(8 * UNIT, 0, 0, 0).titled(title, font(20))?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16 * UNIT)
        .margin_top(8 * UNIT)
        .x_label_area_size(44 * UNIT)
        .y_label_area_size(60 * UNIT)
        .build_cartesian_2d(0.0..right, bottom..top)?;
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(right as usize + 1)
        .y_labels(((top - bottom) as usize + 1).min(10))
        .x_label_formatter(&power_of_ten)
        .y_label_formatter(&power_of_ten)
        .x_desc("rank");
    draw_axes(mesh.y_desc("magnitude"), 17)?;

    if let Some(prior) = analysis.prior() {
        let edge = |side: usize| {
            ranks().map(move |rank| {
                let (x, y) = place(
                    rank,
                    prior.order_statistic_band(rank, n, 0.95, Band::Exact)[side],
                );
                (x, y.clamp(bottom, top))
            })
        };
        let shade = PRIOR.mix(0.18).filled();
        chart
            .draw_series([Polygon::new(
                edge(0).chain(edge(1).rev()).collect::<Vec<_>>(),
                shade,
            )])?
            .label("95% band of the prior")
            .legend(move |(x, y)| {
                Rectangle::new([(x, y - 5 * UNIT), (x + 20 * UNIT, y + 5 * UNIT)], shade)
            });
        let typical = line(&mut ranks().map(|rank| place(rank, prior.order_statistic(rank, n))));
        chart
            .draw_series(LineSeries::new(typical, stroke(PRIOR)))?
            .label(prior.to_string())
            .legend(swatch(PRIOR));
    }
    if n >= 2 {
        let (decay, terms) = (analysis.decay(), analysis.decay_terms());
        let fitted = ranks().filter(|&rank| rank <= terms);
        let law = line(&mut fitted.map(|rank| place(rank, decay.at(rank as f64))));
        chart
            .draw_series(LineSeries::new(law, stroke(DECAY)))?
            .label(format!("power law ({decay})"))
            .legend(swatch(DECAY));
    }
    let data = line(
        &mut analysis
            .curve()
            .iter()
            .map(|&(rank, magnitude)| place(rank, magnitude)),
    );
    let dot = |centre| Circle::new(centre, 2 * UNIT, DATA.filled());
    chart
        .draw_series(spaced(data, right / 100.0).into_iter().map(dot))?
        .label(format!("sorted magnitudes ({n} non-zero)"))
        .legend(|(x, y)| Circle::new((x + 10 * UNIT, y), 2 * UNIT, DATA.filled()));
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerLeft)
        .margin(10 * UNIT)
        .legend_area_size(28 * UNIT)
        .label_font(font(16))
        .draw()?;
    Ok(())
}

/// The whole decades that hold the data, but for its smallest hundredth, which plunges.
fn magnitude_decades(analysis: &Compressibility) -> (f64, f64) {
    let (curve, n) = (analysis.curve(), analysis.nonzeros());
    let shown = curve.partition_point(|&(rank, _)| rank <= n - n / 100);
    if shown == 0 {
        return (-1.0, 1.0);
    }
    let typical = analysis
        .prior()
        .map_or(0.0, |prior| prior.order_statistic(1, n));
    let highest = curve[0]
        .1
        .max(typical)
        .max(analysis.decay().radius)
        .min(f64::MAX)
        .log10();
    let lowest = curve[shown - 1].1.log10();
    // The legend needs room under a flat curve.
    ((lowest - 0.5).floor(), (highest + 0.1).ceil())
}

/// Thins points to one in each `gap` along the rank axis, so that they do not hide the lines.
fn spaced(mut points: Vec<Point>, gap: f64) -> Vec<Point> {
    points.dedup_by(|next, kept| next.0 - kept.0 < gap);
    points
}

/// `10³` for 3, and nothing between whole numbers.
fn power_of_ten(exponent: &f64) -> String {
    if (exponent - exponent.round()).abs() > 1e-6 {
        return String::new();
    }
    let raised = |c: char| {
        c.to_digit(10)
            .and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize))
    };
    let digits = (exponent.round() as i32).to_string();
    "10".chars()
        .chain(digits.chars().map(|c| raised(c).unwrap_or('⁻')))
        .collect()
}
