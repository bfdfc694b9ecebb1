//! Stands in front of a cluster, and lets a test decide the fate of each write.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use serde_json::Value;
use verisim_etcd_client::{Client, Settings};

use crate::fixture::PATIENCE;

/// Returns the relay's URL. Reads go to `endpoint`. A write goes to `on_write` alone, and is never answered.
pub(crate) fn losing_answers(
    endpoint: &str,
    mut on_write: impl FnMut(Value) + Send + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let client = Client::new(Settings {
        patience: PATIENCE,
        ..Settings::plain(endpoint, PATIENCE)
    })
    .unwrap();
    thread::spawn(move || {
        for mut caller in listener.incoming().flatten() {
            let (path, body) = read_request(&caller);
            if body.to_string().contains("request_put") {
                on_write(body);
                continue;
            }
            let answer = client.administer(&path, &body).unwrap().to_string();
            let length = answer.len();
            write!(
                caller,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{answer}"
            )
            .unwrap();
        }
    });
    url
}

fn read_request(caller: &TcpStream) -> (String, Value) {
    let mut reader = BufReader::new(caller);
    let head: Vec<_> = reader
        .by_ref()
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = head
        .iter()
        .find_map(|line| line.strip_prefix("content-length: "))
        .unwrap()
        .parse()
        .unwrap();
    let path = head[0]
        .split(' ')
        .nth(1)
        .unwrap()
        .trim_start_matches("/v3/");
    (
        path.into(),
        serde_json::from_reader(reader.take(length)).unwrap(),
    )
}
