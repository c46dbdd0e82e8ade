//! Links libtorch so that the binary runs from any folder with no variables set.

use std::{env, path::PathBuf};

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    println!("cargo::rerun-if-changed=migrations");
    let Some(prefix) = env::var_os("LIBTORCH") else {
        return; // torch-sys has found a system-wide libtorch, or has already stopped the build.
    };
    let folder = PathBuf::from(prefix).join("lib");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());

    // No symbol of ours needs these, so the linker would drop them: loading libtorch_cuda is what
    // registers the CUDA kernels, and without it the build would silently be CPU-only.
    for library in ["torch", "torch_cuda"] {
        if folder.join(format!("lib{library}.so")).exists() {
            println!(
                "cargo::rustc-link-arg=-Wl,--push-state,--no-as-needed,-l{library},--pop-state"
            );
        }
    }
}
