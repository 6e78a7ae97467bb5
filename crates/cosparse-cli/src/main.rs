//! The `cosparse` executable.

fn main() -> std::process::ExitCode {
    cosparse_cli::run(std::env::args_os().skip(1)).into()
}
