//! Version 7.3: HDF5, whose attributes give each variable's class. Its axes are in reverse.

use std::collections::HashMap;

use hdf5_pure::{AttrValue, Dataset, Datatype, Group, Object};

use super::{DATA_OBJECTS, unreadable_object};
use crate::array::{Array, Element, Matrix, Triplets, expand_pointers, indices};
use crate::error::{Result, require};
use crate::hdf5;
use crate::source::Input;
use crate::variable::{MAX_NAMES, MAX_PATH, choose_variable};

/// The most variables, fields and cells that are looked at. References may form a circle.
const MAX_VISITS: usize = 100 * MAX_NAMES;

struct Attributes(HashMap<String, AttrValue>);

impl Attributes {
    fn of(object: &Object) -> Result<Self> {
        Ok(Self(match object {
            Object::Dataset(dataset) => dataset.attrs()?,
            Object::Group(group) => group.attrs()?,
            _ => HashMap::new(),
        }))
    }

    fn class(&self) -> &str {
        (self.0.get("MATLAB_class").and_then(AttrValue::as_str)).unwrap_or_default()
    }

    fn number(&self, key: &str) -> Option<u64> {
        self.0.get(key)?.as_u64()
    }
}

struct Search<'a> {
    /// Without one, every array is listed.
    wanted: Option<&'a str>,
    length: u64,
    visits: usize,
    names: Vec<String>,
    arrays: Vec<Object>,
}

pub(super) fn read(input: &Input) -> Result<Matrix> {
    let (file, length) = hdf5::open(input.path)?;
    let search = |wanted| {
        let mut search = Search {
            wanted,
            length,
            visits: 0,
            names: vec![],
            arrays: vec![],
        };
        search.in_group(&file.root(), "").map(|()| search)
    };
    let mut found = search(input.variable)?;
    if input
        .variable
        .is_some_and(|name| !found.names.iter().any(|other| other == name))
    {
        found = search(None)?;
    }
    let object = &found.arrays[choose_variable(&found.names, input.variable)?];
    let attributes = Attributes::of(object)?;
    let mut matrix = match object {
        _ if attributes.number("MATLAB_empty") == Some(1) => {
            Matrix::Dense(Array::new::<f64>(&[0], &[]))
        }
        Object::Dataset(dataset) if !DATA_OBJECTS.contains(&attributes.class()) => {
            Matrix::Transposed(hdf5::array(dataset, length)?)
        }
        Object::Group(group) => {
            let height = attributes.number("MATLAB_sparse").unwrap_or_default();
            Matrix::Sparse(sparse(group, height as usize, length)?)
        }
        _ => return Err(unreadable_object()),
    };
    if attributes.class() == "logical" {
        matrix.values_mut().metadata.element = Element::Bool;
    }
    Ok(matrix)
}

impl Search<'_> {
    fn in_group(&mut self, group: &Group, path: &str) -> Result<()> {
        let datasets =
            (group.iter_datasets()?).map(|(name, set)| (name, Object::Dataset(set.into())));
        let groups = (group.iter_groups()?).map(|(name, group)| (name, Object::Group(group)));
        // MATLAB keeps the contents of cells, and its own data about objects, under such names.
        for (name, object) in datasets
            .chain(groups)
            .filter(|member| !member.0.starts_with('#'))
        {
            match object {
                _ if path.is_empty() => self.visit(object, name)?,
                // A field of an array of structures.
                Object::Dataset(set)
                    if is_references(&set)? && Attributes(set.attrs()?).class().is_empty() =>
                {
                    self.in_references(&set, |number| format!("{path}({number}).{name}"))?;
                }
                _ => self.visit(object, format!("{path}.{name}"))?,
            }
        }
        Ok(())
    }

    fn in_references(&mut self, dataset: &Dataset, path: impl Fn(usize) -> String) -> Result<()> {
        hdf5::shape(dataset, self.length)?;
        (dataset.dereference()?.into_iter().zip(1..))
            .try_for_each(|(object, number)| self.visit(object, path(number)))
    }

    fn visit(&mut self, object: Object, path: String) -> Result<()> {
        let is_off_course = self.wanted.is_some_and(|name| !name.starts_with(&path));
        if is_off_course || path.len() > MAX_PATH || self.names.len() >= MAX_NAMES {
            return Ok(());
        }
        self.visits += 1;
        require!(
            self.visits <= MAX_VISITS,
            "the file holds too many variables to list"
        );
        let attributes = Attributes::of(&object)?;
        let is_object = attributes.number("MATLAB_object_decode").is_some();
        match (&object, attributes.class()) {
            (_, "char" | "function_handle" | "canonical empty") => (),
            (_, class) if is_object && !DATA_OBJECTS.contains(&class) => (),
            (Object::Dataset(set), _) if is_references(set)? => {
                self.in_references(set, |number| format!("{path}{{{number}}}"))?;
            }
            (Object::Dataset(_), "cell" | "struct") => (),
            (Object::Group(group), _) if attributes.number("MATLAB_sparse").is_none() => {
                self.in_group(group, &path)?;
            }
            _ => {
                self.names.push(path);
                self.arrays.push(object);
            }
        }
        Ok(())
    }
}

fn is_references(dataset: &Dataset) -> Result<bool> {
    Ok(matches!(dataset.datatype()?, Datatype::Reference { .. }))
}

fn sparse(group: &Group, height: usize, length: u64) -> Result<Triplets> {
    let part = |name| hdf5::array(&group.dataset(name)?, length);
    let pointers = indices(part("jc")?.values.iter());
    // A matrix of zeros has no other parts.
    let (rows, values) = match pointers.last() {
        Some(0) => (vec![], Array::new::<f64>(&[0], &[])),
        _ => (indices(part("ir")?.values.iter()), part("data")?),
    };
    let columns = expand_pointers(&pointers, rows.len())?;
    Triplets::new([height, pointers.len() - 1], rows, columns, values)
}
