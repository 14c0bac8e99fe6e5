//! What a program says of its inputs, and those that it refuses.

use burn::tensor::{DType, Device, TensorData};
use burn_aten::registry;
use serde_json::json;

use super::{editing::edited, *};

fn ones(shape: &[usize], dtype: DType) -> Value {
    let data = TensorData::new(vec![1i64; shape.iter().product()], shape.to_vec());
    AnyTensor::from_data(data.convert_dtype(dtype), &Device::flex()).unwrap().into()
}

/// The refusal of the first run's inputs with some replaced, or with `None` left out.
fn refusal(fixture: Fixture, changes: &[(&str, Option<Value>)]) -> String {
    let device = Device::flex();
    let kept = fixture.inputs(0, &device).into_iter().map(|(name, x)| (name, Value::from(x)));
    let kept = kept.filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
    let changed =
        changes.iter().filter_map(|(name, value)| Some((name.to_string(), value.clone()?)));
    fixture.load(&device).run(kept.chain(changed)).unwrap_err().to_string()
}

#[test]
fn an_archive_describes_itself() {
    let archive = Archive::from_reader(Cursor::new(AWKWARD.archive)).unwrap();
    let names = |ports: &[burn_aten::export::Port]| {
        ports.iter().map(|port| port.name().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(names(archive.inputs()), ["x", "pair_doubled", "pair_other", "count"]);
    assert_eq!(names(archive.outputs()), ["y", "more.0", "more.1"]);
    let [x, .., count] = archive.inputs() else { unreachable!() };
    assert_eq!((x.dtype(), x.shape()), (Some(registry::DType::F32), Some(vec![None, Some(3)])));
    assert_eq!((count.dtype(), count.shape()), (None, None));
    assert_eq!(archive.parameter_count(), 12 + 4 + 4 + 1 + 4);
    assert!(archive.conditions().iter().any(|condition| condition.starts_with("3 <= s")));
    assert!(archive.unchecked_conditions().is_empty(), "{:?}", archive.unchecked_conditions());
}

#[test]
fn a_wrong_input_is_refused_by_name() {
    let (floats, ints) =
        (|shape| Some(ones(shape, DType::F32)), |shape| Some(ones(shape, DType::I64)));
    for (fixture, changes, start, part) in [
        (BERT, vec![("input_ids", None)], "input input_ids: it is missing", "int64"),
        (
            BERT,
            vec![("ids", ints(&[3, 6]))],
            "input ids: there is no such input",
            "input_ids, attention_mask",
        ),
        (
            BERT,
            vec![("input_ids", Some(ones(&[3, 6], DType::I32)))],
            "input input_ids: it must be int64",
            "int32",
        ),
        (
            BERT,
            vec![("input_ids", ints(&[6]))],
            "input input_ids: it must be int64 [s",
            "shape [6]",
        ),
        (
            BERT,
            vec![("input_ids", Some(Value::Int(1)))],
            "input input_ids: it must be",
            "the int 1",
        ),
        (
            BERT,
            vec![("attention_mask", ints(&[3, 5]))],
            "input attention_mask: dim 1 has size 5",
            "6, to agree with dim 1 of input_ids",
        ),
        (
            BERT,
            vec![("input_ids", ints(&[3, 33])), ("attention_mask", ints(&[3, 33]))],
            "input input_ids: dim 1 has size 33",
            "<= 32",
        ),
        (AWKWARD, vec![("x", floats(&[4, 2]))], "input x: dim 1 has size 2", "must be 3"),
        (
            AWKWARD,
            vec![("pair_doubled", floats(&[9, 4]))],
            "input pair_doubled: dim 0 has size 9",
            "must be 8",
        ),
        (
            AWKWARD,
            vec![("x", floats(&[2, 3])), ("pair_doubled", floats(&[4, 4]))],
            "input x: dim 0 has size 2",
            "3 <= s",
        ),
        (
            AWKWARD,
            vec![("pair_other", floats(&[7]))],
            "input pair_other: the model was exported for",
            "% 3",
        ),
        (AWKWARD, vec![("count", floats(&[]))], "input count: it must be the integer", "float32"),
    ] {
        let message = refusal(fixture, &changes);
        assert!(message.starts_with(start) && message.contains(part), "{message}");
    }
}

#[test]
fn a_token_beyond_the_vocabulary_names_its_node() {
    let ids =
        AnyTensor::from_data(TensorData::new(vec![40i64; 18], [3, 6]), &Device::flex()).unwrap();
    assert_eq!(
        refusal(LLAMA, &[("input_ids", Some(ids.into()))]),
        "node embedding: torch.ops.aten.embedding.default: index 40 is out of range for a dim of size 40"
    );
}

#[test]
fn a_guard_that_cannot_be_evaluated_is_reported() {
    let guards = ["L['x'].stride()[0] == 3", "L['nowhere'].size()[0] == 1"];
    let archive =
        edited(AWKWARD.archive, "model.json", |model| model["guards_code"] = json!(guards));
    let program = load(&archive, &Device::flex(), &Options::new()).unwrap();
    assert_eq!(program.unchecked_conditions(), guards);
    AWKWARD.check_runs(&program, &Device::flex());
}
