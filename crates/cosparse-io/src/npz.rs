//! NumPy's .npz: named arrays, or one of SciPy's sparse matrices.

use std::io::{Read, Write};

use zip::read::ZipFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::array::{Array, Matrix, Triplets, expand_pointers, indices};
use crate::codec::{Codec, Complex, Family, Numbers, Writer, any_shape};
use crate::error::{Fault, Result, fault, require};
use crate::source::{Input, Source, open};
use crate::variable::{WRITTEN_NAME, choose_variable};
use crate::whole::{Sink, write_whole};
use crate::words::excerpt;
use crate::{limits, npy};

pub(crate) const CODEC: Codec = Codec {
    name: "NumPy archive",
    family: Family::Arrays,
    has_names: true,
    read,
    writer: Some(Writer {
        holds_shape: any_shape,
        numbers: Numbers::Chosen(npy::element),
        complex: Complex::Kept,
        keeps: &[],
        needs: None,
        write: |array, output| write_whole(output.path, &mut |sink| write(&array, sink)),
    }),
    successor: None,
};

struct Archive {
    zip: ZipArchive<Source>,
    length: u64,
}

fn read(input: &Input) -> Result<Matrix> {
    let ((source, length), variable) = (open(input.path)?, input.variable);
    let mut archive = Archive {
        zip: ZipArchive::new(source).map_err(corrupt)?,
        length,
    };
    let members = archive.zip.file_names().filter_map(|name| name.ok());
    let names: Vec<_> = members
        .filter_map(|n| n.strip_suffix(".npy").map(String::from))
        .collect();
    let has = |name: &str| names.iter().any(|other| other == name);
    if variable.is_none() && has("format") && has("shape") && has("data") {
        return archive.sparse().map(Matrix::Sparse);
    }
    archive.matrix(&names[choose_variable(&names, variable)?])
}

impl Archive {
    fn member(&mut self, name: &str) -> Result<ZipFile<'_, Source>> {
        self.zip.by_name(&format!("{name}.npy")).map_err(corrupt)
    }

    fn matrix(&mut self, name: &str) -> Result<Matrix> {
        let most = limits::expanded(self.length);
        let mut member = self.member(name)?;
        let available = member.size().min(most);
        let matrix = npy::read(&mut member, available)?;
        // The checksum is verified at the end of the member.
        require!(
            member.read(&mut [0])? == 0,
            "{} has more data than its header says",
            excerpt(name)
        );
        Ok(matrix)
    }

    fn array(&mut self, name: &str) -> Result<Array> {
        self.matrix(name)?.into_array()
    }

    fn indices(&mut self, name: &str) -> Result<Vec<u32>> {
        Ok(indices(self.array(name)?.values.iter()))
    }

    fn sparse(&mut self) -> Result<Triplets> {
        let sides = self.array("shape")?.values;
        require!(sides.len() == 2, "the sparse array does not have two axes");
        let shape = [0, 1].map(|axis| sides.get(axis) as usize);
        Triplets::check_shape(shape)?;
        let values = self.array("data")?;
        let (rows, columns) = match self.sparse_format()?.as_str() {
            "coo" => (self.indices("row")?, self.indices("col")?),
            "csr" => (self.lines(values.size())?, self.indices("indices")?),
            "csc" => (self.indices("indices")?, self.lines(values.size())?),
            "bsr" => self.block_positions(values.shape())?,
            "dia" => return self.diagonals(shape, &values),
            other => return Err(fault!("the sparse format {other:?} is not one of SciPy's")),
        };
        Triplets::new(shape, rows, columns, values)
    }

    /// SciPy's name for the layout, stored as bytes or as UTF-32.
    fn sparse_format(&mut self) -> Result<String> {
        let (mut member, mut name) = (self.member("format")?, Vec::new());
        npy::read_header(&mut member)?;
        member.take(64).read_to_end(&mut name)?;
        Ok(name
            .into_iter()
            .filter(|&byte| byte != 0)
            .map(char::from)
            .collect())
    }

    fn lines(&mut self, count: usize) -> Result<Vec<u32>> {
        expand_pointers(&self.indices("indptr")?, count)
    }

    fn block_positions(&mut self, shape: &[usize]) -> Result<(Vec<u32>, Vec<u32>)> {
        let &[blocks, height, width] = shape else {
            return Err(fault!("the sparse matrix's blocks do not have two axes"));
        };
        let corners = self
            .lines(blocks)?
            .into_iter()
            .zip(self.indices("indices")?);
        let index = |block: u32, side: usize, within: usize| {
            u32::try_from(u64::from(block) * side as u64 + within as u64).unwrap_or(u32::MAX)
        };
        let positions = corners.flat_map(|(row, column)| {
            (0..height * width).map(move |i| {
                (
                    index(row, height, i / width),
                    index(column, width, i % width),
                )
            })
        });
        Ok(positions.unzip())
    }

    /// Entry `j` of diagonal `k` lies in column `j`; those that fall outside the matrix are padding.
    fn diagonals(&mut self, shape: [usize; 2], stored: &Array) -> Result<Triplets> {
        let offsets = self.array("offsets")?;
        let length = stored.shape().last().copied().unwrap_or(0);
        require!(
            offsets.values.len() * length == stored.size(),
            "the diagonals do not match their offsets"
        );
        let (mut rows, mut columns, mut kept) = (vec![], vec![], vec![]);
        for (diagonal, offset) in offsets.values.iter().enumerate() {
            for column in 0..length.min(shape[1]) {
                let row = column as f64 - offset;
                if (0.0..shape[0] as f64).contains(&row) {
                    rows.push(row as u32);
                    columns.push(column as u32);
                    kept.push(diagonal * length + column);
                }
            }
        }
        let parts = stored.parts();
        let source = |i: usize| kept[i / parts] * parts + i % parts;
        let values = stored.values.select((0..kept.len() * parts).map(source));
        let element = stored.metadata.element;
        let values = Array::from_values(vec![kept.len()], element, values, stored.complex);
        Triplets::new(shape, rows, columns, values)
    }
}

fn write(array: &Array, sink: &mut Sink) -> Result<()> {
    let mut zip = ZipWriter::new(sink);
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    let name = format!("{WRITTEN_NAME}.npy");
    zip.start_file(name, options.large_file(true))
        .map_err(std::io::Error::from)?;
    if let Err(fault) = npy::write(array, &mut zip).and_then(|()| Ok(zip.flush()?)) {
        // Dropping it would try to finish the archive, and print why it could not.
        std::mem::forget(zip);
        return Err(fault);
    }
    Ok(zip.finish().map_err(std::io::Error::from)?.flush()?)
}

fn corrupt(error: zip::result::ZipError) -> Fault {
    Fault::corrupt(".npz", error)
}
