//! Telling the columns that say when or where from those that were measured.

/// The first words of such columns' names.
const NAMES: &str = "time,timestamp,datetime,date,year,month,day,hour,index,id,label,wavelength";
/// In fewer rows, measurements may well rise all the way by chance.
const LEAST_ROWS: usize = 5;

/// For each column of numbers, whether it holds times, positions or the numbers of samples.
///
/// Those are so named; or they rise or fall all the way, and come first or have even steps.
pub(super) fn find(names: &[String], cells: &[f64]) -> Vec<bool> {
    let width = names.len();
    let runs = |column: usize| {
        let values = Vec::from_iter(cells[column..].iter().copied().step_by(width));
        let mut distinct = values.clone();
        // A coarse clock shows some times twice.
        distinct.dedup();
        distinct.len() >= LEAST_ROWS.max(values.len() / 4)
            && is_monotone(&distinct)
            && (column == 0 || is_even(&values))
    };
    // This spares nearly every other column a pass of its own.
    let starts_so = |column: usize| {
        let head = || cells[column..].iter().step_by(width).take(2 * LEAST_ROWS);
        head().is_sorted() || head().is_sorted_by(|a, b| a >= b)
    };
    let mut times =
        Vec::from_iter((0..width).map(|i| has_such_name(&names[i]) || (starts_so(i) && runs(i))));
    // Something was measured.
    if !times.contains(&false) {
        times = (0..width).map(|column| column == 0 && width > 1).collect();
    }
    times
}

fn has_such_name(name: &str) -> bool {
    // A capital T is as likely a temperature.
    let is_t = name.starts_with('t');
    let name = name.to_lowercase();
    let bare = name.split(['(', '[', '/']).next().unwrap_or_default();
    let words = Vec::from_iter(bare.split([' ', '_', '.']).filter(|word| !word.is_empty()));
    match words[..] {
        [_, .., "id"] => true,
        // A second word that is so short is a unit.
        [word]
        | [
            word,
            "s" | "ms" | "us" | "ns" | "sec" | "min" | "h" | "nm" | "utc",
        ] => (is_t && word == "t") || NAMES.split(',').any(|name| name == word),
        _ => false,
    }
}

pub(super) fn is_monotone(values: &[f64]) -> bool {
    values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b)
}

/// Whether the steps are the same, but for the rounding of binary floats.
pub(super) fn is_even(values: &[f64]) -> bool {
    let step = values[1] - values[0];
    (values.windows(2)).all(|pair| (pair[1] - pair[0] - step).abs() <= 1e-6 * step.abs())
}
