//! What a command reports: a summary on standard output, warnings and errors on standard error.

use std::io::{Write, stderr, stdout};
use std::path::Path;
use std::time::Instant;

use cosparse::Status;
use cosparse::noise::Noise;
use cosparse_io::{Array, shape_text};
use serde_json::{Map, Value, json};

use crate::failure::{Failure, Result};

/// How a command ended, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Done,
    NotConverged,
    BadInput,
}

impl Exit {
    pub fn status(self) -> u8 {
        match self {
            Self::Done => 0,
            Self::BadInput => 2,
            Self::NotConverged => 3,
        }
    }
}

/// Named facts about one job, in the order in which they are shown.
pub struct Summary {
    facts: Map<String, Value>,
    notes: Vec<String>,
    /// Why the result is not converged.
    shortfall: Option<String>,
    start: Instant,
}

impl Summary {
    /// Starts the clock.
    pub fn new() -> Self {
        Self {
            facts: Map::new(),
            notes: vec![],
            shortfall: None,
            start: Instant::now(),
        }
    }

    /// Adds a fact, unless it is `None`.
    pub fn add(&mut self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.facts.insert(name.into(), value);
        }
    }

    pub fn add_path(&mut self, name: &str, path: &Path) {
        self.add(name, path.display().to_string());
    }

    /// Records how an iteration ended, which decides the exit status.
    pub fn add_status(&mut self, status: Status) {
        self.shortfall = (status != Status::Converged).then(|| status.to_string());
        self.add("status", status.name());
        self.add("converged", status == Status::Converged);
    }

    /// Records a noise model, and for `--json` its exact text too, which `--noise` takes.
    pub fn add_noise(&mut self, noise: &Noise) {
        self.add("noise", noise.to_string());
        self.add("noise_model", format!("{noise:#}"));
    }

    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Adds notes that start with the name of the file that they are about.
    pub fn notes_on(&mut self, path: &Path, notes: impl IntoIterator<Item = String>) {
        let named = |note| format!("{}: {note}", path.display());
        self.notes.extend(notes.into_iter().map(named));
    }

    /// Writes an array, and records its path under `name`, with any loss in writing it.
    pub fn write(&mut self, name: &str, path: &Path, array: Array) -> Result<()> {
        self.add("shape", array.shape());
        let losses = cosparse_io::write(path, array)?;
        self.add_path(name, path);
        self.notes_on(path, losses);
        Ok(())
    }
}

/// How a summary crosses from a job's own process.
#[cfg(target_os = "linux")]
impl Summary {
    pub fn to_message(&self) -> Value {
        json!({"facts": self.facts, "notes": self.notes, "shortfall": self.shortfall})
    }

    pub fn take_message(&mut self, mut message: Value) {
        self.facts = serde_json::from_value(message["facts"].take()).unwrap_or_default();
        self.notes = serde_json::from_value(message["notes"].take()).unwrap_or_default();
        self.shortfall = message["shortfall"].as_str().map(String::from);
    }
}

/// Prints each job's outcome, and keeps the worst. Output that cannot be written stops no job.
pub struct Printer {
    json: bool,
    is_batch: bool,
    reports: Vec<Value>,
    exit: Exit,
    shared: Summary,
    unwritten: Option<std::io::Error>,
}

impl Printer {
    pub fn new(json: bool) -> Self {
        Self {
            json,
            is_batch: false,
            reports: vec![],
            exit: Exit::Done,
            shared: Summary::new(),
            unwritten: None,
        }
    }

    /// Makes the JSON a list, however many jobs there turn out to be.
    pub fn expect_batch(&mut self) {
        self.is_batch = true;
    }

    /// Takes notes on what is no single job's. They come with the next summary.
    pub fn shared(&mut self) -> &mut Summary {
        &mut self.shared
    }

    /// Writes to standard output, which inside Python nothing else would flush.
    pub fn write(&mut self, bytes: &[u8]) {
        let written = stdout().write_all(bytes).and_then(|()| stdout().flush());
        self.unwritten = self.unwritten.take().or(written.err());
    }

    pub fn print(&mut self, mut summary: Summary) {
        summary.add("seconds", summary.start.elapsed().as_secs_f64());
        let Summary {
            mut facts,
            notes,
            shortfall,
            ..
        } = summary;
        let notes = [std::mem::take(&mut self.shared.notes), notes].concat();
        if !self.json {
            let gap = if self.reports.is_empty() { "" } else { "\n" };
            self.write(format!("{gap}{}", as_lines(&facts)).as_bytes());
        }
        for note in &notes {
            _ = writeln!(stderr(), "note: {note}");
        }
        if let Some(status) = shortfall {
            _ = writeln!(
                stderr(),
                "warning: the result is written, but is not converged: {status}"
            );
            self.exit = self.exit.max(Exit::NotConverged);
        }
        facts.insert("notes".into(), notes.into());
        self.reports.push(facts.into());
    }

    /// Reports that one input of a batch, or the whole command, failed.
    pub fn fail(&mut self, input: Option<&Path>, failure: &Failure) {
        _ = writeln!(stderr(), "error: {}", failure.message);
        self.reports.push(match input {
            Some(path) => json!({"input": path.display().to_string(), "error": failure.message}),
            None => json!({"error": failure.message}),
        });
        self.exit = Exit::BadInput;
    }

    pub fn finish(mut self) -> Exit {
        let whole = if self.is_batch {
            Some(std::mem::take(&mut self.reports).into())
        } else {
            self.reports.pop()
        };
        if let Some(whole) = whole.filter(|_| self.json) {
            self.write(format!("{whole:#}\n").as_bytes());
        }
        for note in &self.shared.notes {
            _ = writeln!(stderr(), "note: {note}");
        }
        if let Some(error) = self.unwritten {
            _ = writeln!(stderr(), "error: standard output: {error}");
            return Exit::BadInput;
        }
        self.exit
    }
}

/// One fact a line, with the values aligned. A list of records or of lists takes a line for each.
fn as_lines(facts: &Map<String, Value>) -> String {
    // For a reader, the status and the noise's summary say it all.
    let shown = || {
        facts
            .iter()
            .filter(|(name, _)| !["converged", "noise_model"].contains(&name.as_str()))
    };
    let width = shown().map(|(name, _)| name.len()).max().unwrap_or(0) + 2;
    let line = |(name, value): (&String, &Value)| {
        let text = match value {
            Value::Array(sides) if name == "shape" => shape_text(
                &sides
                    .iter()
                    .filter_map(|side| Some(side.as_u64()? as usize))
                    .collect::<Vec<_>>(),
            ),
            Value::Array(items) if items.is_empty() => "none".into(),
            Value::Array(records)
                if records
                    .iter()
                    .all(|item| item.is_object() || item.is_array()) =>
            {
                joined(records.iter().map(as_text), &format!("\n{:width$}", ""))
            }
            _ => as_text(value),
        };
        format!("{:width$}{text}\n", name.replace('_', " "))
    };
    shown().map(line).collect()
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(holds) => if *holds { "yes" } else { "no" }.into(),
        Value::Number(number) if number.is_f64() => {
            four_digits(number.as_f64().unwrap_or_default())
        }
        Value::Array(items) => joined(items.iter().map(as_text), ", "),
        Value::Object(fields) => {
            // The first field says what the record is, so text there needs no label.
            let field = |(index, (name, value)): (usize, (&String, &Value))| match value {
                Value::String(text) if index == 0 => text.clone(),
                _ => format!("{} {}", name.replace('_', " "), as_text(value)),
            };
            joined(fields.iter().enumerate().map(field), ", ")
        }
        Value::Null => "unknown".into(),
        Value::Number(number) => number.to_string(),
    }
}

fn joined(items: impl Iterator<Item = String>, separator: &str) -> String {
    items.collect::<Vec<_>>().join(separator)
}

fn four_digits(number: f64) -> String {
    let rounded: f64 = format!("{number:.3e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}
