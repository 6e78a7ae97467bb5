//! What all plots share: their size, colours and axes.

use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

/// The back end rounds to whole units, which makes curves wobble; so a pixel is several.
pub const UNIT: i32 = 4;
pub const DATA: RGBColor = RGBColor(30, 30, 30);
/// Okabe and Ito's colours, which the colour-blind can tell apart.
pub const COLOURS: [RGBColor; 4] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
];
const GRID: RGBColor = RGBColor(228, 228, 228);
const WIDTH: u32 = 720;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn = Result<(), Box<dyn std::error::Error>>;
/// A plot's height in pixels, and what draws it.
pub type Panel<'a> = (u32, &'a dyn Fn(&Area) -> Drawn);

/// Some plots, one above another.
pub fn svg(panels: &[Panel]) -> String {
    let height: u32 = panels.iter().map(|panel| panel.0).sum();
    let (canvas, mut svg) = ((WIDTH * UNIT as u32, height * UNIT as u32), String::new());
    let draw = |mut rest: Area| -> Drawn {
        rest.fill(&WHITE)?;
        for (height, draw) in panels {
            let area;
            (area, rest) = rest.split_vertically(height * UNIT as u32);
            draw(&area)?;
        }
        Ok(rest.present()?)
    };
    draw(SVGBackend::with_string(&mut svg, canvas).into_drawing_area())
        .expect("writing to a string cannot fail");
    let sized = |(width, height)| format!(r#"width="{width}" height="{height}""#);
    svg.replacen(&sized(canvas), &sized((WIDTH, height)), 1)
}

pub fn font(size: i32) -> (&'static str, i32) {
    ("sans-serif", size * UNIT)
}

pub fn stroke(colour: RGBColor) -> ShapeStyle {
    colour.stroke_width(2 * UNIT as u32)
}

/// A line's sample in a legend.
pub fn swatch(colour: RGBColor) -> impl Fn((i32, i32)) -> PathElement<(i32, i32)> {
    move |(x, y)| PathElement::new([(x, y), (x + 20 * UNIT, y)], stroke(colour))
}

/// Gives a chart's axes and grid their style, and draws them.
pub fn draw_axes(
    mesh: &mut MeshStyle<'_, '_, RangedCoordf64, RangedCoordf64, SVGBackend<'_>>,
    font_size: i32,
) -> Drawn {
    mesh.label_style(font(font_size))
        .max_light_lines(0)
        .bold_line_style(GRID.stroke_width(UNIT as u32))
        .axis_style(DATA.stroke_width(UNIT as u32))
        .set_all_tick_mark_size(4 * UNIT);
    Ok(mesh.draw()?)
}
