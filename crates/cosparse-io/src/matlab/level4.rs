//! Version 4: each matrix is five integers, a name, and its real and imaginary parts.

use std::io::{Read, Seek, SeekFrom};

use super::join;
use crate::array::{Element, Matrix, Triplets, indices};
use crate::binary::{ByteOrder, Encoding};
use crate::error::{Result, fault, require};
use crate::limits;
use crate::source::Source;
use crate::variable::choose_variable;

const TEXT: u32 = 1;
const SPARSE: u32 = 2;

struct Variable {
    order: ByteOrder,
    element: Element,
    kind: u32,
    shape: [usize; 2],
    complex: bool,
    /// Where the numbers start.
    offset: u64,
}

pub(super) fn read(mut source: Source, length: u64, wanted: Option<&str>) -> Result<Matrix> {
    let (mut names, mut variables) = (vec![], vec![]);
    while source.stream_position()? < length {
        let (name, variable) = read_heading(&mut source)?;
        let count = limits::entries(&variable.shape)? * (1 + usize::from(variable.complex));
        let bytes = count * variable.element.bytes();
        limits::check_claim(bytes, length.saturating_sub(variable.offset))?;
        source.seek_relative(bytes as i64)?;
        if variable.kind != TEXT {
            names.push(name);
            variables.push(variable);
        }
    }
    let Variable {
        order,
        element,
        kind,
        shape: [height, width],
        complex,
        offset,
    } = variables.swap_remove(choose_variable(&names, wanted)?);
    source.seek(SeekFrom::Start(offset))?;
    let mut part = || Encoding(element, order).read(&mut source, height * width, length);
    let real = part()?;
    if kind != SPARSE {
        let imaginary = complex.then(part).transpose()?;
        return Ok(Matrix::Transposed(join(
            vec![width, height],
            element,
            real,
            imaginary,
        )));
    }

    // The columns are row, column, real part and perhaps imaginary part; the last row is the shape.
    require!(
        height > 0 && (3..=4).contains(&width),
        "the sparse matrix is corrupt"
    );
    let column = |c: usize| real.select(c * height..(c + 1) * height - 1);
    let from_zero = |c: usize| indices(column(c).iter().map(|index| index - 1.0));
    let shape = [1, 2].map(|c| real.get(c * height - 1) as usize);
    let values = join(
        vec![height - 1],
        element,
        column(2),
        (width == 4).then(|| column(3)),
    );
    Triplets::new(shape, from_zero(0), from_zero(1), values).map(Matrix::Sparse)
}

fn read_heading(source: &mut Source) -> Result<(String, Variable)> {
    let mut bytes = [0; 20];
    source.read_exact(&mut bytes)?;
    // The first integer's decimal digits are byte order, zero, type and kind.
    let order = ByteOrder::big_if(bytes[3] != 0);
    let numbers = Encoding(Element::Unsigned(4), order).read(&mut &bytes[..], 5, 20)?;
    let [code, height, width, complex, name_bytes] = [0, 1, 2, 3, 4].map(|i| numbers.get(i) as u32);
    let types = [
        Element::Float(8),
        Element::Float(4),
        Element::Signed(4),
        Element::Signed(2),
        Element::Unsigned(2),
        Element::Unsigned(1),
    ];
    let &element = (types.get(code as usize % 1000 / 10))
        .filter(|_| code < 2000 && code % 10 <= SPARSE && (1..4096).contains(&name_bytes))
        .ok_or_else(|| fault!("not a MATLAB file"))?;
    let mut name = vec![0; name_bytes as usize];
    source.read_exact(&mut name)?;
    let variable = Variable {
        order,
        element,
        kind: code % 10,
        shape: [height as usize, width as usize],
        complex: complex != 0,
        offset: source.stream_position()?,
    };
    Ok((
        String::from_utf8_lossy(&name)
            .trim_end_matches('\0')
            .to_owned(),
        variable,
    ))
}
