//! The orders in memory that `contiguous` and `clone` can be asked for.

use std::str::FromStr;

use super::{Checked, Dims, View};
use crate::ErrorKind;

/// PyTorch's `memory_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryFormat {
    /// The order that the input has.
    Preserve,
    /// Row-major.
    Contiguous,
    /// NHWC, for rank 4.
    ChannelsLast,
    /// NDHWC, for rank 5.
    ChannelsLast3d,
}

impl FromStr for MemoryFormat {
    type Err = ErrorKind;

    fn from_str(word: &str) -> Checked<Self> {
        match word {
            "preserve_format" => Ok(Self::Preserve),
            "contiguous_format" => Ok(Self::Contiguous),
            "channels_last" => Ok(Self::ChannelsLast),
            "channels_last_3d" => Ok(Self::ChannelsLast3d),
            _ => Err(ErrorKind::invalid(
                "memory_format",
                "contiguous_format, preserve_format, channels_last or channels_last_3d",
                format!("{word:?}"),
            )),
        }
    }
}

impl MemoryFormat {
    /// For a channels-last format, the permutation after which it is row-major, and the one back.
    pub fn permutations(self, shape: &[usize]) -> Checked<Option<[View; 2]>> {
        let (rank, expected) = match self {
            Self::Preserve | Self::Contiguous => return Ok(None),
            Self::ChannelsLast => (4, "of rank 4 for channels_last"),
            Self::ChannelsLast3d => (5, "of rank 5 for channels_last_3d"),
        };
        if shape.len() != rank {
            return Err(ErrorKind::invalid("self", expected, format!("of shape {shape:?}")));
        }
        let there: Dims = [0].into_iter().chain(2..rank).chain([1]).collect();
        let back: Dims = [0, rank - 1].into_iter().chain(1..rank - 1).collect();
        Ok(Some([there, back].map(View::Permute)))
    }
}
