//! Usage: cargo run -- HOST PORT [cluster]

use std::time::{Duration, Instant};

use redis::cluster::ClusterClient;
use redis::{Client, ConnectionLike, FromRedisValue, RedisResult, ToRedisArgs};

fn main() -> RedisResult<()> {
    let args: Vec<String> = std::env::args().collect();
    let url = format!("redis://{}:{}", args[1], args[2]);
    if args.get(3).is_some_and(|mode| mode == "cluster") {
        // By default the cluster client's own pauses after a TRYAGAIN grow to minutes.
        let client = ClusterClient::builder([url]).min_retry_wait(50).max_retry_wait(200).build()?;
        run(&mut client.get_connection()?)
    } else {
        run(&mut Client::open(url)?.get_connection()?)
    }
}

/// Retries for a minute, which outlasts a lost replica. The request's id makes every try get the same number.
fn next<T: FromRedisValue>(
    redis: &mut impl ConnectionLike,
    request_id: &str,
    args: impl ToRedisArgs,
) -> RedisResult<T> {
    let command = redis::cmd("SEQNO.NEXT").arg(args).arg(("ONCE", request_id, 600)).take();
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        match command.query(redis) {
            // A cluster client whose own retries run out during a slot's move may report the redirection.
            Err(error) if matches!(error.code(), Some("TRYAGAIN" | "ASK")) && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(100));
            }
            outcome => return outcome,
        }
    }
}

fn run(redis: &mut impl ConnectionLike) -> RedisResult<()> {
    let number: String = next(redis, "request-1", ("ORD%Y%m%d", 6, 86400))?;
    println!("number {number}");

    let batch: Vec<String> = next(redis, "request-2", ("ORD%Y%m%d", 6, 86400, "COUNT", 3))?;
    println!("batch {}", batch.join(" "));

    let number: String = next(redis, "request-1", ("ORD%Y%m%d", 6, 86400))?;
    println!("again {number}");

    // One digit has no room for ten tickets.
    match next(redis, "request-3", ("DESK%Y%m%d", 1, 86400, "COUNT", 10)) {
        Err(error) if error.code() == Some("SEQFULL") => {
            println!("refused SEQFULL {}", error.detail().unwrap_or_default());
            Ok(())
        }
        other => other,
    }
}
