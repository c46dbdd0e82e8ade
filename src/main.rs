fn main() -> std::process::ExitCode {
    esci::main()
}
