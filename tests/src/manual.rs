//! The Rust snippets of the README and of `docs/`, as doctests.
//!
//! Rustdoc also reads an indented block or an unlabelled fence as Rust, so label all other code.

/// Makes a module of each page, and lists the paths whatever their `cfg`.
macro_rules! pages {
    ($($(#[$condition:meta])? $name:ident: $path:literal,)*) => {
        $(
            #[cfg(doctest)]
            $(#[$condition])?
            #[doc = include_str!($path)]
            mod $name {}
        )*

        #[cfg(test)]
        const PAGES: &[&str] = &[$($path),*];
    };
}

pages! {
    #[cfg(feature = "remote")]
    readme: "../../README.md",
    accuracy: "../../docs/accuracy.md",
    architecture: "../../docs/architecture.md",
    cpu: "../../docs/cpu.md",
    developing: "../../docs/developing.md",
    #[cfg(feature = "remote")]
    devices: "../../docs/devices.md",
    differences: "../../docs/differences.md",
    examples: "../../docs/examples.md",
    export: "../../docs/export.md",
    gpu: "../../docs/gpu.md",
    gpu_estimates: "../../docs/gpu-estimates.md",
    gpu_testing: "../../docs/gpu-testing.md",
    operators: "../../docs/operators.md",
    porting: "../../docs/porting.md",
    registry: "../../docs/registry.md",
    replay: "../../docs/replay.md",
    #[cfg(feature = "remote")]
    serving: "../../docs/serving.md",
    speed: "../../docs/speed.md",
    speed_operators: "../../docs/speed-operators.md",
}

#[test]
fn every_page_is_listed() {
    let docs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap();
    let mut found: Vec<String> = docs
        .map(|entry| format!("../../docs/{}", entry.unwrap().file_name().display()))
        .filter(|path| path.ends_with(".md"))
        .collect();
    found.push("../../README.md".into());
    found.sort();
    let mut listed = PAGES.to_vec();
    listed.sort();
    assert_eq!(listed, found, "tests/src/manual.rs must list each page of docs/");
}
