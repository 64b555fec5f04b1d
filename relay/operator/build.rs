//! The console's files are built into the binary, and cargo does not see that by itself.

fn main() {
    println!("cargo::rerun-if-changed=../console");
}
