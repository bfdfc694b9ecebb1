//! The remote planners, against a server that each test starts on loopback.

#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use verisim_intent::{Plan, PlanError, PlanErrorKind, Planner, RemotePlanner, Request};

const KEY: &str = "key-of-this-test-0123";
const PLAN: &str = r#"{"steps": ["ls"]}"#;
const SILENCE: &str = "silence";

struct Seen {
    head: String,
    body: Value,
    time: Instant,
}

/// Gives the replies in turn, each on a connection of its own.
fn serve(replies: Vec<String>) -> (String, Receiver<Seen>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, seen)) = (
        format!("http://{}", listener.local_addr().unwrap()),
        channel(),
    );
    std::thread::spawn(move || {
        for reply in replies {
            let (mut stream, mut head) =
                (BufReader::new(listener.accept().unwrap().0), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).unwrap();
            let _ = sender.send(Seen {
                head,
                body: serde_json::from_slice(&body).unwrap_or_default(),
                time: Instant::now(),
            });
            let _ = if reply == SILENCE {
                stream.read(&mut [0])
            } else {
                stream.get_mut().write(reply.as_bytes())
            };
        }
    });
    (url, seen)
}

fn reply(status: u16, headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

fn completion(text: &str, ending: &str) -> String {
    reply(
        200,
        "",
        json!({"choices": [{"message": {"content": text}, "finish_reason": ending}]}),
    )
}

fn ask(
    planner: RemotePlanner,
    path: &str,
    replies: Vec<String>,
) -> (Result<Plan, PlanError>, Vec<Seen>) {
    let (url, seen) = serve(replies);
    let request = Request::new("tidy up").with_files(vec!["notes.md".into()], false);
    (
        planner.endpoint(url + path).key(KEY).plan(&request),
        seen.try_iter().collect(),
    )
}

fn ask_openai(replies: Vec<String>) -> (Result<Plan, PlanError>, Vec<Seen>) {
    ask(RemotePlanner::openai("small"), "/v1", replies)
}

#[test]
fn openai_is_asked_in_its_own_terms() {
    for path in ["", "/v1", "/v1/", "/v1/chat/completions"] {
        let (plan, seen) = ask(
            RemotePlanner::openai("small"),
            path,
            vec![completion(PLAN, "stop")],
        );
        assert_eq!(plan.unwrap().steps(), ["ls"]);
        let Seen { head, body, .. } = &seen[0];
        assert!(
            head.starts_with("POST /v1/chat/completions ")
                && head.contains(&format!("Bearer {KEY}\r"))
        );
        assert_eq!(
            (&body["model"], &body["messages"][0]["role"]),
            (&json!("small"), &json!("system"))
        );
        let prompt = body["messages"][1]["content"].as_str().unwrap();
        assert!(
            prompt.contains("tidy up") && prompt.contains("notes.md"),
            "{prompt}"
        );
    }
}

#[test]
fn anthropic_is_asked_in_its_own_terms() {
    let content = json!([{"type": "thinking", "thinking": r#"{"steps": ["rm a"]}"#}, {"type": "text", "text": PLAN}]);
    let answer = reply(
        200,
        "",
        json!({"content": content, "stop_reason": "end_turn"}),
    );
    let (plan, seen) = ask(
        RemotePlanner::anthropic("large"),
        "",
        vec![reply(529, "retry-after-ms: 1\r\n", ""), answer],
    );
    assert_eq!(plan.unwrap().steps(), ["ls"]);
    let Seen { head, body, .. } = &seen[1];
    assert!(
        head.starts_with("POST /v1/messages ") && head.contains(&format!("x-api-key: {KEY}\r"))
    );
    assert!(
        head.contains("anthropic-version: ")
            && body["max_tokens"].is_u64()
            && body["system"].is_string()
    );
}

#[test]
fn a_retry_waits_as_long_as_the_server_asks() {
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2));
    let started = Instant::now();
    let busy = |when: &str| reply(429, &format!("retry-after: {when}\r\n"), "");
    let (plan, seen) = ask_openai(vec![busy(&date), busy("2"), completion(PLAN, "stop")]);
    assert!(plan.is_ok());
    assert!(
        seen[1].time - started > Duration::from_millis(900)
            && seen[2].time - seen[1].time >= Duration::from_secs(2)
    );
}

#[test]
fn retries_back_off_and_end() {
    let (plan, seen) = ask_openai(vec![
        String::new(),
        reply(500, "", ""),
        reply(503, "", "busy"),
        completion(PLAN, "stop"),
    ]);
    let message = plan.unwrap_err().to_string();
    assert!(
        message.contains("tried 3 times") && message.contains("503 \"busy\""),
        "{message}"
    );
    assert!(seen[2].time - seen[1].time >= Duration::from_millis(750));
}

#[test]
fn what_waiting_cannot_cure_is_not_retried() {
    for refusal in [
        reply(400, "", ""),
        reply(401, "", ""),
        reply(429, "", json!({"error": {"code": "insufficient_quota"}})),
        reply(429, "retry-after: 3600\r\n", ""),
        reply(429, "retry-after: 1e999\r\n", ""),
        reply(500, "x-should-retry: false\r\n", ""),
        reply(302, "location: /elsewhere\r\n", ""),
    ] {
        let (plan, seen) = ask_openai(vec![refusal.clone(), completion(PLAN, "stop")]);
        assert_eq!(
            (plan.unwrap_err().kind(), seen.len()),
            (PlanErrorKind::Planner, 1),
            "{refusal}"
        );
    }
}

#[test]
fn a_silent_server_times_out() {
    let planner = RemotePlanner::openai("small")
        .timeout(Duration::from_millis(300))
        .retries(0);
    let message = ask(planner, "", vec![SILENCE.into()])
        .0
        .unwrap_err()
        .to_string();
    assert!(message.contains("timeout"), "{message}");
}

#[test]
fn the_key_appears_nowhere_even_if_the_server_repeats_it() {
    let planned = json!({"steps": [format!("echo {KEY}")]}).to_string();
    for echo in [
        reply(400, "", KEY),
        reply(401, "", &KEY[..14]),
        completion(KEY, "stop"),
        completion(&planned, "stop"),
    ] {
        let shown = format!(
            "{:?} {:?}",
            ask_openai(vec![echo]).0,
            RemotePlanner::openai("small").key(KEY)
        );
        assert!(!shown.contains(&KEY[..10]), "{shown}");
    }
}

#[test]
fn an_unfinished_or_foreign_reply_is_no_plan() {
    for odd in [
        completion(PLAN, "length"),
        completion(PLAN, "content_filter"),
        reply(200, "", "<html>"),
    ] {
        assert_eq!(
            ask_openai(vec![odd]).0.unwrap_err().kind(),
            PlanErrorKind::Answer
        );
    }
}
