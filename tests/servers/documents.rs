//! Runs the `redis` blocks of the README and the docs: each file on a new server, at a fixed instant in UTC.

use std::fs;
use std::path::Path;

use redis::Value;

use crate::harness::{Clock, Server, text, words};

/// As redis-cli prints it.
fn shown(value: &Value) -> String {
    match value {
        Value::BulkString(_) => format!("\"{}\"", text(value)),
        Value::Int(number) => format!("(integer) {number}"),
        Value::ServerError(_) => format!("(error) {}", &text(value)[1..]),
        Value::Array(items) => {
            (1..).zip(items).map(|(at, item)| format!("{at}) {}", shown(item))).collect::<Vec<_>>().join("\n")
        }
        _ => text(value),
    }
}

#[test]
fn every_example_gives_the_reply_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    let mut examples = 0;
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let (server, contents) = (Server::start(""), fs::read_to_string(&page).unwrap());
        let mut client = server.client();
        let blocks = contents.split("```redis").skip(1).map(|rest| rest.split("```").next().unwrap());
        for example in blocks.flat_map(|block| block.split("\n> ").skip(1)) {
            let (command, reply) = example.split_once('\n').unwrap();
            let reply: Vec<_> = reply.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            server.clock().set(Clock::USUAL);
            assert_eq!(shown(&client.raw(&words(command))), reply.join("\n"), "{}: {command}", page.display());
            examples += 1;
        }
    }
    assert!(examples > 30);
}
