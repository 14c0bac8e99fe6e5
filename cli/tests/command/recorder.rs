//! `burn-aten recorder`. The Python file that it writes has its own tests, in `scripts`.

use std::fs;

use super::subcommand;

#[test]
fn it_writes_the_recorder_and_never_replaces_another_file() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        subcommand("recorder").args(arguments).current_dir(&folder).output().unwrap()
    };
    let file = folder.path().join("record.py");
    assert!(run(&[]).status.success() && run(&[]).status.success());
    assert!(fs::read_to_string(&file).unwrap().contains("class Recorder"));
    assert_eq!(run(&["-"]).stdout, fs::read(&file).unwrap());

    fs::write(&file, "mine").unwrap();
    for (arguments, complaint) in
        [(&[][..], "record.py exists"), (&["missing/record.py"], "cannot write")]
    {
        let output = run(arguments);
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && stderr.contains(complaint), "{stderr}");
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
}
