//! The input, one numbered line of text at a time.

use std::io::{self, BufRead, Read};

use super::Result;

const MAX_LINE_BYTES: usize = 256 << 20;

/// How much is read at a time, once there is room for it.
const PIECE: usize = 1 << 16;

pub(super) struct Lines<R> {
    input: R,
    buffer: Vec<u8>,
    number: usize,
    /// The last line was refused before its end, which has yet to be skipped.
    unfinished: bool,
    utf16: bool,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, buffer: Vec::new(), number: 0, unfinished: false, utf16: false }
    }

    /// The next line that is not blank, and its number.
    pub(super) fn read(&mut self) -> io::Result<Option<(usize, Result<&str>)>> {
        loop {
            self.number += 1;
            if let Err(fault) = self.fill()? {
                return Ok(Some((self.number, Err(fault))));
            }
            if self.buffer.is_empty() {
                return Ok(None);
            }
            self.utf16 |=
                self.number == 1 && matches!(self.buffer[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
            let blank = |&byte: &u8| byte.is_ascii_whitespace() || self.utf16 && byte == 0;
            if !self.content().iter().all(blank) {
                return Ok(Some((self.number, self.text())));
            }
        }
    }

    fn fill(&mut self) -> io::Result<Result<()>> {
        if self.unfinished {
            self.input.skip_until(b'\n')?;
            self.unfinished = false;
        }
        self.buffer.clear();
        let fault = loop {
            if self.buffer.len() >= MAX_LINE_BYTES {
                break malformed!("the line is beyond the limit of {MAX_LINE_BYTES} bytes");
            }
            if self.buffer.try_reserve(PIECE).is_err() {
                break malformed!("the line does not fit in memory");
            }
            let read = (&mut self.input).take(PIECE as u64).read_until(b'\n', &mut self.buffer)?;
            if read < PIECE || self.buffer.ends_with(b"\n") {
                return Ok(Ok(()));
            }
        };
        (self.buffer, self.unfinished) = (Vec::new(), true);
        Ok(Err(fault))
    }

    /// Files that were joined have a byte-order mark on more lines than the first.
    fn content(&self) -> &[u8] {
        self.buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.buffer)
    }

    fn text(&self) -> Result<&str> {
        if self.utf16 {
            return Err(malformed!("the input is UTF-16: convert it to UTF-8"));
        }
        str::from_utf8(self.content())
            .map_err(|error| malformed!("byte {} is not UTF-8", error.valid_up_to() + 1))
    }
}
