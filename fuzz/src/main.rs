//! Feeds libFuzzer's bytes to the reader that `FUZZ_TARGET` names, through the public interface.

#![no_main]

mod caps;

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cosparse::model::Model;
use cosparse_io::Matrix;
use cosparse_io::mosaic::Mosaic;
use zip::write::SimpleFileOptions;

/// Larger arrays are read, but not copied, written or drawn.
const MOST_ENTRIES: usize = 1 << 12;
/// Divides one input into several files; `seeds.py` has the same.
const DIVIDER: &[u8] = b"\n--\n";

static TARGET: LazyLock<String> =
    LazyLock::new(|| std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET names a target"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| caps::within_time(|| fuzz(input)));

fn fuzz(input: &[u8]) {
    match TARGET.as_str() {
        "table" => table(input),
        "matlab" => variables("a.mat", input),
        "market" => match &divided(input)[..] {
            [header, data] => {
                save("a.cfl", data);
                array(&save("a.hdr", header));
            }
            _ => array(&save("a.mtx", input)),
        },
        "model" => model(&zipped(input)),
        "numpy" if input.starts_with(b"\x93") => array(&save("a.npy", input)),
        "numpy" => variables("a.npz", &zipped(input)),
        "hdf5" if input.starts_with(b"MATLAB") => variables("a.mat", input),
        "hdf5" => variables("a.h5", input),
        "fits" => variables("a.fits", input),
        "nifti" => array(&save("a.nii", input)),
        "tiff" if input.windows(4).any(|bytes| bytes == b"<OME") => {
            array(&save("a.ome.tif", input))
        }
        "wav" | "png" | "tiff" | "jpeg" | "segy" | "flac" => {
            array(&save(&format!("a.{}", *TARGET), input))
        }
        other => panic!("no target is named {other}"),
    }
}

fn table(text: &[u8]) {
    let path = save("a.csv", text);
    array(&path);
    _ = cosparse_io::read(&place("a.csv:y"));
    if let Ok(table) = cosparse_io::read_regression(&path, "y", &[]) {
        assert_eq!(table.features.len(), table.target.len() * table.names.len());
    }
}

fn variables(name: &str, file: &[u8]) {
    array(&save(name, file));
    for variable in ["A", "s.A", "c{1}"] {
        array(&place(&format!("{name}:{variable}")));
    }
}

/// Reads a file in each way, and writes what it holds in the same format and as a TIFF.
fn array(path: &Path) {
    let matrix = cosparse_io::read_matrix(path);
    if let Ok(matrix) = &matrix {
        if matrix.shape().iter().product::<usize>() > MOST_ENTRIES {
            return;
        }
        if let Matrix::Sparse(triplets) = matrix {
            triplets
                .to_operator::<f64>()
                .expect("the entries are valid");
        }
    }
    let Ok(mut array) = cosparse_io::read_incomplete(path) else {
        return assert!(matrix.is_err() || TARGET.as_str() == "table");
    };
    assert_eq!(array.shape().iter().product::<usize>(), array.size());
    if array.size() <= MOST_ENTRIES {
        let own = cosparse_io::result_name(cosparse_io::split_variable(path).0).1;
        for extension in [&own, "tif"] {
            _ = cosparse_io::write(&place(&format!("b.{extension}")), array.clone());
        }
        array.to_mask();
        array.mix_channels();
    }
}

fn model(file: &[u8]) {
    let Ok(model) = Model::from_bytes(file) else {
        return;
    };
    if model.patterns().values().len() <= MOST_ENTRIES {
        assert_eq!(Model::from_bytes(&model.to_bytes()).unwrap(), model);
        // Drawing takes far longer than loading, so only some models are drawn.
        if file.len().is_multiple_of(16) {
            Mosaic::new(&model.patterns());
        }
    }
}

/// The input if it is a zip, or else a zip of its names and contents, whose checksums are right.
fn zipped(input: &[u8]) -> Vec<u8> {
    if input.starts_with(b"PK") {
        return input.to_vec();
    }
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    for [name, contents] in divided(input).as_chunks().0 {
        if (zip.start_file(String::from_utf8_lossy(name), options)).is_ok() {
            zip.write_all(contents).unwrap();
        }
    }
    zip.finish().unwrap().into_inner()
}

fn divided(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = vec![];
    while let Some(at) = input.windows(DIVIDER.len()).position(|w| w == DIVIDER) {
        parts.push(&input[..at]);
        input = &input[at + DIVIDER.len()..];
    }
    parts.push(input);
    parts
}

fn save(name: &str, contents: &[u8]) -> PathBuf {
    let path = place(name);
    std::fs::write(&path, contents).unwrap();
    path
}

/// A path in memory, which spares the disk.
fn place(name: &str) -> PathBuf {
    format!("/dev/shm/cosparse-fuzz-{}-{name}", *TARGET).into()
}
