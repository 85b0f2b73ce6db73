//! The `redkit` binary.

fn main() -> std::process::ExitCode {
    redkit_cli::main()
}
