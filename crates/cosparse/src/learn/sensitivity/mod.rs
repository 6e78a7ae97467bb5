//! Learns the sensitivities of an MRI scanner's coils from the middle of k-space.

mod espirit;
mod nlinv;

pub use espirit::Espirit;
pub use nlinv::coil_images;
