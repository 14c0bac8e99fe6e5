//! Whether an answer is the one that its line expects.

use std::fmt::Debug;

use burn::tensor::{Element, TensorData};

use super::{
    Fault,
    answer::{Answer, HostTensor, Outcome, Output},
    json::Json,
    packed::unpack,
    request::Request,
};

/// The error says what differs.
type Verdict = Result<(), String>;

pub(super) fn judge(request: &Request<'_>, answer: &Answer<'_>) -> Verdict {
    let expected = request.expect.and_then(|expect| expect.fields(["error", "outputs", "grad"]));
    let [error, outputs, grad] = expected.unwrap_or_default();
    let must_refuse = error.is_some_and(|error| error.bool() != Some(false));
    match &answer.outcome {
        Outcome::Refusal(_) if must_refuse => return Ok(()),
        Outcome::Refusal(message) | Outcome::Error(message) | Outcome::Failure(message) => {
            return Err(message.clone());
        }
        _ if must_refuse => return Err("accepted, but must be refused".into()),
        _ if outputs.or(grad).is_none() => return Err("there is no \"expect\" to check".into()),
        _ => {}
    }
    let tolerance = match request.tolerance {
        Some(json) => Tolerance::parse(json).ok_or("tolerance must be [relative, absolute]")?,
        None => Tolerance { relative: 0.0, absolute: 0.0 },
    };
    let Outcome::Values { outputs: got_outputs, grad: got_grad } = &answer.outcome else {
        return Err("there are no values to check".into());
    };
    if let Some(wants) = outputs {
        let count = got_outputs.len();
        let items = wants.items().filter(|items| items.clone().count() == count);
        let items = items.ok_or_else(|| format!("outputs: want {wants}, got {count} of them"))?;
        for (at, (want, got)) in items.zip(got_outputs).enumerate() {
            tolerance.compare_output(want, got).map_err(|why| format!("outputs[{at}]{why}"))?;
        }
    }
    match (grad, got_grad) {
        (Some(want), Some(got)) => {
            tolerance.compare_output(want, got).map_err(|why| format!("grad{why}"))
        }
        (Some(want), None) => Err(format!("grad: want {want}, got none")),
        (None, _) => Ok(()),
    }
}

struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Tolerance {
    fn parse(json: Json<'_>) -> Option<Self> {
        let [relative, absolute] = json.pair()?;
        Some(Self { relative: relative.float()?, absolute: absolute.float()? })
    }

    fn compare_output(&self, want: Json<'_>, got: &Output) -> Verdict {
        match (want.fields(["dtype", "shape", "lod", "data", "base64"]), got) {
            (Some([dtype, shape, lod, None, Some(base64)]), Output::Tensor(got)) => {
                let (name, sizes) = (format!("\"{}\"", got.dtype), format!("{:?}", got.shape));
                self.compare_field(".dtype", dtype, Some(Json::written(&name)))?;
                self.compare_field(".shape", shape, Some(Json::written(&sizes)))?;
                let levels = got.lod.as_ref().map(|levels| format!("{levels:?}"));
                self.compare_field(".lod", lod, levels.as_deref().map(Json::written))?;
                self.compare_packed(base64, got)
            }
            _ => self.compare(want, Json::written(&got.to_string())),
        }
    }

    /// Such a tensor is large, so its elements are compared as numbers and never printed.
    fn compare_packed(&self, base64: Json<'_>, got: &HostTensor) -> Verdict {
        let wants = unpack(base64, got.dtype, &got.shape).map_err(|fault| match fault {
            Fault::Malformed(why) | Fault::Hindered(why) => format!(": {why}"),
            other => format!(": {other:?}"),
        })?;
        wants.iter().zip(&got.parts).try_for_each(|(want, got)| {
            if want.dtype().is_float() {
                first_difference(want, got, |want: f64, got| self.admits(want, got))
            } else if want.dtype().is_uint() {
                first_difference(want, got, |want: u64, got| want == got)
            } else {
                first_difference(want, got, |want: i64, got| want == got)
            }
        })
    }

    fn compare_field(&self, key: &str, want: Option<Json<'_>>, got: Option<Json<'_>>) -> Verdict {
        match (want, got) {
            (Some(want), Some(got)) => self.compare(want, got).map_err(|why| format!("{key}{why}")),
            (Some(want), None) => Err(format!("{key}: want {want}, got none")),
            (None, Some(got)) => Err(format!("{key}: want none, got {got}")),
            (None, None) => Ok(()),
        }
    }

    /// The error starts with the path to the first difference.
    fn compare(&self, want: Json<'_>, got: Json<'_>) -> Verdict {
        let keys = ["dtype", "shape", "lod", "data"];
        if let (Some(wants), Some(gots)) = (want.fields(keys), got.fields(keys)) {
            let mut fields = keys.into_iter().zip(wants).zip(gots);
            let result =
                fields.try_for_each(|((key, want), got)| self.compare_field(key, want, got));
            return result.map_err(|why| format!(".{why}"));
        }
        if let (Some(wants), Some(gots)) = (want.items(), got.items())
            && wants.clone().count() == gots.clone().count()
        {
            return wants.zip(gots).enumerate().try_for_each(|(at, (want, got))| {
                self.compare(want, got).map_err(|why| format!("[{at}]{why}"))
            });
        }
        let same = match (want.float(), got.float()) {
            (Some(want), Some(float)) if !got.is_integer() => self.admits(want, float),
            _ => want.text() == got.text(),
        };
        if same { Ok(()) } else { Err(format!(": want {want}, got {got}")) }
    }

    /// With no relative tolerance, the sign of a zero counts.
    fn admits(&self, want: f64, got: f64) -> bool {
        if !want.is_finite() || !got.is_finite() {
            return want == got || want.is_nan() && got.is_nan();
        }
        let slack = self.absolute.max(self.relative * want.abs().max(got.abs()));
        let signed_alike = want.is_sign_negative() == got.is_sign_negative();
        (want - got).abs() <= slack && (self.relative > 0.0 || signed_alike)
    }
}

fn first_difference<E: Element + Debug>(
    want: &TensorData,
    got: &TensorData,
    same: impl Fn(E, E) -> bool,
) -> Verdict {
    let mut pairs = want.iter::<E>().zip(got.iter::<E>()).enumerate();
    match pairs.find(|&(_, (want, got))| !same(want, got)) {
        Some((at, (want, got))) => Err(format!(".data[{at}]: want {want:?}, got {got:?}")),
        None => Ok(()),
    }
}
