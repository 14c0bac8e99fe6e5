//! Whether two contenders computed the same thing.

use serde::Serialize;

use super::protocol::Task;

/// What is compared for a task.
pub struct Rule {
    pub what: &'static str,
    /// The runs whose outputs are compared.
    pub runs: usize,
    /// The most by which a value may differ. It is well above what sums in another order cause.
    pub tolerance: f64,
}

impl Rule {
    pub fn of(task: Task) -> Self {
        match task {
            Task::Embed => Self { what: "embeddings", runs: 1, tolerance: 1e-5 },
            // The later losses depend on the gradients and on the optimizer's state.
            Task::Train => Self { what: "the first three losses", runs: 3, tolerance: 1e-3 },
            Task::Encode => Self { what: "outputs", runs: 1, tolerance: 1e-4 },
            Task::Fit => Self { what: "the first twenty losses", runs: 20, tolerance: 1e-3 },
            Task::Prompt => Self { what: "logits", runs: 1, tolerance: 1e-3 },
            Task::Exported => Self { what: "sampled outputs", runs: 1, tolerance: 1e-3 },
            Task::Decode => Self { what: "greedy tokens", runs: 1, tolerance: 0.0 },
        }
    }

    /// Holds `got` against the reference's `want`.
    pub fn compare(&self, got: &[f64], want: &[f64]) -> Agreement {
        let gaps = || got.iter().zip(want).map(|(got, want)| (got - want).abs());
        let mistake = if got.len() != want.len() {
            Some(format!("there are {} values, not {}", got.len(), want.len()))
        } else {
            let at = gaps().position(|gap| gap.is_nan() || gap > self.tolerance);
            at.map(|at| format!("value {at} is {}, not {}", got[at], want[at]))
        };
        Agreement { largest_gap: gaps().fold(0.0, f64::max), mistake }
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Agreement {
    pub largest_gap: f64,
    /// The first value that is beyond the tolerance.
    pub mistake: Option<String>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake(task: Task, got: &[f64], want: &[f64]) -> Option<String> {
        Rule::of(task).compare(got, want).mistake
    }

    #[test]
    fn rounding_passes_and_a_wrong_value_does_not() {
        for task in [Task::Embed, Task::Train, Task::Prompt] {
            assert_eq!(mistake(task, &[0.5, 0.250_001], &[0.5, 0.25]), None);
            assert_eq!(
                mistake(task, &[0.5, 0.26], &[0.5, 0.25]).as_deref(),
                Some("value 1 is 0.26, not 0.25")
            );
        }
    }

    #[test]
    fn tokens_must_be_equal() {
        assert_eq!(mistake(Task::Decode, &[7.0, 49_151.0], &[7.0, 49_151.0]), None);
        assert!(mistake(Task::Decode, &[7.0, 49_150.0], &[7.0, 49_151.0]).is_some());
    }

    #[test]
    fn a_missing_value_or_one_that_is_not_finite_is_wrong() {
        assert!(mistake(Task::Embed, &[0.5], &[0.5, 0.25]).is_some());
        for value in [f64::NAN, f64::INFINITY] {
            assert!(mistake(Task::Embed, &[value], &[0.5]).is_some());
            assert!(mistake(Task::Embed, &[value], &[value]).is_some());
        }
    }
}
