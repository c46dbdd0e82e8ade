//! Finds an encoder's files: in a folder, in the Hugging Face cache, or on the hub.
//!
//! The hf-hub crate is not used: 0.5 ignores the system's certificates, and 1.0 brings some fifty
//! crates to fetch three files whose revision and checksums are already known.

use std::{
    collections::BTreeMap,
    env, fs,
    io::Read,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    files::{cache_home, sha256, write_atomically},
    progress,
};

/// Names an encoder's weights exactly.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct EncoderSource {
    pub repository: String,
    pub revision: String,
    /// The most tokens it reads at once, special ones included.
    pub window: usize,
    /// Only its table of words is used, and none of its layers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub words_only: bool,
    /// Sentences that are not English go to the multilingual encoder instead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub other_languages: bool,
    /// An x86 processor multiplies in 8 bits, which is how the networks have learned its vectors.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub eight_bits: bool,
    /// The SHA-256 of the bundle's low-rank updates to its weights, if it is tuned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub updates: Option<String>,
    /// SHA-256, by file name.
    pub checksums: BTreeMap<String, String>,
}

impl EncoderSource {
    /// `checksums` are of its config.json, tokenizer.json and model.safetensors.
    pub fn new(repository: &str, revision: &str, window: usize, checksums: [&str; 3]) -> Self {
        let files = ["config.json", "tokenizer.json", "model.safetensors"].map(String::from);
        let checksums = files.into_iter().zip(checksums.map(String::from)).collect();
        Self {
            repository: repository.into(),
            revision: revision.into(),
            window,
            words_only: false,
            other_languages: false,
            eight_bits: false,
            updates: None,
            checksums,
        }
    }

    /// Downloads the files that are missing, and reads none that is there.
    pub fn fetch(&self, folder: Option<&Path>) -> Result<()> {
        for file in self.checksums.keys() {
            if !self.path(file, folder)?.is_file() {
                self.read(file, folder)?;
            }
        }
        Ok(())
    }

    fn path(&self, file: &str, folder: Option<&Path>) -> Result<PathBuf> {
        let Some(folder) = folder else {
            let repository = format!("models--{}", self.repository.replace('/', "--"));
            return Ok(hub_cache()?
                .join(repository)
                .join("snapshots")
                .join(&self.revision)
                .join(file));
        };
        Ok(folder.join(self.name()).join(file))
    }

    /// As `repository@revision`.
    pub fn reference(&self) -> String {
        format!("{}@{}", self.repository, self.revision)
    }

    /// The repository's name without its owner.
    pub fn name(&self) -> &str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// A file's verified bytes. With a `folder`, the network is never used.
    pub fn read(&self, file: &str, folder: Option<&Path>) -> Result<Vec<u8>> {
        let path = self.path(file, folder)?;
        if folder.is_some() {
            let bytes = fs::read(&path).map_err(Into::into);
            return bytes.and_then(|bytes| self.verified(file, bytes)).with_context(|| {
                format!(
                    "cannot use {}. Put {file} of {}, at revision {}, there, or leave out --encoder-dir to download it",
                    path.display(),
                    self.repository,
                    self.revision
                )
            });
        }
        // A damaged copy is fetched again.
        if let Some(bytes) = fs::read(&path).ok().and_then(|bytes| self.verified(file, bytes).ok())
        {
            return Ok(bytes);
        }
        let bytes = self.download(file).with_context(|| {
            format!(
                "cannot download {file} of {}. Without a network, pass --encoder-dir a folder whose subfolder {} holds {}",
                self.repository,
                self.name(),
                self.checksums.keys().cloned().collect::<Vec<_>>().join(", ")
            )
        })?;
        write_atomically(&path, &bytes)?;
        Ok(bytes)
    }

    fn verified(&self, file: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
        ensure!(
            self.checksums.get(file) == Some(&sha256(&bytes)),
            "its checksum is not that of {file} in {} at revision {}",
            self.repository,
            self.revision
        );
        Ok(bytes)
    }

    fn download(&self, file: &str) -> Result<Vec<u8>> {
        let offline = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        ensure!(!["1", "on", "yes", "true"].contains(&offline.as_str()), "HF_HUB_OFFLINE is set");
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let url = format!(
            "{}/{}/resolve/{}/{file}",
            hub.trim_end_matches('/'),
            self.repository,
            self.revision
        );
        let patience = env::var("HF_HUB_DOWNLOAD_TIMEOUT").ok().and_then(|text| text.parse().ok());
        tracing::info!("downloading {file} of {}", self.repository);

        // A blocking client's timeout applies to each read, not to the whole download.
        let client = reqwest::blocking::Client::builder()
            .timeout(Duration::from_secs(patience.unwrap_or(60)));
        let mut request = client.build()?.get(url);
        if let Some(token) = env::var("HF_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
            request = request.bearer_auth(token.trim());
        }
        let reply = request.send()?.error_for_status()?;
        let bar = progress::bytes(file, reply.content_length().unwrap_or(0));
        let mut bytes = Vec::new();
        bar.wrap_read(reply).read_to_end(&mut bytes)?;
        self.verified(file, bytes)
    }
}

fn hub_cache() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    match (variable("HF_HUB_CACHE"), variable("HF_HOME")) {
        (Some(cache), _) => Ok(cache),
        (None, Some(home)) => Ok(home.join("hub")),
        (None, None) => Ok(cache_home()?.join("huggingface/hub")),
    }
}
