//! Downloads, from a hub on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    thread,
};

use anyhow::Result;
use burn::tensor::Device;
use burn_aten_examples::{
    Ops, Precision,
    bert::{BertConfig, SentenceTokenizer},
    hub::Hub,
    llama::{Llama, LlamaConfig},
};
use tempfile::{TempDir, tempdir};

use super::{
    common::{BERT, UNTIED, assert_refused, fixture, program},
    llama::{expected, greedy},
};

/// A hub on loopback whose models are the fixtures, for whoever has the token. The owner `full`
/// sends the hub's headers, `bare` does not, `broken` hangs up in the middle of a file, and `gated`
/// gives nobody access.
fn start_hub() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap())));
    endpoint
}

fn answer(mut stream: &TcpStream) {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let has = |header: &str| request.iter().any(|line| line.eq_ignore_ascii_case(header));
    let path: Vec<&str> = request[0].split(' ').nth(1).unwrap().split('/').collect();
    let (owner, model, name) = (path[1], path[2], path[5]);

    let (status, file) = match fs::read(fixture(model).join(name)) {
        _ if !has("Authorization: Bearer open") => (401, Vec::new()),
        _ if owner == "gated" => (403, Vec::new()),
        Ok(file) => (200, file),
        Err(_) => (404, Vec::new()),
    };
    let size = file.len();
    let length = if has("Range: bytes=0-0") { size.min(1) } else { size };
    let sent = if owner == "broken" { length.div_ceil(2) } else { length };
    let filing = format!("ETag: {}\r\nX-Repo-Commit: abc\r\n", name.replace('.', "_"));
    let head = format!(
        "HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {length}\r\n\
         Content-Range: bytes 0-0/{size}\r\n{}\r\n",
        if owner == "full" { filing.as_str() } else { "" }
    );
    stream.write_all(&[head.as_bytes(), &file[..sent]].concat()).unwrap();
}

fn from_hub(endpoint: &str, cache: &TempDir, token: &str, id: &str) -> Result<Llama> {
    let (endpoint, token) = (Some(endpoint.to_owned()), Some(token.to_owned()));
    let files = Hub { endpoint, cache: cache.path().to_owned(), token }.open(id)?;
    Llama::load(&files, &LlamaConfig::load(&files)?, Ops::Ours, Precision::F32, &Device::flex())
}

#[test]
fn a_model_is_downloaded_once() {
    let (endpoint, cache, expected) = (start_hub(), tempdir().unwrap(), expected(UNTIED));
    for owner in ["full", "bare"] {
        // The second token would be refused, if the hub were asked again.
        for token in ["open", "expired"] {
            let model = from_hub(&endpoint, &cache, token, &format!("{owner}/{UNTIED}")).unwrap();
            let tokens = greedy(&model, Ops::Ours, &expected.prompt_ids, 2).unwrap();
            assert_eq!(tokens, expected.continuation_ids[..2]);
        }
    }
}

#[test]
fn a_cached_model_that_lacks_optional_files_needs_no_hub() {
    let cache = tempdir().unwrap();
    // The second address is no URL, so any request would fail.
    for endpoint in [start_hub(), "nowhere".to_owned()] {
        let (endpoint, token) = (Some(endpoint), Some("open".to_owned()));
        let hub = Hub { endpoint, cache: cache.path().to_owned(), token };
        let files = hub.open(&format!("bare/{BERT}")).unwrap();
        let tokenizer = SentenceTokenizer::load(&files, &BertConfig::load(&files).unwrap());
        assert_eq!(tokenizer.unwrap().encode(&"a ".repeat(30)).unwrap().tokens.len(), 12);
    }
}

#[test]
fn a_model_that_cannot_be_had_is_refused() {
    let (endpoint, cache) = (start_hub(), tempdir().unwrap());
    let get = |token: &str, id: &str| from_hub(&endpoint, &cache, token, id);
    assert_refused(get("open", "full/absent"), "unknown model \"full/absent\"");
    assert_refused(get("open", "./absent/folder"), "neither a folder nor a hub id");
    assert_refused(get("expired", "full/tiny-llama"), "HF_TOKEN");
    assert_refused(get("open", "gated/tiny-llama"), "forbidden (HTTP 403)");
    // Twice, since half a file must not stay in the cache.
    for _ in 0..2 {
        assert_refused(get("open", "broken/tiny-llama"), "cannot download config.json");
    }
}

#[test]
fn generate_follows_the_variables_of_pythons_client() {
    let (home, cache) = (tempdir().unwrap(), tempdir().unwrap());
    fs::write(home.path().join("token"), "\u{feff}open\r\n").unwrap();
    let mut command = Command::new(program("generate"));
    command.args(["--model=full/tiny-llama", "--prompt=a", "--max-tokens=1"]).env_clear();
    command.env("HF_ENDPOINT", start_hub()).env("HF_HOME", home.path());
    let output = command.env("HF_HUB_CACHE", cache.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert!(cache.path().join("models--full--tiny-llama").is_dir());
    assert!(!home.path().join("hub").exists());
}
