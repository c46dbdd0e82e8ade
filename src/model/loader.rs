//! Turns bundles into running models, which share their encoders.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tch::Device;

use super::{
    asker::{Asker, EncodedCall},
    bundle::{files::Bundle, reference::Reference},
    encoder::{
        embed::{Encoder, Tuning},
        hub::EncoderSource,
        tunable::TunableEncoder,
    },
    features::featuriser::Featuriser,
    features::v1::{
        confidence::Calibration,
        lexicon::Lexicon,
        sentence::{EncodedPair, EncodedSentence, ResponseSentence},
    },
    networks::calls::Networks,
    reader::Reader,
    support::{LazyEntailer, Supporter},
};
use crate::files::sha256;

pub struct Model {
    pub reference: Reference,
    pub encoder: Arc<Encoder>,
    pub reader: Option<Arc<Reader>>,
    pub lexicon: Lexicon,
    pub(super) lexicon_digest: [u8; 32],
    pub networks: Networks,
    pub calibration: Calibration,
    /// Without one, a call is explained as a sentence is, and has no `hijack`.
    pub asker: Option<Asker>,
    /// Only a built-in model that is being rebuilt has none.
    pub supporter: Option<Supporter>,
}

impl Model {
    /// A module compiles on its first call, which no request should wait for.
    fn warm_up(&self) -> Result<()> {
        const TEXT: &str = "The model is warm.";
        let tokens = self.encoder.tokenize(TEXT, usize::MAX)?;
        // A GPU picks its kernels by size, and loads each on first use.
        if self.networks.device.is_cuda() {
            for count in [8, 64, 512, 4096] {
                self.encoder.embed(&vec![tokens.as_slice(); count])?;
            }
        }
        let vector = self.encoder.embed(&[&tokens])?.concat();
        let sentence = EncodedSentence::new(TEXT, vector, &self.lexicon);
        let response = ResponseSentence::sequence([sentence.clone()]);
        let pair = EncodedPair { prompt: vec![&sentence], response: response.iter().collect() };
        self.networks.attribute(&pair, &[vec![0]])?;
        if let Some(asker) = &self.asker {
            let call = EncodedCall::new(None, "{}", [&sentence; 2], &self.lexicon);
            asker.answer(&asker.question(&pair.prompt, &call))?;
        }
        tch::no_grad(|| self.networks.energies(&[pair], |_, _| true)).map(drop)
    }
}

pub struct Loader {
    pub device: Device,
    encoder_folder: Option<PathBuf>,
    tuning: Tuning,
    /// By weights and by the graph's checksum.
    encoders: Mutex<HashMap<(EncoderSource, String), Arc<Encoder>>>,
    reader: Mutex<Option<Arc<Reader>>>,
    /// By weights and by the checksum of their updates.
    entailers: Mutex<HashMap<(EncoderSource, String), Arc<LazyEntailer>>>,
}

impl Loader {
    pub fn new(device: Device, encoder_folder: Option<PathBuf>) -> Self {
        Self {
            device,
            encoder_folder,
            tuning: Tuning::default(),
            encoders: Mutex::default(),
            reader: Mutex::default(),
            entailers: Mutex::default(),
        }
    }

    pub fn tuned(self, tuning: Tuning) -> Self {
        Self { tuning, ..self }
    }

    /// Blocks until the model is warm, and downloads the encoder if this is its first use.
    pub fn load(&self, bundle: &Bundle) -> Result<Model> {
        let lexicon = bundle.lexicon()?;
        let model = Model {
            reference: bundle.reference(),
            encoder: self.encoder_of(bundle)?,
            reader: self.reader(bundle.manifest.featuriser)?,
            lexicon_digest: Sha256::digest(serde_json::to_vec(&lexicon)?).into(),
            lexicon,
            networks: bundle.networks(self.device)?,
            calibration: bundle.manifest.calibration.clone(),
            asker: bundle.asker(self.device)?,
            supporter: self.supporter(bundle.judge_of_support()?)?,
        };
        model.warm_up().with_context(|| format!("{} does not run", bundle.reference()))?;
        Ok(model)
    }

    fn supporter(&self, bundle: &Bundle) -> Result<Option<Supporter>> {
        let Some((manifest, weights, updates)) = bundle.support() else { return Ok(None) };
        let source = &manifest.entailer;
        let mut entailers = self.entailers.lock().unwrap_or_else(PoisonError::into_inner);
        let entailer = entailers.entry((source.clone(), sha256(updates))).or_insert_with(|| {
            let folder = self.encoder_folder.clone();
            Arc::new(LazyEntailer::new(source.clone(), updates.into(), folder, self.device))
        });
        Supporter::new(manifest, weights, entailer.clone()).map(Some)
    }

    /// If the featuriser needs one.
    pub fn reader(&self, featuriser: Featuriser) -> Result<Option<Arc<Reader>>> {
        if !featuriser.reads() {
            return Ok(None);
        }
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        if reader.is_none() {
            *reader = Some(Arc::new(Reader::load(
                self.encoder_folder.as_deref(),
                self.device,
                self.tuning,
            )?));
        }
        Ok(reader.clone())
    }

    /// As the hub has it, with no updates.
    pub fn encoder(&self, source: &EncoderSource) -> Result<Arc<Encoder>> {
        self.encoder_with(&EncoderSource { updates: None, ..source.clone() }, source.graph(), None)
    }

    pub fn encoder_of(&self, bundle: &Bundle) -> Result<Arc<Encoder>> {
        self.encoder_with(
            &bundle.manifest.encoder,
            bundle.encoder_graph(),
            bundle.encoder_updates(),
        )
    }

    pub fn tunable_encoder(&self, source: &EncoderSource, seed: u64) -> Result<TunableEncoder> {
        let folder = self.encoder_folder.as_deref();
        TunableEncoder::new(self.encoder(source)?, folder, self.device, seed)
    }

    fn encoder_with(
        &self,
        source: &EncoderSource,
        graph: &[u8],
        updates: Option<&[u8]>,
    ) -> Result<Arc<Encoder>> {
        let mut encoders = self.encoders.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (source.clone(), sha256(graph));
        if let Some(encoder) = encoders.get(&key) {
            return Ok(encoder.clone());
        }
        let encoder = Arc::new(Encoder::load(
            source,
            graph,
            updates,
            self.encoder_folder.as_deref(),
            self.device,
            self.tuning,
        )?);
        encoders.insert(key, encoder.clone());
        Ok(encoder)
    }
}
