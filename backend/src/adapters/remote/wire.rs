//! An operation as the scalars of a custom operation: MessagePack, eight bytes to a scalar.
//!
//! A message knows its own end, so a server of any release ignores what follows it. A client uses that
//! to ask whether a server knows a call. It sends a copy of the integer 0, followed by the name of the
//! call's variant. A server that knows the name answers 1, and any other just makes the copy.

use burn_aten_ops::{
    Checked, ErrorKind,
    operator::{Call, Operation},
    operators::copy::RowMajorCopy,
};
use burn_ir::ScalarIr;

/// The calls that every server knows.
pub(super) const FIRST_RELEASE: &[&str] = &[
    "Activate",
    "ActivateBackward",
    "ArgExtremum",
    "Extrema",
    "ExtremaBackward",
    "Gate",
    "GateBackward",
    "Glu",
    "GluBackward",
    "Norm",
    "NormBackward",
    "Pad",
    "RmsNorm",
    "RmsNormBackward",
    "RowMajorCopy",
    "Scatter",
    "Softmax",
    "SoftmaxBackward",
    "Sum",
];

/// [`RowMajorCopy`], under the name and in the form that the first release gave it.
const COPY: &[u8] = b"\x81\xa4Call\xa4Copy";

/// What a client asks of a server.
#[derive(Debug, PartialEq)]
pub(super) enum Message {
    Run(Operation),
    /// Whether it knows the call of this variant.
    Question(String),
}

pub(crate) fn encode(operation: &Operation) -> Vec<ScalarIr> {
    scalars(match operation {
        Operation::Call(Call::RowMajorCopy(_)) => COPY.to_vec(),
        _ => rmp_serde::to_vec(operation).expect("plain data always has an encoding"),
    })
}

pub(super) fn question(variant: &str) -> Vec<ScalarIr> {
    scalars([COPY, variant.as_bytes()].concat())
}

fn scalars(mut bytes: Vec<u8>) -> Vec<ScalarIr> {
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes.as_chunks::<8>().0.iter().map(|&word| ScalarIr::UInt(u64::from_le_bytes(word))).collect()
}

pub(super) fn decode(scalars: &[ScalarIr]) -> Checked<Message> {
    let refuse =
        |found: String| ErrorKind::invalid("the operation", "one that this server knows", found);
    let word = |scalar: &ScalarIr| match scalar {
        ScalarIr::UInt(word) => Ok(word.to_le_bytes()),
        other => Err(refuse(format!("{other:?}"))),
    };
    let words = scalars.iter().map(word).collect::<Checked<Vec<_>>>()?;
    let Some(rest) = words.as_flattened().strip_prefix(COPY) else {
        let operation = rmp_serde::from_slice(words.as_flattened());
        return operation
            .map(Message::Run)
            .map_err(|cause| refuse(format!("a newer or a malformed one ({cause})")));
    };
    Ok(match String::from_utf8_lossy(rest).trim_end_matches('\0') {
        "" => Message::Run(Operation::Call(RowMajorCopy.into())),
        variant => Message::Question(variant.to_owned()),
    })
}

#[cfg(test)]
mod released;

#[cfg(test)]
mod tests {
    use burn_aten_ops::shape::View;
    use burn_aten_samples::{Problem, generate::Rng};
    use smallvec::smallvec;

    use super::*;

    #[test]
    fn every_call_survives_the_wire() {
        for sample in Problem::plain(&[4, 6], &[1]).samples(&mut Rng(1)) {
            let sent = Operation::Call(sample.call);
            assert_eq!(decode(&encode(&sent)), Ok(Message::Run(sent)));
        }
    }

    #[test]
    fn a_question_starts_with_a_copy() {
        assert_eq!(decode(&question("Join")), Ok(Message::Question("Join".into())));
        assert_eq!(question("Join")[0], encode(&Operation::Call(RowMajorCopy.into()))[0]);
    }

    #[test]
    fn an_unknown_call_is_refused_by_its_name() {
        let refusal =
            decode(&scalars(b"\x81\xa4Call\x81\xa6Future\x90".to_vec())).unwrap_err().to_string();
        assert!(
            refusal.contains("one that this server knows") && refusal.contains("Future"),
            "{refusal}"
        );
    }

    #[test]
    fn malformed_scalars_are_refused() {
        let whole = encode(&Operation::View(View::Reshape(smallvec![1 << 40; 4])));
        for end in 0..whole.len() {
            assert!(decode(&whole[..end]).is_err(), "cut to {end} scalars");
        }
        assert!(decode(&[ScalarIr::Float(1.0)]).is_err());
        assert!(decode(&[ScalarIr::UInt(u64::MAX); 4]).is_err());
    }
}
