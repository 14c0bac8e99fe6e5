//! What the command says before any work: its help, its version, and mistakes in the arguments.

use std::process::Command;

use super::PROGRAM;

fn run(arguments: &[&str]) -> (Option<i32>, String, String) {
    super::run(Command::new(PROGRAM).args(arguments), "")
}

#[test]
fn help_names_the_subcommands_and_version_the_release() {
    let (status, help, _) = run(&["--help"]);
    assert_eq!(status, Some(0));
    assert!(
        ["run", "inspect", "recorder", "replay"].iter().all(|name| help.contains(name)),
        "{help}"
    );
    assert!(run(&[]).2.contains("Commands:"));
    assert_eq!(run(&["--version"]).1, concat!("burn-aten ", env!("CARGO_PKG_VERSION"), "\n"));
}

#[test]
fn a_mistake_is_one_line_that_names_it() {
    for (arguments, complaint) in [
        (&["inspct"][..], "'inspect'"),
        (&["run"], "<MODEL>"),
        (&["run", "model.pt2", "--repeat", "0"], "--repeat"),
        (&["replay", "--chek"], "'--check'"),
    ] {
        let (status, _, stderr) = run(arguments);
        assert_eq!((status, stderr.lines().count()), (Some(2), 1), "{stderr}");
        assert!(stderr.starts_with("error: ") && stderr.contains(complaint), "{stderr}");
    }
}
