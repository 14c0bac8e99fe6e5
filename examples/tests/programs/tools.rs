//! The examples that only start one of the project's tools.

use std::process::Command;

use super::program;

fn output(name: &str, arguments: &[&str]) -> String {
    let output = Command::new(program(name)).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn each_reaches_its_tool() {
    assert!(output("replay", &["--list"]).contains("torch.ops.aten.softmax.int("));
    assert!(output("fuzz", &["--calls", "20"]).contains("no panic and no hang"));
    assert!(output("bench", &["--help"]).contains("--no-torch"));
    #[cfg(feature = "remote")]
    assert!(output("serve", &["--help"]).contains("--token-file"));
}
