//! JSON, read in place.
//!
//! A general parser would not do: this one takes Python's bare `NaN` and `Infinity`, keeps each
//! number as it was written, and needs no memory that grows with the line.

use std::{borrow::Cow, fmt, iter};

use super::{Fault, Result};

const MAX_DEPTH: usize = 128;

/// Strings are names, so a longer one is a mistake that is not worth copying.
const MAX_STRING_BYTES: usize = 1024;

/// The text of one well-formed value. It displays as its beginning.
#[derive(Clone, Copy, Debug)]
pub(super) struct Json<'a>(&'a str);

/// The values of some keys. A `null` counts as absent, and of a repeated key the last counts.
pub(super) type Fields<'a, const N: usize> = [Option<Json<'a>>; N];

/// The fields of a line that holds one object. Those before a fault are still returned.
pub(super) fn parse_object<'a, const N: usize>(
    line: &'a str,
    keys: [&str; N],
) -> (Fields<'a, N>, Result<()>) {
    let (mut scanner, mut fields) = (Scanner { text: line, at: 0 }, [None; N]);
    let mut keep = |key: Json<'a>, value: Json<'a>| {
        let key = key.string();
        if let Some(slot) = keys.iter().position(|&wanted| key.as_deref() == Some(wanted)) {
            fields[slot] = (value.0 != "null").then_some(value);
        }
    };
    let result = scanner.object(1, &mut keep).and_then(|()| match scanner.peek() {
        Some(_) => Err(scanner.expected("the end of the line")),
        None => Ok(()),
    });
    (fields, result)
}

impl<'a> Json<'a> {
    /// Text that this program wrote, and that needs no check.
    pub(super) fn written(text: &'a str) -> Self {
        Self(text)
    }

    pub(super) fn text(self) -> &'a str {
        self.0
    }

    pub(super) fn bool(self) -> Option<bool> {
        self.0.parse().ok()
    }

    /// Whether this is a number with neither a fraction nor an exponent.
    pub(super) fn is_integer(self) -> bool {
        is_digits(self.0.strip_prefix('-').unwrap_or(self.0))
    }

    /// `None` unless this is an integer that `T` holds.
    pub(super) fn integer<T: TryFrom<i128>>(self) -> Option<T> {
        T::try_from(self.0.parse::<i128>().ok()?).ok()
    }

    /// A number that an `f64` can hold, or either spelling of NaN or an infinity.
    pub(super) fn float(self) -> Option<f64> {
        match self.0 {
            r#""nan""# | "NaN" => Some(f64::NAN),
            r#""inf""# | "Infinity" => Some(f64::INFINITY),
            r#""-inf""# | "-Infinity" => Some(f64::NEG_INFINITY),
            number => number.parse::<f64>().ok().filter(|value| value.is_finite()),
        }
    }

    /// A string that is short enough to be a name.
    pub(super) fn string(self) -> Option<Cow<'a, str>> {
        if self.0.len() > MAX_STRING_BYTES + 2 { None } else { self.long_string() }
    }

    pub(super) fn long_string(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            serde_json::from_str::<String>(self.0).ok().map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(inner))
        }
    }

    /// The items, if this is an array.
    pub(super) fn items(self) -> Option<impl Iterator<Item = Self> + Clone> {
        let mut scanner = Scanner { text: self.0.strip_prefix('[')?, at: 0 };
        Some(iter::from_fn(move || {
            scanner.eat(b',');
            if scanner.peek() == Some(b']') { None } else { scanner.value(0).ok() }
        }))
    }

    /// The items, if this is an array of two.
    pub(super) fn pair(self) -> Option<[Self; 2]> {
        let mut items = self.items()?;
        let pair = [items.next()?, items.next()?];
        items.next().is_none().then_some(pair)
    }

    /// The values of `keys`, if this is an object.
    pub(super) fn fields<const N: usize>(self, keys: [&str; N]) -> Option<Fields<'a, N>> {
        self.0.starts_with('{').then(|| parse_object(self.0, keys).0)
    }
}

impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.floor_char_boundary(60));
        write!(f, "{shown}{}", if rest.is_empty() { "" } else { "..." })
    }
}

#[derive(Clone)]
struct Scanner<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Scanner<'a> {
    fn value(&mut self, depth: usize) -> Result<Json<'a>> {
        let (first, start) = (self.peek(), self.at);
        match first {
            Some(b'[' | b'{') if depth == MAX_DEPTH => {
                return Err(malformed!("the nesting is beyond the limit of {MAX_DEPTH} levels"));
            }
            Some(b'[') => self.sequence(*b"[]", |scanner| scanner.value(depth + 1).map(drop))?,
            Some(b'{') => self.object(depth + 1, &mut |_, _| {})?,
            Some(b'"') => self.string()?,
            _ => self.word()?,
        }
        Ok(Json(&self.text[start..self.at]))
    }

    fn object(&mut self, depth: usize, each: &mut dyn FnMut(Json<'a>, Json<'a>)) -> Result<()> {
        self.sequence(*b"{}", |scanner| {
            if scanner.peek() != Some(b'"') {
                return Err(scanner.expected("a key"));
            }
            let key = scanner.value(depth)?;
            scanner.require(b':')?;
            each(key, scanner.value(depth)?);
            Ok(())
        })
    }

    fn sequence(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.require(open)?;
        if self.eat(close) {
            return Ok(());
        }
        item(self)?;
        while self.eat(b',') {
            item(self)?;
        }
        self.require(close)
    }

    fn string(&mut self) -> Result<()> {
        self.at += 1;
        loop {
            self.at += match self.rest() {
                [b'"', ..] => break,
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].iter().all(|digit| digit.is_ascii_hexdigit()) =>
                {
                    6
                }
                [b'\\', ..] => return Err(self.expected("a valid escape")),
                [] | [0..=0x1f, ..] => return Err(self.expected("the end of the string")),
                _ => 1,
            };
        }
        self.at += 1;
        Ok(())
    }

    /// A number or a constant.
    fn word(&mut self) -> Result<()> {
        let within =
            |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        let len = self.rest().iter().take_while(within).count();
        let word = &self.text[self.at..self.at + len];
        let constants = ["true", "false", "null", "NaN", "Infinity", "-Infinity"];
        if !is_number(word) && !constants.contains(&word) {
            return Err(self.expected("a value"));
        }
        self.at += len;
        Ok(())
    }

    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        while let [b' ' | b'\t' | b'\r' | b'\n', ..] = self.rest() {
            self.at += 1;
        }
        self.rest().first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn require(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("{:?}", char::from(byte)))) }
    }

    fn expected(&self, what: &str) -> Fault {
        malformed!("expected {what} at column {}", self.at + 1)
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_number(word: &str) -> bool {
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    let exponent = exponent.strip_prefix(['+', '-']).unwrap_or(exponent);
    [whole, fraction, exponent].into_iter().all(is_digits)
        && (whole == "0" || !whole.starts_with('0'))
}
