use std::process::ExitCode;

fn main() -> ExitCode {
    crashtail::cli::main()
}
