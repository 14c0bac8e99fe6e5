//! The zip file, and which of PyTorch's formats it has.

use std::io::{Read, Seek, SeekFrom};

use serde::de::DeserializeOwned;
use zip::{
    CompressionMethod, ZipArchive,
    read::{ArchiveOffset, Config},
};

use super::{
    Result,
    error::{shown, unreadable, unsupported},
};
use crate::memory;

/// The most bytes in a JSON entry. SmolLM2's graph of 30 layers has 4 MiB.
const MAX_JSON: u64 = 256 << 20;

/// What one value of a JSON text may come to take in memory, in all its forms together.
const BYTES_PER_VALUE: u128 = 256;

pub(super) const MODEL: &str = "models/model.json";

pub(super) trait Source: Read + Seek + Send {}

impl<T: Read + Seek + Send> Source for T {}

pub(super) struct Container {
    zip: ZipArchive<Box<dyn Source>>,
    /// The folder that holds everything, with its slash.
    root: String,
    /// The size of the file.
    pub len: u64,
}

impl Container {
    pub fn open(mut source: Box<dyn Source>) -> Result<Self> {
        let len = source.seek(SeekFrom::End(0))?;
        // Left to guess, the library takes PyTorch's zip64 record for data in front of the archive
        // if the first name has a certain length, as it has in "resnet18.pt2".
        let config = Config { archive_offset: ArchiveOffset::Known(0) };
        let zip = ZipArchive::with_config(config, source)
            .map_err(|error| unreadable(format!("it is truncated, or is no zip file ({error})")))?;
        let names = || zip.file_names_raw().filter_map(|name| str::from_utf8(name).ok());
        let has = |part: &str| names().any(|name| name.contains(part));
        let again = "export it again with PyTorch 2.9 or later";
        if has("serialized_exported_program.json") {
            return Err(unsupported(format!("it is from PyTorch 2.7 or older: {again}")));
        }
        let Some(root) = names().find_map(|name| name.strip_suffix(MODEL)).map(str::to_owned)
        else {
            return Err(if has("data/aotinductor/") {
                unsupported("it holds code that AOTInductor compiled: use torch.export.save")
            } else if has("/data.pkl") {
                unsupported("it is from torch.save or TorchScript: use torch.export.save")
            } else {
                unreadable(format!("it has no {MODEL}, which torch.export.save writes"))
            });
        };
        if has("data/weights/model.pt") {
            return Err(unsupported(format!(
                "it is from PyTorch 2.8, which pickles weights: {again}"
            )));
        }
        let mut container = Self { zip, root, len };
        for (name, wanted) in [("archive_version", "0"), ("byteorder", "little")] {
            let found = String::from_utf8_lossy(&container.read_whole(name)?).into_owned();
            if found != wanted {
                return Err(unsupported(format!("its {name} is {}, not {wanted}", shown(&found))));
            }
        }
        Ok(container)
    }

    /// The bytes that an entry says it has, which are no more than the file's.
    pub fn size_of(&mut self, name: &str) -> Result<u64> {
        let index = self.zip.index_for_name(&[&self.root, name].concat());
        let index = index.ok_or_else(|| damaged(name, "it is missing"))?;
        let entry = self.zip.by_index_raw(index).map_err(|error| damaged(name, error))?;
        if entry.compression() != CompressionMethod::Stored {
            let cause = "its entries are compressed: use the file as torch.export.save wrote it";
            return Err(unsupported(cause));
        }
        match entry.size() {
            size if size > self.len => {
                Err(damaged(name, "it says that it is larger than the file"))
            }
            size => Ok(size),
        }
    }

    /// Fills `bytes` with an entry of that size.
    pub fn read(&mut self, name: &str, bytes: &mut [u8]) -> Result<()> {
        let path = [&self.root, name].concat();
        let mut entry = self.zip.by_name(&path).map_err(|error| damaged(name, error))?;
        // The checksum is compared when a read finds the end.
        match entry.read_exact(bytes).and_then(|()| entry.read(&mut [0])) {
            Ok(0) => Ok(()),
            Ok(_) => Err(damaged(name, "it is longer than it says")),
            Err(error) => Err(damaged(name, error)),
        }
    }

    pub fn json<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        let text = self.read_whole(name)?;
        // The parser would abort the process if it ran out of memory.
        let values = text.iter().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
        memory::check_host(values as u128 * BYTES_PER_VALUE + 4 * text.len() as u128)
            .map_err(|refusal| damaged(name, refusal))?;
        serde_json::from_slice(&text).map_err(|error| damaged(name, error))
    }

    /// An entry of at most [`MAX_JSON`] bytes.
    fn read_whole(&mut self, name: &str) -> Result<Vec<u8>> {
        let len = self.size_of(name)?;
        if len > MAX_JSON {
            return Err(damaged(
                name,
                format!("it has {len} bytes, beyond the limit of {MAX_JSON}"),
            ));
        }
        memory::check_host(len.into()).map_err(|refusal| damaged(name, refusal))?;
        let mut bytes = vec![0; len as usize];
        self.read(name, &mut bytes)?;
        Ok(bytes)
    }
}

fn damaged(name: &str, cause: impl std::fmt::Display) -> super::Error {
    unreadable(format!("{}: {cause}", shown(name)))
}
