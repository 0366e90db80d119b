//! Finds an installed pageio with pkg-config, and makes bindings from its header.
use std::{env, error::Error, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    let pageio = pkg_config::Config::new()
        .cargo_metadata(false)
        .probe("pageio")?;
    for folder in &pageio.link_paths {
        println!("cargo:rustc-link-search={}", folder.display());
        println!("cargo:rustc-link-arg=-Wl,-rpath,{}", folder.display());
    }
    println!("cargo:rustc-link-lib=dylib=pageio");

    let includes = pageio.include_paths.iter();
    bindgen::builder()
        .header_contents("bindings.h", "#include <pageio/pageio.h>")
        .clang_args(includes.map(|folder| format!("-I{}", folder.display())))
        .allowlist_item("(pageio|PAGEIO)_.*")
        .prepend_enum_name(false)
        .derive_default(true)
        .generate()?
        .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("pageio.rs"))?;
    Ok(())
}
