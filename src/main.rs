fn main() {
    // Exits without waiting for threads that are blocked on standard input.
    std::process::exit(mcploupe::cli::main().into());
}
