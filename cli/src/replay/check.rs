//! `--check`: compares each answer with the one that its line expects.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, BufRead, Write},
};

use super::{
    Replayer, answer::Outcome, comparison::judge, json::Json, lines::Lines, request::Request,
    skipped::Skipped,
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
    /// Calls of the program that the recorder did not write.
    pub not_recorded: u64,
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
        if self.not_recorded > 0 {
            write!(f, ", {} not recorded", self.not_recorded)?;
        }
        Ok(())
    }
}

impl Replayer {
    /// Writes one line for each case of `input` that is wrong, and then what the recorder skipped.
    /// `on_cpu` admits `cpu_only` cases.
    pub fn check(
        &self,
        input: impl BufRead,
        mut output: impl Write,
        on_cpu: bool,
    ) -> io::Result<Summary> {
        let (mut lines, mut summary) = (Lines::new(input), Summary::default());
        let mut skipped = Skipped::default();
        while let Some((number, line)) = lines.read()? {
            let mut request = Request::parse(line);
            if let Some(note) = request.note() {
                if let Err(why) = skipped.add(note) {
                    summary.wrong += 1;
                    writeln!(output, "line {number}: {why}")?;
                }
                continue;
            }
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
        write!(output, "{skipped}")?;
        Ok(Summary { not_recorded: skipped.total(), ..summary })
    }
}
