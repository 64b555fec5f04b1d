//! The console's files are embedded in the binary. Cargo does not know that, so this script tells
//! it to rebuild when they change.

fn main() {
    println!("cargo::rerun-if-changed=../console");
}
