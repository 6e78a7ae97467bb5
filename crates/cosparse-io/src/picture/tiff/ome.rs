//! OME-TIFF's description, after the OME data model of 2016: XML that lists one or more images.

use std::collections::{BTreeMap, BTreeSet};

use roxmltree::{Document, Node};

use super::stack::{Plan, Stack, metres, role, seconds};
use crate::array::{Axis, Element, Fact, Record};
use crate::error::Result;
use crate::variable::choose_variable;
use crate::words::rounded;

/// Its record's key is the index of the image that was read.
pub(super) const OME_XML: Fact = "OME-XML";

/// The page of each plane, by its place along the axes, the slowest first.
type Planes = BTreeMap<[usize; 3], usize>;

/// An image's `Pixels` element.
#[derive(Clone, Copy)]
struct Pixels<'a>(Node<'a, 'a>);

fn children<'a>(parent: Node<'a, 'a>, name: &str) -> impl Iterator<Item = Node<'a, 'a>> {
    (parent.children()).filter(move |child| child.tag_name().name() == name)
}

fn number<T: std::str::FromStr>(node: Node, name: &str) -> Option<T> {
    node.attribute(name)?.parse().ok()
}

fn images<'a>(document: &'a Document) -> Vec<Pixels<'a>> {
    let images = children(document.root_element(), "Image");
    Vec::from_iter(
        images
            .flat_map(|image| children(image, "Pixels"))
            .map(Pixels),
    )
}

impl Pixels<'_> {
    /// The slowest first.
    fn letters(self) -> Option<[char; 3]> {
        let order = self.0.attribute("DimensionOrder")?.strip_prefix("XY")?;
        let letters: [char; 3] = Vec::from_iter(order.chars().rev()).try_into().ok()?;
        (['Z', 'T', 'C'].iter().all(|l| letters.contains(l))).then_some(letters)
    }

    /// OME counts the samples within a pixel as channels.
    fn sizes(self, letters: [char; 3], samples: usize) -> [usize; 3] {
        letters.map(|letter| {
            let size = number(self.0, &format!("Size{letter}")).unwrap_or(1u32) as usize;
            (size / if letter == 'C' { samples } else { 1 }).max(1)
        })
    }

    /// In metres or seconds.
    fn step(self, letter: char) -> Option<f64> {
        let (name, default, unit): (_, _, fn(&str) -> _) = match letter {
            'T' => ("TimeIncrement".into(), "s", seconds),
            _ => (format!("PhysicalSize{letter}"), "µm", metres),
        };
        let unit = unit(self.0.attribute(&*format!("{name}Unit")).unwrap_or(default))?;
        Some(number::<f64>(self.0, &name)? * unit)
    }

    /// The planes that lie in this file, among the pages that are listed.
    fn planes(self, listed: &[usize], samples: usize) -> Option<Planes> {
        let (letters, mut planes) = (self.letters()?, Planes::new());
        let sizes = self.sizes(letters, samples);
        let own = self.0.document().root_element().attribute("UUID");
        for run in children(self.0, "TiffData") {
            let file = children(run, "UUID").next().and_then(|uuid| uuid.text());
            if file.zip(own).is_some_and(|(file, own)| file.trim() != own) {
                continue;
            }
            let first: Option<usize> = number(run, "IFD");
            let count = number(run, "PlaneCount").unwrap_or(first.map_or(usize::MAX, |_| 1));
            let mut place = letters.map(|l| number(run, &format!("First{l}")).unwrap_or(0));
            let start = listed.partition_point(|&page| page < first.unwrap_or(0));
            for &page in listed[start..].iter().take(count) {
                if (0..3).any(|axis| place[axis] >= sizes[axis]) || planes.len() == listed.len() {
                    break;
                }
                planes.insert(place, page);
                let axis = (1..3)
                    .rfind(|&axis| place[axis] + 1 < sizes[axis])
                    .unwrap_or(0);
                place[axis] += 1;
                place[axis + 1..].fill(0);
            }
        }
        (!planes.is_empty()).then_some(planes)
    }
}

/// The image that is wanted, by its number from 1 or its name. `None` if the text lists none here.
pub(super) fn stack(
    text: &str,
    wanted: Option<&str>,
    listed: &[usize],
    samples: usize,
) -> Result<Option<Stack>> {
    let Ok(document) = Document::parse(text) else {
        return Ok(None);
    };
    let all = images(&document).into_iter().enumerate();
    let here = Vec::from_iter(all.filter(|image| image.1.planes(listed, samples).is_some()));
    if here.is_empty() {
        return Ok(None);
    }
    let numbers = Vec::from_iter((1..=here.len()).map(|number| number.to_string()));
    let is_named =
        |pixels: Pixels| pixels.0.parent().and_then(|image| image.attribute("Name")) == wanted;
    let named = wanted.and_then(|_| here.iter().position(|image| is_named(image.1)));
    let (index, pixels) = here[named.map_or_else(|| choose_variable(&numbers, wanted), Ok)?];
    let Some((letters, planes)) = pixels.letters().zip(pixels.planes(listed, samples)) else {
        return Ok(None);
    };

    // The rest of an image may lie in other files, or never have been recorded.
    let lengths =
        [0, 1, 2].map(|axis| BTreeSet::from_iter(planes.keys().map(|place| place[axis])).len());
    let is_whole = lengths == pixels.sizes(letters, samples);
    let axes = letters.map(|letter| Axis::new(role(letter), pixels.step(letter)));
    let record = is_whole.then(|| Record {
        fact: OME_XML,
        key: index as u32,
        bytes: text.into(),
    });
    let stack = Stack::new(
        planes.into_values().collect(),
        lengths.into_iter().zip(axes).collect(),
        record,
    );
    let is_part = stack.record.is_none();
    Ok(Some(Stack {
        density: (pixels.step('X').zip(pixels.step('Y'))).map(|(x, y)| [1.0 / x, 1.0 / y]),
        change: is_part.then_some("the input holds only some of the planes that its OME-XML lists"),
        ..stack
    }))
}

fn type_name(element: Element) -> String {
    match element {
        Element::Float(4) => "float".into(),
        Element::Float(_) => "double".into(),
        Element::Signed(bytes) => format!("int{}", 8 * bytes),
        _ => format!("uint{}", 8 * element.bytes()),
    }
}

/// An input's XML, cut down to the image that was read and pointed at the output's pages; and the
/// letters of their axes, the slowest first.
pub(super) fn revise(record: &Record, element: Element, pages: usize) -> Option<(String, String)> {
    let text = str::from_utf8(&record.bytes).ok()?;
    let document = Document::parse(text).ok()?;
    let (root, all) = (document.root_element(), images(&document));
    let pixels = *all.get(record.key as usize)?;
    let stale = ["Type", "BigEndian", "Interleaved", "SignificantBits"];
    let attributes = (stale
        .iter()
        .filter_map(|&name| pixels.0.attribute_node(name)))
    .chain(root.attribute_node("UUID"));
    let mut edits = Vec::from_iter(attributes.map(|attribute| match attribute.name() {
        "Type" => (
            attribute.range(),
            format!("Type=\"{}\"", type_name(element)),
        ),
        "Interleaved" => (attribute.range(), "Interleaved=\"true\"".into()),
        _ => (attribute.range(), String::new()),
    }));
    let others = children(root, "Image").filter(|&image| Some(image) != pixels.0.parent());
    // A plate refers to every image.
    let plates =
        (children(root, "Plate").chain(children(root, "Screen"))).filter(|_| all.len() > 1);
    edits.extend(
        others
            .chain(plates)
            .map(|node| (node.range(), String::new())),
    );
    for (index, run) in children(pixels.0, "TiffData").enumerate() {
        let start = text[run.range()].split_inclusive("TiffData").next()?;
        let only = (index == 0).then(|| format!("{start} IFD=\"0\" PlaneCount=\"{pages}\"/>"));
        edits.push((run.range(), only.unwrap_or_default()));
    }
    edits.sort_by_key(|edit| edit.0.start);
    let (mut revised, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        revised.extend([text.get(done..range.start)?, &replacement]);
        done = range.end;
    }
    Some((
        revised + &text[done..],
        String::from_iter(pixels.letters()?),
    ))
}

/// The XML for a stack that came from another kind of file, and the letters of its axes.
pub(super) fn describe(plan: &Plan, element: Element) -> (String, String) {
    let [height, width, samples] = plan.page_shape();
    let [(frames, interval), (slices, depth), (channels, _)] =
        ['T', 'Z', 'C'].map(|l| plan.along(l));
    let lengths = [
        plan.pixel().map(|p| p[0]),
        plan.pixel().map(|p| p[1]),
        depth,
    ];
    let mut steps = String::from_iter("XYZ".chars().zip(lengths).filter_map(|(letter, size)| {
        Some(format!(
            " PhysicalSize{letter}=\"{}\"",
            rounded(size? * 1e6)
        ))
    }));
    steps.extend(interval.map(|step| format!(" TimeIncrement=\"{}\"", rounded(step))));
    let channel =
        |index| format!("<Channel ID=\"Channel:0:{index}\" SamplesPerPixel=\"{samples}\"/>");
    let xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\
         <OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\" Creator=\"cosparse\">\
         <Image ID=\"Image:0\"><Pixels ID=\"Pixels:0\" DimensionOrder=\"XYCZT\" Type=\"{}\" \
         SizeX=\"{width}\" SizeY=\"{height}\" SizeC=\"{}\" SizeZ=\"{slices}\" SizeT=\"{frames}\"\
         {steps}>{}<TiffData IFD=\"0\" PlaneCount=\"{}\"/></Pixels></Image></OME>",
        type_name(element),
        channels * samples,
        String::from_iter((0..channels).map(channel)),
        plan.pages(),
    );
    (xml, "TZC".into())
}
