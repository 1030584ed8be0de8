//! The key logs inside pcapng files, on their way from the files' readers to the decoder.

use std::sync::{Arc, Mutex};

use crate::limits::EMBEDDED_KEY_BYTES;

#[derive(Clone, Default)]
pub struct EmbeddedSecrets(Arc<Mutex<Vec<u8>>>);

impl EmbeddedSecrets {
    pub fn add(&self, text: &[u8]) {
        if let Ok(mut waiting) = self.0.lock()
            && waiting.len() < EMBEDDED_KEY_BYTES
        {
            waiting.extend_from_slice(text);
        }
    }

    pub fn take(&self) -> Vec<u8> {
        self.0.lock().map(|mut waiting| std::mem::take(&mut *waiting)).unwrap_or_default()
    }
}
