//! Takes an archive apart and puts it together again, so that a test can change it.

use std::io::{Cursor, Read, Write};

use zip::{
    CompressionMethod, ZipArchive, ZipWriter,
    read::{ArchiveOffset, Config},
    write::SimpleFileOptions,
};

/// The name and the bytes of each file in a zip.
type Entries = Vec<(String, Vec<u8>)>;

pub fn entries_of(archive: &[u8]) -> Entries {
    let config = Config { archive_offset: ArchiveOffset::Known(0) };
    let mut zip = ZipArchive::with_config(config, Cursor::new(archive)).unwrap();
    let indices = 0..zip.len();
    let entry = |index| {
        let (mut file, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        file.read_to_end(&mut bytes).unwrap();
        (String::from_utf8(file.name_raw().to_vec()).unwrap(), bytes)
    };
    indices.map(entry).collect()
}

pub fn zipped(entries: &Entries) -> Vec<u8> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(
            name,
            SimpleFileOptions::default().compression_method(CompressionMethod::Stored),
        )
        .unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// `archive` with a change to the JSON of the entry whose name ends in `suffix`.
pub fn edited(archive: &[u8], suffix: &str, edit: impl FnOnce(&mut serde_json::Value)) -> Vec<u8> {
    let mut entries = entries_of(archive);
    let (_, bytes) = entries.iter_mut().find(|(name, _)| name.ends_with(suffix)).unwrap();
    let mut json = serde_json::from_slice(bytes).unwrap();
    edit(&mut json);
    *bytes = serde_json::to_vec(&json).unwrap();
    zipped(&entries)
}
