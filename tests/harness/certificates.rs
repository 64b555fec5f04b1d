//! A throwaway certificate authority.

use std::path::PathBuf;
use std::process::Command;

use super::{output, scratch};

pub struct Authority {
    folder: PathBuf,
}

impl Default for Authority {
    fn default() -> Self {
        let authority = Authority {
            folder: scratch("authority"),
        };
        authority.request("ca", &[]);
        authority
    }
}

impl Authority {
    fn request(&self, name: &str, more: &[&str]) {
        let mut openssl = Command::new("openssl");
        openssl.current_dir(&self.folder).args([
            "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2",
        ]);
        output(
            openssl
                .args([
                    "-subj",
                    &format!("/CN={name}"),
                    "-keyout",
                    &format!("{name}.key"),
                    "-out",
                    &format!("{name}.crt"),
                ])
                .args(more),
        );
    }

    pub fn root(&self) -> String {
        self.path("ca.crt")
    }

    /// The paths of a certificate for that host or user name, and of its key.
    pub fn issue(&self, name: &str) -> (String, String) {
        let names = format!("subjectAltName=DNS:{name}");
        self.request(
            name,
            &[
                "-CA",
                "ca.crt",
                "-CAkey",
                "ca.key",
                "-addext",
                &names,
                "-addext",
                "basicConstraints=CA:FALSE",
            ],
        );
        (
            self.path(&format!("{name}.crt")),
            self.path(&format!("{name}.key")),
        )
    }

    fn path(&self, file: &str) -> String {
        self.folder.join(file).display().to_string()
    }
}
