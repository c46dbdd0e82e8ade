//! Embeds each distinct sentence once, and keeps the vectors in a file for later runs.
//!
//! The file is a run of records: a SHA-256 of the text, the vector in little-endian `f32`, and
//! eight bytes of a SHA-256 of both. It is only appended to; a damaged record is embedded again.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::{
    files::sha256,
    model::{EncodedSentence, Encoder, Lexicon},
    observer::{Interrupted, Observer},
};

/// Sentences embedded between two writes.
const CHUNK: usize = 512;
const CHECK_BYTES: usize = 8;

type Key = [u8; 32];

#[derive(Default)]
pub struct Embeddings(HashMap<Key, Vec<f32>>);

impl Embeddings {
    /// Embeds those of `texts` that it does not hold yet.
    pub fn add<'a>(
        &mut self,
        texts: impl Iterator<Item = &'a str>,
        encoder: &Encoder,
        cache: Option<&Path>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let mut wanted = HashSet::new();
        let mut missing: Vec<&str> = texts.filter(|text| wanted.insert(key(text))).collect();
        let mut cache = (cache.map(|folder| {
            Cache::open(folder, encoder)
                .with_context(|| format!("cannot cache in {}", folder.display()))
        }))
        .transpose()?;
        let vectors = &mut self.0;
        vectors.extend(cache.iter().flat_map(|cache| cache.read(&wanted)));
        missing.retain(|text| !vectors.contains_key(&key(text)));

        for (index, texts) in missing.chunks(CHUNK).enumerate() {
            ensure!(!observer.wants_stop(), Interrupted);
            observer.progress("embed", index * CHUNK, missing.len());
            let tokens = texts.iter().map(|text| encoder.tokenize(text, usize::MAX));
            let tokens = tokens.collect::<Result<Vec<_>>>()?;
            let embedded = encoder.embed(&tokens.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            let records: Vec<_> = texts.iter().map(|text| key(text)).zip(embedded).collect();
            if let Some(cache) = &mut cache {
                cache.append(&records).context("cannot write to the embedding cache")?;
            }
            vectors.extend(records);
        }
        Ok(())
    }

    /// `text` must be one of those given to [`Self::add`].
    pub fn encoded(&self, text: &str, lexicon: &Lexicon) -> EncodedSentence {
        EncodedSentence::new(text, self.vector(text).into(), lexicon)
    }

    /// Likewise.
    pub fn vector(&self, text: &str) -> &[f32] {
        &self.0[&key(text)]
    }
}

fn key(text: &str) -> Key {
    Sha256::digest(text).into()
}

struct Cache {
    file: File,
    record_bytes: usize,
}

impl Cache {
    fn open(folder: &Path, encoder: &Encoder) -> Result<Self> {
        fs::create_dir_all(folder)?;
        let identity = sha256(&serde_json::to_vec(&encoder.source)?);
        let path = folder.join(format!("{}-{}.vectors", encoder.source.name(), &identity[..16]));
        let file = File::options().read(true).append(true).create(true).open(path)?;
        Ok(Self { file, record_bytes: size_of::<Key>() + 4 * encoder.dimension() + CHECK_BYTES })
    }

    fn read(&self, wanted: &HashSet<Key>) -> HashMap<Key, Vec<f32>> {
        let mut reader = BufReader::new(&self.file);
        let mut record = vec![0; self.record_bytes];
        let mut vectors = HashMap::new();
        while reader.read_exact(&mut record).is_ok() {
            let (body, check) = record.split_at(self.record_bytes - CHECK_BYTES);
            if let Some((key, numbers)) = body.split_first_chunk()
                && wanted.contains(key)
                && Sha256::digest(body).starts_with(check)
            {
                // The first copy wins, so that a later run's rounding never replaces it.
                let numbers = numbers.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes));
                vectors.entry(*key).or_insert_with(|| numbers.collect());
            }
        }
        vectors
    }

    fn append(&mut self, records: &[(Key, Vec<f32>)]) -> Result<()> {
        let mut bytes = Vec::new();
        for (key, vector) in records {
            let body: Vec<u8> =
                key.iter().copied().chain(vector.iter().flat_map(|x| x.to_le_bytes())).collect();
            bytes.extend(body.iter().chain(&Sha256::digest(&body)[..CHECK_BYTES]));
        }
        self.file.lock()?;
        // A killed run may have left half a record.
        let length = self.file.metadata()?.len();
        self.file.set_len(length - length % self.record_bytes as u64)?;
        self.file.write_all(&bytes)?;
        Ok(self.file.unlock()?)
    }
}
