//! `--check`: compares each answer with the one that its line expects.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, BufRead, Write},
};

use super::{
    Replayer,
    answer::{Answer, Outcome},
    json::{Json, parse_object},
    lines::Lines,
    request::Request,
};

/// How a file of cases went.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Answered as expected.
    pub right: usize,
    /// Answered otherwise, or not a case.
    pub wrong: usize,
    /// Left out, by the name of the dtype that the device lacks.
    pub unsupported: BTreeMap<&'static str, usize>,
    /// Left out, since they hold on a local CPU alone.
    pub cpu_only: usize,
}

impl Summary {
    /// Whether something was checked, and nothing was wrong.
    pub fn passed(&self) -> bool {
        self.right > 0 && self.wrong == 0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} right, {} wrong", self.right, self.wrong)?;
        for (dtype, count) in &self.unsupported {
            write!(f, ", {count} skipped for lack of {dtype}")?;
        }
        if self.cpu_only > 0 {
            write!(f, ", {} skipped as cpu_only", self.cpu_only)?;
        }
        Ok(())
    }
}

impl Replayer {
    /// Writes one line for each case of `input` that is wrong. `on_cpu` admits `cpu_only` cases.
    pub fn check(
        &self,
        input: impl BufRead,
        mut output: impl Write,
        on_cpu: bool,
    ) -> io::Result<Summary> {
        let (mut lines, mut summary) = (Lines::new(input), Summary::default());
        while let Some((number, line)) = lines.read()? {
            let mut request = Request::parse(line);
            request.repeat = None;
            if !on_cpu && request.cpu_only.and_then(Json::bool) == Some(true) {
                summary.cpu_only += 1;
                continue;
            }
            let answer = self.answer(number, &request);
            if let Outcome::Unsupported(dtype) = answer.outcome {
                *summary.unsupported.entry(dtype.name()).or_default() += 1;
            } else if let Err(why) = judge(&request, &answer) {
                summary.wrong += 1;
                let id = request.id.map_or_else(|| format!("line {number}"), |id| id.to_string());
                writeln!(output, "{id} {}: {why}", request.name().unwrap_or_default())?;
                output.flush()?;
            } else {
                summary.right += 1;
            }
        }
        Ok(summary)
    }
}

/// The error says what differs.
type Verdict = Result<(), String>;

fn judge(request: &Request<'_>, answer: &Answer<'_>) -> Verdict {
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
    let (text, keys) = (answer.to_string(), ["outputs", "grad"]);
    let found = parse_object(&text, keys).0;
    for ((key, want), got) in keys.into_iter().zip([outputs, grad]).zip(found) {
        if want.is_some() {
            tolerance.compare_field(key, want, got)?;
        }
    }
    Ok(())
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
