//! A connection whose replies are text that tests can compare.

use std::io::Write;
use std::net::TcpStream;
use std::time::Duration;

use redis::{Parser, RedisResult, Value};

pub struct Client {
    pub stream: TcpStream,
    parser: Parser,
}

impl Client {
    pub fn connect(port: u16) -> std::io::Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(Self { stream, parser: Parser::new() })
    }

    pub fn try_raw(&mut self, args: &[impl AsRef<[u8]>]) -> RedisResult<Value> {
        self.stream.write_all(&pack(args))?;
        self.read()
    }

    pub fn read(&mut self) -> RedisResult<Value> {
        self.parser.parse_value(&self.stream)
    }

    #[track_caller]
    pub fn raw(&mut self, args: &[impl AsRef<[u8]>]) -> Value {
        self.try_raw(args).expect("the server answers")
    }

    #[track_caller]
    pub fn call(&mut self, line: &str) -> String {
        text(&self.raw(&words(line)))
    }

    /// Sends the commands in pipelined batches.
    pub fn pipeline<A: AsRef<[u8]>>(&mut self, commands: impl IntoIterator<Item = Vec<A>>) -> Vec<String> {
        let mut replies = Vec::new();
        for (batch, count) in batches(commands.into_iter().map(|args| pack(&args))) {
            self.stream.write_all(&batch).unwrap();
            replies.extend((0..count).map(|_| text(&self.read().expect("the server answers"))));
        }
        replies
    }
}

/// Joins requests into batches that a server takes in with one read, and counts those in each.
/// Valkey 9.1 can leave the end of a longer one unread when a call in it is held, as it does with `BLPOP`.
pub fn batches(requests: impl Iterator<Item = Vec<u8>>) -> impl Iterator<Item = (Vec<u8>, usize)> {
    const ONE_READ: usize = 16_000;
    let mut requests = requests.peekable();
    std::iter::from_fn(move || {
        let (mut batch, mut count) = (requests.next()?, 1);
        while let Some(request) = requests.next_if(|request| batch.len() + request.len() <= ONE_READ) {
            batch.extend(request);
            count += 1;
        }
        Some((batch, count))
    })
}

fn pack(args: &[impl AsRef<[u8]>]) -> Vec<u8> {
    redis::pack_command(&args.iter().map(|arg| arg.as_ref().to_vec()).collect::<Vec<_>>())
}

/// Splits at white space, except between double quotes.
pub fn words(line: &str) -> Vec<String> {
    let parts = line.split('"').enumerate();
    let parts = parts.flat_map(|(at, part)| if at % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
    parts.map(String::from).collect()
}

/// An error starts with a minus, and the items of an array or a map are joined by spaces.
pub fn text(value: &Value) -> String {
    let joined = |items: Vec<&Value>| items.into_iter().map(text).collect::<Vec<_>>().join(" ");
    match value {
        Value::Nil => "(nil)".into(),
        Value::Okay => "OK".into(),
        Value::Int(number) => number.to_string(),
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::SimpleString(text) | Value::VerbatimString { text, .. } => text.clone(),
        Value::Array(items) | Value::Set(items) | Value::Push { data: items, .. } => joined(items.iter().collect()),
        Value::Map(entries) => joined(entries.iter().flat_map(|(name, value)| [name, value]).collect()),
        Value::ServerError(error) => format!("-{} {}", error.code(), error.details().unwrap_or_default()),
        other => format!("{other:?}"),
    }
}
