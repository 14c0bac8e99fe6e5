//! Finds a model's files: in a folder, or on the Hugging Face hub by way of its cache.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process,
};

use anyhow::{Context, Result, bail, ensure};
use burn_aten_cli::text_file;
use hf_hub::{
    Cache, Repo,
    api::{
        Progress,
        sync::{ApiBuilder, ApiError, ApiRepo},
    },
};
use indicatif::ProgressBar;
use serde::de::DeserializeOwned;

/// Where models are downloaded from, and where they are kept.
pub struct Hub {
    /// The address of a mirror, in place of the hub's own.
    pub endpoint: Option<String>,
    /// The cache's folder, which Python's client shares.
    pub cache: PathBuf,
    /// For private and gated models.
    pub token: Option<String>,
}

impl Hub {
    /// Follows `HF_ENDPOINT`, `HF_HOME`, `HF_HUB_CACHE` and `HF_TOKEN`, or else the token that a
    /// login saved.
    pub fn from_env() -> Self {
        let variable = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let home = Cache::from_env();
        let saved_token = || Some(text_file::read(&home.token_path()).ok()?.trim().to_owned());
        Self {
            endpoint: variable("HF_ENDPOINT"),
            cache: variable("HF_HUB_CACHE").map_or_else(|| home.path().clone(), PathBuf::from),
            token: variable("HF_TOKEN").or_else(saved_token).filter(|token| !token.is_empty()),
        }
    }

    /// The files of `model`: a folder if there is one of that name, else an id on the hub.
    pub fn open(self, model: &str) -> Result<ModelFiles> {
        if Path::new(model).is_dir() {
            return Ok(ModelFiles::folder(model));
        }
        ensure!(!Path::new(model).is_file(), "{model:?} is a file: give the model's folder");
        let is_id = model.split('/').count() <= 2 && model.split('/').all(is_plain_name);
        ensure!(is_id, "unknown model {model:?}: it is neither a folder nor a hub id");

        let cache = Cache::new(self.cache);
        let mut builder = ApiBuilder::from_cache(cache.clone()).with_token(self.token.clone());
        if let Some(endpoint) = self.endpoint {
            builder = builder.with_endpoint(endpoint.trim_end_matches('/').to_owned());
        }
        let api = builder.build()?.model(model.to_owned());
        let folder =
            cache.path().join(Repo::model(model.to_owned()).folder_name()).join("mirrored");
        let remote = Remote { id: model.to_owned(), api, cache, token: self.token };
        Ok(ModelFiles { folder, remote: Some(remote) })
    }
}

/// The files of one model.
pub struct ModelFiles {
    /// For a model of the hub, this takes the files that [`Remote::download_plainly`] fetches.
    folder: PathBuf,
    remote: Option<Remote>,
}

impl ModelFiles {
    /// The files in a folder.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self { folder: path.into(), remote: None }
    }

    /// The path of a file, which is downloaded first if need be.
    pub(crate) fn get(&self, name: &str) -> Result<PathBuf> {
        self.first_of(&[name])
    }

    /// The path of one of several files. With one of them at hand, the network is left alone.
    pub(crate) fn first_of(&self, names: &[&str]) -> Result<PathBuf> {
        // The names of shards come from a downloaded file, and must not lead out of the folder.
        if let Some(name) = names.iter().find(|name| !is_plain_name(name)) {
            bail!("{name:?} is not a plain file name");
        }
        if let Some(path) = names.iter().find_map(|name| self.at_hand(name)) {
            return Ok(path);
        }
        let wanted = names.join(" or ");
        let Some(remote) = &self.remote else {
            bail!("{} has no {wanted}", self.folder.display());
        };
        // A mirror may forbid a file that it lacks, so the next name is still tried.
        let mut forbidden = false;
        for name in names {
            let answer = remote.download(name, &self.folder);
            match answer.with_context(|| format!("cannot download {name}"))? {
                Download::Saved(path) => return Ok(path),
                Download::Forbidden => forbidden = true,
                Download::Absent | Download::Unknown => {}
            }
        }
        ensure!(
            !forbidden,
            "access to {wanted} of {:?} is forbidden (HTTP 403): a gated model needs its terms \
             accepted and an HF_TOKEN that may read it, and a mirror may not offer the model",
            remote.id
        );
        bail!(
            "unknown model {:?}: the hub gives no {wanted} for it, and there is no such folder \
             (a private or gated model needs HF_TOKEN)",
            remote.id
        )
    }

    /// The path of a file that a model need not have. `name` is not checked, so it is a literal.
    pub(crate) fn optional(&self, name: &'static str) -> Result<Option<PathBuf>> {
        // An empty file records that the hub lacks this one, so a cached model needs no network.
        let note = self.folder.join(format!("{}.absent", name.replace('/', "-")));
        let found = self.at_hand(name);
        let Some(remote) = self.remote.as_ref().filter(|_| found.is_none() && !note.exists())
        else {
            return Ok(found);
        };
        let answer = remote.download(name, &self.folder);
        match answer.with_context(|| format!("cannot download {name}"))? {
            Download::Saved(path) => return Ok(Some(path)),
            Download::Absent => {
                // If the cache cannot be written to, the next run merely asks the hub again.
                let _ = fs::create_dir_all(&self.folder).and_then(|()| fs::write(note, ""));
            }
            Download::Forbidden | Download::Unknown => {}
        }
        Ok(None)
    }

    fn at_hand(&self, name: &str) -> Option<PathBuf> {
        let cached = |remote: &Remote| remote.cache.model(remote.id.clone()).get(name);
        let in_folder = Some(self.folder.join(name)).filter(|path| path.is_file());
        self.remote.as_ref().and_then(cached).or(in_folder)
    }
}

struct Remote {
    id: String,
    api: ApiRepo,
    cache: Cache,
    token: Option<String>,
}

/// What the hub says to a request for a file.
enum Download {
    Saved(PathBuf),
    Forbidden,
    Absent,
    /// HTTP 401: without a valid token, the hub does not say whether there is such a file.
    Unknown,
}

impl Remote {
    fn download(&self, name: &str, folder: &Path) -> Result<Download> {
        match self.api.download(name) {
            Ok(path) => Ok(Download::Saved(path)),
            Err(ApiError::MissingHeader(_)) => {
                self.download_plainly(name, folder).map(Download::Saved)
            }
            Err(ApiError::RequestError(error)) => match *error {
                ureq::Error::Status(403, _) => Ok(Download::Forbidden),
                ureq::Error::Status(404, _) => Ok(Download::Absent),
                ureq::Error::Status(401, _) => Ok(Download::Unknown),
                error => bail!("{error}"),
            },
            Err(error) => bail!("{error}"),
        }
    }

    /// Some mirrors answer a GET without the commit and the hash by which hf-hub files a download.
    fn download_plainly(&self, name: &str, folder: &Path) -> Result<PathBuf> {
        let mut request = ureq::builder().try_proxy_from_env(true).build().get(&self.api.url(name));
        if let Some(token) = &self.token {
            request = request.set("Authorization", &format!("Bearer {token}"));
        }
        let response = request.call()?;
        let size = response.header("Content-Length").and_then(|size| size.parse::<usize>().ok());
        let mut bar = ProgressBar::new(0);
        Progress::init(&mut bar, size.unwrap_or(0), name);

        // A download that breaks off must not be taken for the file.
        let (path, partial) = (folder.join(name), folder.join(format!("{name}.{}", process::id())));
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let mut file = fs::File::create(&partial)?;
        if let Err(error) = io::copy(&mut bar.wrap_read(response.into_reader()), &mut file) {
            fs::remove_file(&partial)?;
            return Err(error.into());
        }
        ProgressBar::finish(&bar);
        fs::rename(partial, &path)?;
        Ok(path)
    }
}

/// Parses one of a model's text files. An error names it.
pub(crate) fn parse_file<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let text = text_file::read(path);
    text.and_then(|text| parse(&text)).with_context(|| format!("cannot use {}", path.display()))
}

/// As [`parse_file`], for a file of JSON.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_file(path, |text| Ok(serde_json::from_str(text)?))
}

fn is_plain_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(allowed)
}
