//! Writes the extension's scripts into the folder that it is given, for `make extension`.

use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).expect("name a folder"));
    outbox_schema::extension::files()
        .into_iter()
        .try_for_each(|(name, script)| std::fs::write(folder.join(name), script))
}
