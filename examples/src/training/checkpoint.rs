//! Saves and restores a run.
//!
//! A save writes the model and the optimizer under new names, and then renames a manifest that
//! points to them into place. Until then the earlier checkpoint is whole and is the one read.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use burn::{module::Module, store::ModuleRecord, tensor::Bytes};
use burn_aten_cli::text_file;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Corpus, Recipe, Trainer};
use crate::llama::LlamaConfig;

const FORMAT: u64 = 1;
const MANIFEST: &str = "checkpoint.json";
const MODEL: &str = "model";
const OPTIMIZER: &str = "optimizer";

/// What must be the same for one run to continue another. The device and the operators need not.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Identity {
    seed: u64,
    batch: usize,
    alphabet: String,
    text_checksum: String,
    model: LlamaConfig,
}

impl Identity {
    pub fn of(recipe: &Recipe) -> Self {
        let (alphabet, text_checksum) = fingerprint(&recipe.corpus);
        let (seed, batch, model) = (recipe.seed, recipe.batch, recipe.config.clone());
        Self { seed, batch, alphabet, text_checksum, model }
    }

    fn check(&self, saved: &Self) -> Result<()> {
        let same_text =
            saved.alphabet == self.alphabet && saved.text_checksum == self.text_checksum;
        ensure!(same_text, "it was trained on another text");
        ensure!(saved.seed == self.seed, "it was trained with --seed {}", saved.seed);
        let same_shape = saved.model == self.model && saved.batch == self.batch;
        ensure!(same_shape, "it has another model or batch size");
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u64,
    step: u64,
    model_checksum: String,
    optimizer_checksum: String,
    run: Identity,
}

impl Manifest {
    /// The manifest in `folder`, if there is one.
    fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(MANIFEST);
        if !path.try_exists()? {
            return Ok(None);
        }
        let damaged = || format!("{MANIFEST} is damaged");
        let text = text_file::read(&path).with_context(|| format!("cannot read {MANIFEST}"))?;
        let json: Value = serde_json::from_str(&text).with_context(damaged)?;
        let format = json["format"].as_u64().with_context(damaged)?;
        ensure!(format == FORMAT, "it has format {format}, but this program reads format {FORMAT}");
        serde_json::from_value(json).map(Some).with_context(damaged)
    }
}

/// Whether `folder` has a checkpoint that learnt exactly this text.
pub(super) fn was_trained_on(folder: &Path, corpus: &Corpus) -> bool {
    let Ok(Some(Manifest { run, .. })) = Manifest::read(folder) else { return false };
    (run.alphabet, run.text_checksum) == fingerprint(corpus)
}

/// The alphabet, and the checksum of the tokens.
fn fingerprint(corpus: &Corpus) -> (String, String) {
    let bytes = corpus.tokens().iter().flat_map(|token| token.to_le_bytes());
    (corpus.alphabet().iter().collect(), checksum(bytes))
}

/// A folder of checkpoints, which one run at a time may use.
pub(super) struct Checkpoints {
    folder: PathBuf,
    identity: Identity,
    /// The step that the manifest points to, or 0.
    saved: u64,
    lock: File,
}

impl Checkpoints {
    pub fn open(folder: &Path, identity: Identity) -> Result<Self> {
        let shown = folder.display();
        ensure!(!folder.is_file(), "cannot keep checkpoints in {shown}: it is not a folder");
        let lock = fs::create_dir_all(folder)
            .and_then(|()| File::create(folder.join("checkpoint.lock")))
            .with_context(|| format!("cannot keep checkpoints in {shown}"))?;
        // A file system without locks is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!("another run is using the checkpoints in {shown}");
        }
        Ok(Self { folder: folder.to_owned(), identity, saved: 0, lock })
    }

    /// The saved state and its step, or `fresh` and 0 if nothing was saved.
    pub fn restore(&mut self, fresh: Trainer) -> Result<(Trainer, u64)> {
        let restored = self.read(fresh).with_context(|| {
            format!("cannot resume from the checkpoint in {}", self.folder.display())
        })?;
        self.saved = restored.1;
        Ok(restored)
    }

    pub fn save(&mut self, trainer: &Trainer, step: u64) -> Result<()> {
        // The files that the manifest points to are never written over.
        if step != self.saved {
            self.write(trainer, step).with_context(|| {
                format!("cannot save a checkpoint in {}", self.folder.display())
            })?;
            self.saved = step;
        }
        Ok(())
    }

    fn read(&self, fresh: Trainer) -> Result<(Trainer, u64)> {
        let Some(manifest) = Manifest::read(&self.folder)? else {
            // A fresh run's first save would delete them.
            if let Some((name, _)) = self.saved_files()?.first() {
                bail!(
                    "{MANIFEST} is missing, but {name} is there: put {MANIFEST} back, or move the \
                     .bpk files away to start again"
                );
            }
            return Ok((fresh, 0));
        };
        self.identity.check(&manifest.run)?;

        let part = |part: &str, expected: &str| -> Result<Bytes> {
            let name = file_name(part, manifest.step);
            let bytes =
                fs::read(self.folder.join(&name)).with_context(|| format!("cannot read {name}"))?;
            ensure!(checksum(bytes.iter().copied()) == expected, "{name} is damaged");
            Ok(Bytes::from_bytes_vec(bytes))
        };
        let record = ModuleRecord::from_bytes(part(MODEL, &manifest.model_checksum)?)?;
        let model = fresh.model.try_load_record(record)?;
        let optimizer =
            fresh.optimizer.from_bytes(part(OPTIMIZER, &manifest.optimizer_checksum)?)?;
        Ok((Trainer { model, optimizer, ops: fresh.ops }, manifest.step))
    }

    fn write(&self, trainer: &Trainer, step: u64) -> Result<()> {
        let part = |part: &str, bytes: Bytes| -> Result<String> {
            write_durably(&self.folder.join(file_name(part, step)), &bytes)?;
            Ok(checksum(bytes.iter().copied()))
        };
        let manifest = Manifest {
            format: FORMAT,
            step,
            model_checksum: part(MODEL, trainer.model.valid().into_record().into_bytes()?)?,
            optimizer_checksum: part(OPTIMIZER, trainer.optimizer.to_record().into_bytes()?)?,
            run: self.identity.clone(),
        };
        let draft = self.folder.join(format!("{MANIFEST}.new"));
        write_durably(&draft, &serde_json::to_vec_pretty(&manifest)?)?;
        fs::rename(draft, self.folder.join(MANIFEST))?;
        // The rename must reach the disk before the earlier files leave it.
        if cfg!(unix) {
            File::open(&self.folder)?.sync_all()?;
        }
        for (name, other) in self.saved_files()? {
            if other != step {
                fs::remove_file(self.folder.join(name))?;
            }
        }
        Ok(())
    }

    /// The name and the step of each file that a save wrote, in the order of the names.
    fn saved_files(&self) -> Result<Vec<(String, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            files.extend(step_of(&name).map(|step| (name, step)));
        }
        files.sort();
        Ok(files)
    }
}

impl Drop for Checkpoints {
    /// Closing would not be enough while a child process that is starting shares the descriptor.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

fn file_name(part: &str, step: u64) -> String {
    format!("checkpoint-{step}-{part}.bpk")
}

/// The step of a file that a save wrote, and `None` for any other file.
fn step_of(name: &str) -> Option<u64> {
    let step: u64 = name.split('-').nth(1)?.parse().ok()?;
    [MODEL, OPTIMIZER].iter().any(|part| file_name(part, step) == name).then_some(step)
}

fn write_durably(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// 64-bit FNV-1a. Burn's format has no checksum, and the standard hasher is not stable.
fn checksum(bytes: impl Iterator<Item = u8>) -> String {
    let mix = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:016x}", bytes.fold(0xcbf2_9ce4_8422_2325, mix))
}
