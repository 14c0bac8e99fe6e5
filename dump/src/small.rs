//! The cases that a CPU can run with a thread for each unit. Between them they have every plan.

use burn_aten_kernels::plan::{Limits, Tensor};
use burn_aten_ops::{
    DType::{self, BF16, F16, F32, F64, U8},
    shape::Layout,
};

use crate::case::{Case, padded};

/// An H100 with one multiprocessor, which a few cubes keep busy.
const SMALL: Limits = Limits { busy_units: Limits::UNITS_PER_MULTIPROCESSOR, ..Limits::H100 };

fn along(operator: &str, label: &str, x: Tensor, dim: Option<usize>) -> Case {
    Case { limits: SMALL, ..Case::new(operator, label, x, dim) }
}

fn rows(operator: &str, dtype: DType, count: usize, len: usize) -> Case {
    along(operator, &len.to_string(), Tensor::dense(&[count, len], dtype), Some(1))
}

fn padded_rows(operator: &str, count: usize, len: usize) -> Case {
    let x = padded(count, len, len.next_multiple_of(256), BF16);
    along(operator, &format!("{len}_padded"), x, Some(1))
}

fn columns(operator: &str, len: usize, count: usize) -> Case {
    along(operator, &format!("{len}_dim0"), Tensor::dense(&[len, count], BF16), Some(0))
}

fn transpose(dtype: DType, rows: usize, len: usize) -> Case {
    let layout = Layout::new(&[rows, len], &[1, rows as isize], 0);
    along("transpose", &len.to_string(), Tensor { layout, dtype }, None)
}

fn in_place(case: Case) -> Case {
    Case { name: case.name + "_in_place", in_place: true, ..case }
}

fn under(limits: Limits, label: &str, case: Case) -> Case {
    Case { name: format!("{}_{label}", case.name), limits, ..case }
}

pub fn cases() -> Vec<Case> {
    let no_cache = Limits { shared_bytes: 32 << 10, ..SMALL };
    vec![
        // Maps.
        rows("gelu", BF16, 7, 1001),
        padded_rows("gelutanh", 5, 1000),
        in_place(rows("swiglubwd", F16, 3, 1001)),
        // Lanes in registers, with teams from part of a warp to a cube of 1,024.
        rows("softmax", BF16, 3, 50),
        rows("softmax", BF16, 19, 128),
        rows("logsoftmax", F64, 3, 300),
        rows("softmaxbwd", BF16, 2, 5120),
        rows("softmax", BF16, 2, 32_768),
        rows("softmax", BF16, 8, 4099),
        padded_rows("softmax", 3, 1000),
        padded_rows("rms", 8, 131),
        in_place(rows("layernorm", BF16, 5, 768)),
        in_place(rows("norm2bwd", F32, 5, 1023)),
        rows("layernormwbwd", BF16, 20, 520),
        // Lanes that are walked twice: from shared memory, partly so, and from their buffer.
        in_place(rows("softmax", BF16, 2, 50_257)),
        rows("crossentropybwd", F32, 1, 70_001),
        under(no_cache, "uncached", rows("rmsbwd", BF16, 5, 20_003)),
        // Reductions.
        rows("argmax", BF16, 9, 1025),
        padded_rows("logsumexp", 9, 4099),
        rows("aminmax", U8, 5, 1003),
        rows("norm3", F16, 70, 64),
        rows("crossentropy", BF16, 9, 1001),
        // One lane in several parts.
        along("argmax", "all", Tensor::dense(&[301, 333], BF16), None),
        under(no_cache, "split", rows("softmax", F32, 1, 70_001)),
        // Lanes side by side.
        columns("softmax", 24, 264),
        columns("argmax", 300, 256),
        // Moves.
        transpose(BF16, 72, 136),
        transpose(F32, 33, 45),
        rows("argmaxbwd", BF16, 40, 9),
        // Addresses of 64 bits, and a grid with cubes to spare.
        under(Limits { narrow_addresses: false, ..SMALL }, "wide", rows("argmax", F32, 3, 1001)),
        under(
            Limits { grid: [2, 2, 2], ..SMALL },
            "folded",
            in_place(rows("softmax", F32, 3, 4096)),
        ),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use burn_aten_kernels::plan::{Access, Launch, Traversal};

    use super::*;

    #[test]
    fn the_cases_have_every_plan() {
        use Traversal::{Finish, Map, Partial, Resident, Scatter, Streamed, Transpose};
        let launches: Vec<Launch> = cases().iter().flat_map(|case| case.plan().launches).collect();
        let traversals = |wanted: fn(&Launch) -> bool| -> HashSet<Traversal> {
            launches.iter().filter(|each| wanted(each)).map(|each| each.program.traversal).collect()
        };
        let folds = HashSet::from([Resident, Streamed, Partial, Finish]);
        assert_eq!(traversals(|_| true), &folds | &[Map, Transpose, Scatter].into());
        assert_eq!(traversals(|each| each.program.ragged.is_some()), folds);
        assert_eq!(traversals(|each| each.program.lanes > 1), folds);
        assert_eq!(traversals(|each| each.program.in_place), [Map, Resident, Streamed].into());
        assert_eq!(traversals(|each| each.program.units == 1024), [Resident, Streamed].into());

        let any = |wanted: fn(&Launch) -> bool| launches.iter().any(wanted);
        assert!(any(|each| each.wide));
        assert!(any(|each| each.program.whole_planes && !each.program.whole_cube));
        assert!(any(|each| each.program.traversal == Resident && each.program.depth == 3));
        assert!(any(|each| each.grid.iter().product::<u32>() as usize > each.cubes()));
        assert!(any(|each| (1..each.reduced[0].len).contains(&each.program.cached_steps)));
        assert!(any(|each| each.program.cached_steps >= each.reduced[0].len));
    }

    #[test]
    fn padded_rows_are_read_as_vectors() {
        for (operator, len) in [("gelutanh", 1000), ("softmax", 1000), ("logsumexp", 4099)] {
            let program = padded_rows(operator, 5, len).plan().launches[0].program;
            assert_eq!((program.width, program.bound(0).access), (8, Access::Vector));
        }
    }

    #[test]
    fn no_two_cases_share_a_name() {
        for cases in [cases(), crate::large::cases()] {
            let names: HashSet<_> = cases.iter().map(|case| &case.name).collect();
            assert_eq!(names.len(), cases.len());
        }
    }
}
