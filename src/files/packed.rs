//! Compressed input, with a bound on what it may unpack to.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;

use crate::problem::{Code, Problem};

/// The first four bytes, and a reader that still starts with them.
pub fn peek<'a>(mut reader: impl Read + 'a) -> io::Result<(Vec<u8>, Box<dyn Read + 'a>)> {
    let mut start = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

/// Reading past `limit` bytes fails with a [`Problem`] that names `flag`.
pub fn gunzipped(reader: impl Read, limit: usize, flag: &'static str) -> impl Read {
    Bounded { inner: MultiGzDecoder::new(reader), read: 0, limit, flag }
}

/// Likewise, for any reader.
pub struct Bounded<R> {
    pub inner: R,
    /// The bytes so far.
    pub read: usize,
    pub limit: usize,
    pub flag: &'static str,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.read += read;
        if self.read <= self.limit {
            return Ok(read);
        }
        let Self { limit, flag, .. } = self;
        let detail =
            format!("It unpacks to over the limit of {limit} bytes. Send less, or raise {flag}.");
        Err(io::Error::other(Problem::new(Code::LimitExceeded, detail)))
    }
}
