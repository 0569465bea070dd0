fn main() -> std::process::ExitCode {
    tap_lakefiles::main()
}
