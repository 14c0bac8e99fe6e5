//! `burn-aten recorder`. The Python that it writes has its own tests, in `scripts`.

use std::{collections::BTreeMap, ffi::OsString, fs, path::Path};

use super::subcommand;

fn python_files(folder: &Path) -> BTreeMap<OsString, String> {
    let entries = [folder.to_owned(), folder.join("burn_aten_recorder")]
        .map(|folder| fs::read_dir(folder).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "py"))
        .map(|path| (path.file_name().unwrap().to_owned(), fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn it_writes_every_file_of_the_recorder() {
    let folder = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        assert!(subcommand("recorder").current_dir(&folder).output().unwrap().status.success());
    }
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("python");
    assert!(python_files(folder.path()) == python_files(&source), "src/recorder.rs lacks a file");
}

#[test]
fn it_never_replaces_another_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("record.py");
    fs::write(&file, "mine").unwrap();
    for (target, complaint) in [(folder.path(), "record.py exists"), (&file, "cannot write")] {
        let output = subcommand("recorder").arg(target).output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && stderr.contains(complaint), "{stderr}");
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
