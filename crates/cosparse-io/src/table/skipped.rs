//! Notes on the lines of a table that are not rows of it.

use crate::text::line_number;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Why {
    Title,
    Units,
    Comment,
    Empty,
    Total,
    Footer,
    NoTarget,
    /// The line is within a quoted cell.
    Quoted,
}

/// Why each line was skipped, and where it starts.
pub(super) type Skipped = Vec<(Why, usize)>;

/// One note for each reason, with the first few lines' numbers.
pub(super) fn notes(text: &str, mut skipped: Skipped) -> Vec<String> {
    const SHOWN: usize = 8;
    skipped.sort_unstable();
    let note = |lines: &[(Why, usize)]| {
        let number = |line: &(Why, usize)| line_number(text, line.1).to_string();
        let mut list = Vec::from_iter(lines.iter().take(SHOWN).map(number)).join(", ");
        if lines.len() > SHOWN {
            list += &format!(" and {} more", lines.len() - SHOWN);
        }
        let (plural, reason) = (if lines.len() > 1 { "s" } else { "" }, lines[0].0.reason());
        format!("skipped line{plural} {list}: {reason}")
    };
    skipped.chunk_by(|a, b| a.0 == b.0).map(note).collect()
}

impl Why {
    fn reason(self) -> &'static str {
        match self {
            Self::Title => "text above the table",
            Self::Units => "units or other text under the header",
            Self::Comment => "a comment",
            Self::Empty => "empty",
            Self::Total => "a total or an average",
            Self::Footer => "text below the table",
            Self::NoTarget => "the target is missing",
            Self::Quoted => "part of a quoted cell from the line before",
        }
    }
}
