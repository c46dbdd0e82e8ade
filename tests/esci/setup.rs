//! `scripts/setup` has two installers, and a test run uses only one of them.

use std::process::Command;

/// Only micromamba adds pip by itself, so a set that relied on that would break without it.
#[test]
fn every_package_set_with_python_asks_for_pip() {
    for set in ["python", "peers", "cuda"] {
        // A cache below a file cannot be made, so the script stops after choosing its packages.
        let file = tempfile::NamedTempFile::new().unwrap();
        let output = Command::new("bash")
            .args(["-x", "scripts/setup", set])
            .env("ESCI_CACHE_DIR", file.path().join("cache"))
            .output()
            .unwrap();
        let trace = String::from_utf8_lossy(&output.stderr);
        let packages = trace.lines().find(|line| line.contains("printf")).unwrap();
        assert!(packages.split(' ').any(|word| word == "pip"), "{packages}");
    }
}
