//! The plot of a noise model: its deviation against brightness, and against frequency.

use cosparse::noise::{Likelihood, Noise};
use plotters::prelude::*;

use super::canvas::{Area, COLOURS, Drawn, UNIT, draw_axes, font, stroke, swatch};

pub const HEIGHT: u32 = 360;
const POINTS: u32 = 64;

type Point = (f64, f64);

/// A model's line, and what was measured.
struct Curve {
    label: String,
    line: Vec<Point>,
    dots: Vec<Point>,
}

pub fn draw(area: &Area, noise: &Noise) -> Drawn {
    let mut kinds: Vec<&str> = Vec::new();
    for term in noise.channels().iter().flat_map(Likelihood::terms) {
        if !kinds.contains(&term.name()) {
            kinds.push(term.name());
        }
    }
    let title = format!("noise: {}", kinds.join(" + ").replace('_', "-"));
    let (left, right) = area
        .margin(8 * UNIT, 0, 0, 0)
        .titled(&title, font(20))?
        .split_horizontally((50).percent_width());
    let channels = || noise.channels().iter().enumerate();
    let by_brightness = channels().map(|(index, own)| {
        let means = own.measured.iter().map(|bin| bin.0).chain([own.brightness]);
        let (low, high) = means.fold((f64::MAX, f64::MIN), |(low, high), mean| {
            (mean.min(low), mean.max(high))
        });
        // With nothing measured, the axis keeps near the one brightness that is known to occur.
        let reach = if high > low {
            0.0
        } else {
            (3.0 * own.typical_std()).clamp(1e-300, 1e300)
        };
        let (low, span) = (low - reach, high - low + 2.0 * reach);
        Curve {
            label: format!("channel {index}"),
            line: sampled(|share| (low + share * span, own.std(low + share * span))),
            // With a spectrum, these show only its highest frequencies.
            dots: if own.spectrum().is_none() {
                own.measured.clone()
            } else {
                Vec::new()
            },
        }
    });
    panel(
        &left,
        "brightness",
        &Vec::from_iter(by_brightness.take(COLOURS.len())),
    )?;
    let by_frequency = channels().flat_map(|(index, own)| {
        let tables = own.spectrum().map_or(1, |spectrum| spectrum.tables());
        (0..tables).map(move |source| {
            let factor = |share| {
                own.spectrum().map_or(1.0, |spectrum| {
                    spectrum.radial(source, share) / spectrum.gain().max(f64::MIN_POSITIVE)
                })
            };
            Curve {
                label: if tables > 1 {
                    format!("source {source}")
                } else {
                    format!("channel {index}")
                },
                line: sampled(|share| (share / 2.0, own.typical_std() * factor(share))),
                dots: Vec::new(),
            }
        })
    });
    panel(
        &right,
        "cycles per sample",
        &Vec::from_iter(by_frequency.take(COLOURS.len())),
    )
}

/// A curve's points, from 0 to 1.
fn sampled(point: impl Fn(f64) -> Point) -> Vec<Point> {
    (0..=POINTS)
        .map(|i| point(f64::from(i) / f64::from(POINTS)))
        .collect()
}

fn panel(area: &Area, across: &str, curves: &[Curve]) -> Drawn {
    let points = || {
        curves
            .iter()
            .flat_map(|curve| curve.line.iter().chain(&curve.dots))
    };
    let (left, right) = points().fold((f64::MAX, f64::MIN), |(low, high), (x, _)| {
        (x.min(low), x.max(high))
    });
    let top = points().fold(0.0, |top, (_, y)| y.max(top));
    // The axes are drawn in powers of ten, whatever the units, so that they always have ticks.
    let unit = |size: f64| {
        if size.is_normal() {
            10f64.powf(size.log10().floor())
        } else {
            1.0
        }
    };
    let (units, top) = (
        (unit(right - left), unit(top)),
        if top.is_normal() { top } else { 1.0 },
    );
    let placed = |&(x, y): &Point| (x / units.0, (y / units.1).min(100.0));
    let label = |value: f64| {
        let short: f64 = format!("{value:.4e}").parse().unwrap_or(value);
        if short == 0.0 || (1e-3..1e6).contains(&short.abs()) {
            short.to_string()
        } else {
            format!("{short:e}")
        }
    };
    let first = (left / units.0).clamp(-1e12, 1e12);
    let mut chart = ChartBuilder::on(area)
        .margin(18 * UNIT)
        .margin_top(8 * UNIT)
        .x_label_area_size(42 * UNIT)
        .y_label_area_size(56 * UNIT)
        .build_cartesian_2d(
            first..first + ((right - left) / units.0).clamp(1.0, 10.0),
            0.0..1.15 * top / units.1,
        )?;
    let (along, up) = (|x: &f64| label(x * units.0), |y: &f64| label(y * units.1));
    let mut mesh = chart.configure_mesh();
    mesh.x_labels(6)
        .y_labels(7)
        .x_label_formatter(&along)
        .y_label_formatter(&up);
    draw_axes(mesh.x_desc(across).y_desc("standard deviation"), 15)?;
    for (curve, colour) in curves.iter().zip(COLOURS) {
        chart.draw_series(
            curve
                .dots
                .iter()
                .map(|dot| Circle::new(placed(dot), 3 * UNIT, colour.filled())),
        )?;
        chart
            .draw_series(LineSeries::new(
                curve.line.iter().map(placed),
                stroke(colour),
            ))?
            .label(&curve.label)
            .legend(swatch(colour));
    }
    if curves.len() > 1 {
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperRight)
            .legend_area_size(28 * UNIT)
            .label_font(font(14));
        legend.background_style(WHITE.mix(0.8)).draw()?;
    }
    Ok(())
}
