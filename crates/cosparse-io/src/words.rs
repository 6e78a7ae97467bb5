//! Shapes, names and a file's own text, as messages show them.

/// A shape as users write it, such as `256×256`.
pub fn shape_text(shape: &[usize]) -> String {
    let sides: Vec<_> = shape.iter().map(usize::to_string).collect();
    if sides.is_empty() {
        "1".into()
    } else {
        sides.join("×")
    }
}

/// The start of some text from a file, without the characters that would steer a terminal.
pub(crate) fn excerpt(text: &str) -> String {
    let shown = |c: char| if c.is_control() { '\u{fffd}' } else { c };
    text.chars().take(40).map(shown).collect()
}

/// A number without the last digits that a change of its unit has spoiled.
pub(crate) fn rounded(number: f64) -> f64 {
    format!("{number:.6e}").parse().unwrap_or(number)
}

/// The first few names.
pub(crate) fn listing(names: &[String]) -> String {
    const SHOWN: usize = 12;
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(|name| excerpt(name)));
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
