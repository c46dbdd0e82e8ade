//! A model as files: TorchScript modules, a lexicon and a manifest.
//!
//! | file | holds |
//! |---|---|
//! | `manifest.json` | A [`Manifest`] |
//! | `encoder.pt` | The encoder's graph, without weights |
//! | `energy.pt`, `interpreter.pt`, `asker.pt` | The trained modules |
//! | `encoder-updates.safetensors`, `entailer-updates.safetensors` | Low-rank updates to the hub's weights |
//! | `support.safetensors` | The weights for claims and verdicts. Without them it takes the built-in ones |
//! | `lexicon.json` | How many training sentences held each common word, by hash |

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tch::Device;

use super::{
    needs::{self, Needs},
    reference::{Reference, check_name},
};
use crate::{
    files::{sha256, write_folder_atomically},
    json::sorted,
    model::{
        asker::{Asker, AskerManifest},
        encoder::{embed::Encoder, hub::EncoderSource},
        features::{
            featuriser::Featuriser,
            v1::{confidence::Calibration, lexicon::Lexicon},
        },
        networks::{calls::Networks, profile::Profile},
        support::SupportManifest,
        torch::script::Script,
    },
    problem::NeedsNewerRelease,
    text::split,
};

const FORMAT: u32 = 3;
const MANIFEST: &str = "manifest.json";
const ENCODER: &str = "encoder.pt";
const ENERGY: &str = "energy.pt";
const INTERPRETER: &str = "interpreter.pt";
const LEXICON: &str = "lexicon.json";
const ASKER: &str = "asker.pt";
const SUPPORT: &str = "support.safetensors";
const ENTAILER: &str = "entailer-updates.safetensors";
const UPDATES: &str = "encoder-updates.safetensors";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format_version: u32,
    pub profile: Profile,
    #[serde(default)]
    pub featuriser: Featuriser,
    /// The interpreter's, in its order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub features: Vec<String>,
    pub encoder: EncoderSource,
    #[serde(default, skip_serializing_if = "Needs::is_empty")]
    pub needs: Needs,
    pub splitter_version: u32,
    pub calibration: Calibration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asker: Option<AskerManifest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub support: Option<SupportManifest>,
    #[serde(flatten)]
    pub provenance: Provenance,
    /// SHA-256, by file name.
    pub checksums: BTreeMap<String, String>,
}

impl Manifest {
    /// The bundle's other files.
    fn files(&self) -> impl Iterator<Item = &'static str> + use<> {
        let asker = self.asker.is_some().then_some(ASKER);
        let support = self.support.is_some().then_some([SUPPORT, ENTAILER]).into_iter().flatten();
        let updates = self.encoder.updates.is_some().then_some(UPDATES);
        [ENCODER, ENERGY, INTERPRETER, LEXICON]
            .into_iter()
            .chain(asker)
            .chain(updates)
            .chain(support)
    }
}

/// How a model came to be.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub name: String,
    /// The model it started from, as `name@version`.
    pub parent: Option<String>,
    pub hyperparameters: Value,
    pub figures: Value,
}

#[derive(Clone)]
pub struct Bundle {
    pub manifest: Manifest,
    /// The start of the manifest's SHA-256, which covers every other file through its checksum.
    pub version: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl Bundle {
    pub fn new(
        networks: &Networks,
        asker: Option<&Asker>,
        lexicon: &Lexicon,
        encoder: &Encoder,
        calibration: Calibration,
        provenance: Provenance,
    ) -> Result<Self> {
        let mut files = BTreeMap::from([
            (ENCODER.to_owned(), encoder.source.graph().to_vec()),
            (ENERGY.to_owned(), networks.energy.to_bytes()?),
            (INTERPRETER.to_owned(), networks.interpreter.to_bytes()?),
            (LEXICON.to_owned(), serde_json::to_vec(lexicon)?),
        ]);
        if let Some(asker) = asker {
            files.insert(ASKER.into(), asker.script.to_bytes()?);
        }
        files.extend(encoder.updates.clone().map(|it| (UPDATES.into(), it)));
        let manifest = Manifest {
            features: networks.features().into(),
            support: None,
            needs: needs::of(&encoder.source, networks.featuriser),
            format_version: FORMAT,
            asker: asker.map(|it| it.manifest.clone()),
            featuriser: networks.featuriser,
            profile: networks.profile,
            encoder: encoder.source.clone(),
            splitter_version: split::Splitter::NEWEST as u32,
            calibration,
            provenance,
            checksums: files.iter().map(|(name, bytes)| (name.clone(), sha256(bytes))).collect(),
        };
        Self::seal(&manifest, files)
    }

    /// The same model with one more figure in its manifest, and so under another version.
    pub fn with_figure(mut self, name: &str, value: Value) -> Result<Self> {
        self.manifest.provenance.figures[name] = value;
        Self::seal(&self.manifest, self.files)
    }

    /// The same networks on a tuned encoder. They have yet to learn its vectors.
    pub fn with_encoder_updates(mut self, updates: Vec<u8>, name: &str) -> Result<Self> {
        self.manifest.provenance.parent = Some(self.reference().to_string());
        self.manifest.provenance.name = name.into();
        self.manifest.format_version = FORMAT;
        self.manifest.encoder.updates = Some(sha256(&updates));
        self.manifest.checksums.insert(UPDATES.into(), sha256(&updates));
        self.files.insert(UPDATES.into(), updates);
        Self::seal(&self.manifest, self.files)
    }

    /// The same model, which judges support as `other` does.
    pub fn with_support_of(mut self, other: &Self) -> Result<Self> {
        self.manifest.support = other.manifest.support.clone();
        for name in [SUPPORT, ENTAILER] {
            if let Some(file) = other.files.get(name) {
                self.manifest.checksums.insert(name.into(), sha256(file));
                self.files.insert(name.into(), file.clone());
            }
        }
        Self::seal(&self.manifest, self.files)
    }

    fn seal(manifest: &Manifest, mut files: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        files.insert(
            MANIFEST.into(),
            format!("{}\n", serde_json::to_string_pretty(manifest)?).into(),
        );
        Self::from_files(files)
    }

    pub fn from_files(files: BTreeMap<String, Vec<u8>>) -> Result<Self> {
        let file = |name: &str| files.get(name).with_context(|| format!("{name} is missing"));
        let manifest = parse_manifest(file(MANIFEST)?)?;
        check_name("The model's name", &manifest.provenance.name)?;
        for name in manifest.files() {
            let matches = manifest.checksums.get(name) == Some(&sha256(file(name)?));
            ensure!(matches, "{name} is damaged: its checksum is not the one in {MANIFEST}");
        }
        needs::check(&manifest.needs, &needs::of(&manifest.encoder, manifest.featuriser))?;
        // Encoders are shared by what their source names.
        ensure!(
            manifest.encoder.updates.as_ref() == manifest.checksums.get(UPDATES),
            "{MANIFEST} gives two checksums for {UPDATES}"
        );
        // Hashed as parsed, so that other line ends or indentation make no new version.
        let canonical = sorted(&serde_json::from_slice(without_mark(file(MANIFEST)?))?).to_string();
        Ok(Self { manifest, version: sha256(canonical.as_bytes())[..8].into(), files })
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let read = |name: &str| fs::read(folder.join(name)).context(name.to_owned());
        let open = || {
            let names = parse_manifest(&read(MANIFEST)?)?.files().chain([MANIFEST]);
            Self::from_files(names.map(|it| Ok((it.into(), read(it)?))).collect::<Result<_>>()?)
        };
        open().with_context(|| format!("cannot open the bundle in {}", folder.display()))
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        write_folder_atomically(folder, &self.files)
    }

    pub fn files(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.files
    }

    pub fn reference(&self) -> Reference {
        Reference { name: self.manifest.provenance.name.clone(), version: self.version.clone() }
    }

    pub fn lexicon(&self) -> Result<Lexicon> {
        serde_json::from_slice(&self.files[LEXICON]).context(LEXICON)
    }

    pub fn networks(&self, device: Device) -> Result<Networks> {
        let load = |name| Script::load(&self.files[name], device).context(name);
        let Manifest { profile, featuriser, features, .. } = &self.manifest;
        let scripts = [load(ENERGY)?, load(INTERPRETER)?];
        Networks::new(scripts, *profile, *featuriser, features.clone(), device)
    }

    pub fn asker(&self, device: Device) -> Result<Option<Asker>> {
        let Some(manifest) = self.manifest.asker.clone() else { return Ok(None) };
        let script = Script::load(&self.files[ASKER], device).context(ASKER)?;
        Asker::new(script, manifest, device).map(Some)
    }

    /// With the file of its own weights, and that of the entailer's updates.
    pub fn support(&self) -> Option<(&SupportManifest, &[u8], &[u8])> {
        Some((self.manifest.support.as_ref()?, &self.files[SUPPORT], &self.files[ENTAILER]))
    }

    pub fn encoder_graph(&self) -> &[u8] {
        &self.files[ENCODER]
    }

    pub fn encoder_updates(&self) -> Option<&[u8]> {
        self.manifest.encoder.updates.as_ref().map(|_| self.files[UPDATES].as_slice())
    }
}

fn without_mark(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}

fn parse_manifest(json: &[u8]) -> Result<Manifest> {
    let manifest: Value = serde_json::from_slice(without_mark(json)).context(MANIFEST)?;
    let format = manifest["format_version"].as_u64().unwrap_or_default();
    ensure!(
        format <= FORMAT.into(),
        NeedsNewerRelease(format!("it has format {format}, and this esci reads up to {FORMAT}"))
    );
    for (field, is_known) in [
        ("profile", Profile::deserialize(&manifest["profile"]).is_ok()),
        ("featuriser", Featuriser::deserialize(&manifest["featuriser"]).is_ok()),
    ] {
        let name = &manifest[field];
        ensure!(
            is_known || !name.is_string(),
            NeedsNewerRelease(format!("this esci does not know its {field}, {name}"))
        );
    }
    Manifest::deserialize(&manifest).context(MANIFEST)
}
