//! `burn-aten replay`: its format, its limits and its exit status.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use burn::tensor::Device;
use burn_aten_cli::replay::Replayer;
use serde_json::{Value, json};

use super::{PROGRAM, run, subcommand};

fn answers(input: impl AsRef<[u8]>) -> Vec<String> {
    let mut output = Vec::new();
    Replayer::new(Device::flex()).serve(input.as_ref(), &mut output).unwrap();
    String::from_utf8(output).unwrap().lines().map(str::to_owned).collect()
}

fn answer(line: &str) -> Value {
    let [text]: [String; 1] = answers(line).try_into().unwrap();
    serde_json::from_str(&text).unwrap()
}

#[track_caller]
fn assert_refused(line: &str, complaint: &str) {
    let answer = answer(line);
    assert!(answer["error"].as_str().is_some_and(|error| error.contains(complaint)), "{answer}");
}

/// A call that hands back a literal, whose last keys are `keys`.
fn alias(dtype: &str, shape: &str, keys: &str) -> String {
    format!(r#"{{"op":"alias","args":[{{"dtype":"{dtype}","shape":[{shape}],{keys}}}]}}"#)
}

/// The text of one element after the way to the device and back.
fn echoed(dtype: &str, element: &str) -> String {
    let text = answers(alias(dtype, "1", &format!(r#""data":[{element}]"#))).remove(0);
    let data = text.split_once(r#""data":["#).and_then(|(_, data)| data.strip_suffix("]}]}"));
    data.unwrap_or(&text).to_owned()
}

const MAX_DIM: &str = r#"{"id":"m","op":"torch.ops.aten.max.dim","args":[{"dtype":"float32","shape":[2,2],"data":[NaN,2,5,"-inf"]},1]"#;
const MAX_DIM_OUTPUTS: &str = r#""outputs":[{"dtype":"float32","shape":[2],"data":["nan",5.0]},{"dtype":"int64","shape":[2],"data":[0,0]}]"#;

#[test]
fn each_line_gets_one_answer_in_order() {
    let mut input = format!("\u{feff}{MAX_DIM}}}\r\n\r\n  \n[1]\n").into_bytes();
    input.extend(b"\xc3\x28\n{\"id\":[1.50, \"NaN\"],\"op\":\"t\",\"args\":[],\"other\":{}}");
    assert_eq!(
        answers(input),
        [
            &format!(r#"{{"id":"m",{MAX_DIM_OUTPUTS}}}"#)[..],
            r#"{"id":null,"error":"line 4: expected '{' at column 1"}"#,
            r#"{"id":null,"error":"line 5: byte 1 is not UTF-8"}"#,
            r#"{"id":[1.50, "NaN"],"error":"torch.ops.aten.t.default: self must be of type Tensor, but is missing"}"#,
        ]
    );
    let utf16: Vec<u8> = "\u{feff}{}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(
        answers(utf16),
        [r#"{"id":null,"error":"line 1: the input is UTF-16: convert it to UTF-8"}"#]
    );
}

#[test]
fn only_json_is_accepted() {
    for value in
        ["01", "1.", ".5", "+1", "1e", "nan", "[1,]", "[1 2]", "{1:2}", r#""\x""#, "\"\t\""]
    {
        assert_refused(&format!(r#"{{"other":{value}}}"#), "line 1: expected");
    }
    assert_refused("{} {}", "expected the end of the line");
    assert_refused("{}", "needs \"op\"");
}

#[test]
fn elements_are_exact() {
    for (dtype, given, want) in [
        ("int64", "9007199254740993", "9007199254740993"),
        ("int64", "-9223372036854775808", "-9223372036854775808"),
        ("float64", "-0.0", "-0.0"),
        ("float64", "-Infinity", "\"-inf\""),
        ("float32", "0.1", "0.10000000149011612"),
        ("complex64", "[1,\"inf\"]", "[1.0,\"inf\"]"),
        ("bool", "true", "true"),
        // Just past a tie, by less than an f32 can tell: rounding twice would give 1.0.
        ("float16", "1.000488281250001", "1.0009765625"),
        ("bfloat16", "1.003906250000001", "1.0078125"),
        ("float16", "1.00048828125", "1.0"),
        ("float16", "65519.999999", "65504.0"),
    ] {
        assert_eq!(echoed(dtype, given), want, "{dtype} {given}");
    }
}

#[test]
fn values_out_of_range_are_refused() {
    for (dtype, element) in [
        ("int64", "9223372036854775808"),
        ("int32", "1.5"),
        ("uint8", "-1"),
        ("float64", "1e999"),
        ("float32", "1e39"),
        ("float16", "65520"),
        ("bool", "1"),
        ("complex64", "[1,2,3]"),
    ] {
        let line = alias(dtype, "1", &format!(r#""data":[{element}]"#));
        assert_refused(&line, &format!("not a value of {dtype}"));
    }
    assert_refused(r#"{"op":"t","args":[9223372036854775808]}"#, "beyond 64 bits");
    assert_refused(&alias("float32", "3", r#""data":[1,2]"#), "has 3 elements, but data has 2");
    assert_refused(&alias("float32", "3", r#""cycle":[]"#), "has 3 elements, but cycle has 0");
}

#[test]
fn a_cycle_fills_the_shape() {
    let data =
        |shape| answer(&alias("int8", shape, r#""cycle":[1,2,3]"#))["outputs"][0]["data"].clone();
    assert_eq!(data("2,4"), json!([1, 2, 3, 1, 2, 3, 1, 2]));
    assert_eq!(data("2"), json!([1, 2]));
    assert_eq!(data("0"), json!([]));
}

#[test]
fn a_cotangent_reaches_the_first_literal() {
    let z = json!({"dtype": "complex128", "shape": [], "data": [[3, -4]]});
    let cotangent = json!({"dtype": "float64", "shape": [], "data": [10]});
    let mut call = json!({"op": "norm.Scalar", "args": [{"op": "alias", "args": [z]}], "cotangent": cotangent});
    let grad = answer(&call.to_string())["grad"].clone();
    assert_eq!((&grad["dtype"], &grad["shape"]), (&json!("complex128"), &json!([])));
    let parts = [0, 1].map(|part: usize| grad["data"][0][part].as_f64().unwrap());
    assert!((parts[0] - 6.0).abs() + (parts[1] + 8.0).abs() < 1e-12, "{grad}");

    call["repeat"] = json!(2);
    let timed = answer(&call.to_string());
    assert!(timed["seconds"].is_f64() && timed.get("outputs").is_none(), "{timed}");
    call["repeat"] = json!(0);
    assert_refused(&call.to_string(), "repeat must be from 1");
}

#[cfg(target_os = "linux")]
#[test]
fn wrt_counts_the_literals_in_the_order_written() {
    let literal = |value: f64| json!({"dtype": "float64", "shape": [1], "data": [value]});
    // silu(40) is 40 and its slope is 1, to double precision.
    let args = json!([{"op": "alias", "args": [literal(40.0)]}, literal(3.0)]);
    let line = |wrt: Value| {
        json!({"op": "burn_aten.swiglu", "args": args, "cotangent": literal(2.0), "wrt": wrt})
            .to_string()
    };
    for (wrt, grad) in [(0, 6.0), (1, 80.0)] {
        let found = answer(&line(wrt.into()))["grad"]["data"][0].as_f64().unwrap();
        assert!((found - grad).abs() < 1e-12, "{wrt}: {found}");
    }
    assert_refused(&line(2.into()), "wrt must be below 2");
    assert_refused(&line((-1).into()), "wrt must count a tensor from 0");
    assert_refused(r#"{"op":"alias","args":[],"wrt":0}"#, "wrt needs a cotangent");
}

#[test]
fn absurd_lines_are_refused_in_little_memory() {
    let one = json!({"dtype": "float32", "shape": [1], "data": [1]});
    let vast = json!({"op": "expand", "args": [one, [1u64 << 59]]});
    let cycle = |dtype: &str, shape: &[u64]| {
        let element = if dtype == "bool" { json!(true) } else { json!(1) };
        json!({"dtype": dtype, "shape": shape, "cycle": [element]})
    };
    let softmax = |from: &str, to: &str| {
        json!({"op": "softmax.int", "args": [cycle(from, &[300_000_000]), 0, to]}).to_string()
    };
    let backward = |op: &str, args: Value, shape: &[u64]| {
        json!({"op": op, "args": args, "cotangent": cycle("float32", shape)}).to_string()
    };
    let long = cycle("float32", &[1 << 20]);
    let cases = [
        (format!(r#"{{"op":"t","args":{}"#, "[".repeat(100_000)), "nesting"),
        (alias("uint8", "1099511627776", r#""cycle":[1]"#), "beyond the limit"),
        (alias("uint8", "4294967296,4294967296,0", r#""data":[]"#), "overflows"),
        (alias("uint8", "8000000000", r#""cycle":[1]"#), "cannot allocate"),
        (json!({"op": "tensor_split.sections", "args": [one, 1u64 << 62]}).to_string(), "pieces"),
        (json!({"op": "silu", "args": [vast]}).to_string(), "cannot allocate"),
        (vast.to_string(), "that are printed"),
        (softmax("int8", "float64"), "cannot allocate"),
        (softmax("bool", "float64"), "cannot allocate"),
        (backward("split.Tensor", json!([long, 1]), &[1]), "cannot allocate"),
        (backward("unbind.int", json!([long]), &[]), "cannot allocate"),
        (
            backward("alias", json!([cycle("float32", &[120_000_000])]), &[120_000_000]),
            "cannot allocate",
        ),
    ];
    assert_refused_in_little_memory("flex", &cases);
}

#[cfg(all(target_os = "linux", feature = "remote"))]
#[test]
fn a_decorated_device_outlives_lines_that_are_refused_for_memory() {
    let softmax = |x: Value| json!({"op": "softmax.int", "args": [x, 0, "float64"]}).to_string();
    let ones = |len: u64| json!({"dtype": "int8", "shape": [len], "cycle": [1]});
    let broadcast = json!({"op": "expand", "args": [ones(1), [300_000_000]]});
    let cases =
        [(softmax(ones(300_000_000)), "cannot allocate"), (softmax(broadcast), "cannot allocate")];
    assert_refused_in_little_memory("decorated", &cases);
}

/// Each line gets an error with its complaint under a limit of 2 GB, and a last line still runs.
#[cfg(target_os = "linux")]
fn assert_refused_in_little_memory(device: &str, cases: &[(String, &str)]) {
    let lines: String = cases.iter().flat_map(|(line, _)| [&line[..], "\n"]).collect();
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -v 2000000 && exec "$0" replay --device "$1""#]);
    limited.args([PROGRAM, device]);
    // Each thread takes address space, and these pools would have one for each core.
    limited.env("RAYON_NUM_THREADS", "2").env("TOKIO_WORKER_THREADS", "2");
    let (status, stdout, stderr) = run(&mut limited, &format!("{lines}{MAX_DIM}}}\n"));
    assert_eq!((status, stdout.lines().count()), (Some(0), cases.len() + 1), "{stdout}{stderr}");
    for (answer, (_, complaint)) in stdout.lines().zip(cases) {
        assert!(answer.contains("\"error\"") && answer.contains(complaint), "{answer}");
    }
    assert!(stdout.contains(MAX_DIM_OUTPUTS), "{stdout}");
}

#[test]
fn an_answer_comes_before_the_input_ends() {
    let mut command = subcommand("replay");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.as_mut().unwrap(), "{MAX_DIM}}}").unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    // Nobody reads the second answer, and that is no failure.
    writeln!(child.stdin.as_mut().unwrap(), "{MAX_DIM}}}").unwrap();
    assert!(child.wait().unwrap().success());
    assert!(line.contains(MAX_DIM_OUTPUTS), "{line}");
}

#[test]
fn check_says_what_differs() {
    let check = |input: &str| run(subcommand("replay").arg("--check"), input);
    let right = format!("{MAX_DIM},\"expect\":{{{MAX_DIM_OUTPUTS}}}}}\n");
    let off = right.replace("5.0", "5.001");
    let tolerated = off.replace("\"expect\"", "\"tolerance\":[1e-3,0],\"expect\"");
    let refusal = |op: &str, args: &str| {
        format!(r#"{{"op":"{op}","args":{args},"expect":{{"error":true}}}}"#)
    };
    let (status, stdout, _) = check(&format!("{right}{tolerated}{}", refusal("t", "[]")));
    assert_eq!((status, &stdout[..]), (Some(0), "3 right, 0 wrong\n"));

    for (case, complaint) in [
        (off, "outputs[0].data[1]: want 5.001, got 5.0"),
        (right.replace("int64", "int32"), "outputs[1].dtype"),
        (format!("{MAX_DIM},\"expect\":{{\"error\":true}}}}"), "must be refused"),
        (format!("{MAX_DIM}}}"), "no \"expect\""),
        (refusal("nope", "[]"), "no such operator"),
        (refusal("t", r#"[{"dtype":"float","shape":[],"data":[1]}]"#), "line 2"),
        (refusal("t", r#"[{"op":"silu","args":[]}]"#), "silu"),
    ] {
        let (status, stdout, _) = check(&format!("{right}{case}"));
        assert_eq!(status, Some(1));
        assert!(stdout.contains(complaint) && stdout.ends_with("1 right, 1 wrong\n"), "{stdout}");
    }
    assert_eq!(check("").0, Some(1));
}

/// Each text is what Python's `base64.b64encode(struct.pack(..))` gives. Some writers of JSON escape a slash.
const PACKED: [(&str, &str, &str); 5] = [
    ("float32", "AACAPwAAIMA=", "1.0,-2.5"),
    ("bfloat16", "gD8gwA==", "1.0,-2.5"),
    ("int16", r"AQD+\/w==", "1,-2"),
    ("bool", "AQA=", "true,false"),
    ("complex64", "AACAPwAAAEAAAEBAAACAQA==", "[1.0,2.0],[3.0,4.0]"),
];

#[test]
fn base64_holds_the_bytes_of_a_tensor() {
    for (dtype, text, data) in PACKED {
        let answer = answers(alias(dtype, "2", &format!(r#""base64":"{text}""#))).remove(0);
        assert!(answer.contains(&format!(r#""data":[{data}]"#)), "{answer}");
    }
    assert_refused(
        &alias("float32", "3", r#""base64":"AACAPwAAIMA=""#),
        "12 bytes, but base64 has 8",
    );
    assert_refused(&alias("float32", "2", r#""base64":"AACAPwAAIM?=""#), "base64 is damaged");
    assert_refused(&alias("bool", "2", r#""base64":"AQI=""#), "neither 0 nor 1");
    assert_refused(&alias("bool", "2", r#""base64":[1,0]"#), "must be text");
}

#[test]
fn check_compares_with_base64() {
    let check = |dtype: &str, data: &str, expected: String| {
        let call = alias(dtype, "2", &format!(r#""data":[{data}]"#));
        let case = format!(r#"{},"expect":{{"outputs":[{expected}]}}}}"#, &call[..call.len() - 1]);
        let mut output = Vec::new();
        let summary = Replayer::new(Device::flex()).check(case.as_bytes(), &mut output, true);
        (summary.unwrap().right, String::from_utf8(output).unwrap())
    };
    let packed = |dtype, shape, text| {
        format!(r#"{{"dtype":"{dtype}","shape":[{shape}],"base64":"{text}"}}"#)
    };
    let others = ["1.0,-2.25", "1.0,2.5", "1,2", "true,true", "[1.0,2.0],[3.0,5.0]"];
    for ((dtype, text, data), other) in PACKED.into_iter().zip(others) {
        assert_eq!(check(dtype, data, packed(dtype, "2", text)), (1, String::new()));
        for ((right, report), complaint) in [
            (check(dtype, other, packed(dtype, "2", text)), "outputs[0].data[1]: want"),
            (check(dtype, data, packed(dtype, "1,2", text)), "outputs[0].shape"),
            (check(dtype, data, packed("int8", "2", text)), "outputs[0].dtype"),
            (check(dtype, data, packed(dtype, "2", "")), "base64 has 0"),
            (
                check(dtype, data, packed(dtype, "2", text).replace('{', r#"{"lod":[[0,2]],"#)),
                "outputs[0].lod",
            ),
        ] {
            assert!(right == 0 && report.contains(complaint), "{dtype}: {report}");
        }
    }
}

#[test]
fn check_says_what_the_recorder_skipped() {
    let note = |operator: &str, calls: i32, reason: &str| {
        json!({ "skipped": { "operator": operator, "calls": calls, "reason": reason } }).to_string()
    };
    let right = format!("{MAX_DIM},\"expect\":{{{MAX_DIM_OUTPUTS}}}}}");
    let notes =
        [note("cos", 2, "not here"), note("mm", 1, "too large"), note("sin", 3, "not here")];
    let check = |lines: &[String]| run(subcommand("replay").arg("--check"), &lines.join("\n"));
    let (status, stdout, _) = check(&[std::slice::from_ref(&right), &notes[..]].concat());
    let report = "the recorder skipped 5 calls, not here: sin (3), cos (2)\n\
                  the recorder skipped 1 call, too large: mm (1)\n\
                  1 right, 0 wrong, 6 not recorded\n";
    assert_eq!((status, &stdout[..]), (Some(0), report));
    assert_eq!(check(&notes).0, Some(1), "notes alone check nothing");
    let (status, stdout, _) = check(&[right, note("cos", -1, "none")]);
    assert!(status == Some(1) && stdout.starts_with("line 2: skipped needs"), "{stdout}");
    assert_eq!(answer(&notes[0])["skipped"]["calls"], 2);
}

#[test]
fn list_prints_the_schemas() {
    let (status, stdout, _) = run(subcommand("replay").arg("--list"), "");
    assert_eq!(status, Some(0));
    assert!(stdout.contains("burn_aten.swiglu(Tensor gate, Tensor up)\n"), "{stdout}");
}

#[test]
fn a_bad_start_is_one_line() {
    for (argument, complaint) in
        [("--device=tpu", "unknown device"), ("missing.jsonl", "cannot read"), (".", "cannot read")]
    {
        let (status, _, stderr) = run(subcommand("replay").arg(argument), "");
        assert_eq!((status, stderr.lines().count()), (Some(1), 1), "{stderr}");
        assert!(stderr.contains(complaint), "{stderr}");
    }
}
