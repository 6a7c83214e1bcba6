//! Usage: cargo run -- HOST PORT [cluster]

use redis::cluster::ClusterClient;
use redis::{Client, Cmd, ConnectionLike, RedisResult};

fn main() -> RedisResult<()> {
    let args: Vec<String> = std::env::args().collect();
    let url = format!("redis://{}:{}", args[1], args[2]);
    if args.get(3).is_some_and(|mode| mode == "cluster") {
        run(&mut ClusterClient::new([url])?.get_connection()?)
    } else {
        run(&mut Client::open(url)?.get_connection()?)
    }
}

fn next(template: &str, width: u8, ttl: i64) -> Cmd {
    redis::cmd("SEQNO.NEXT").arg(template).arg(width).arg(ttl).take()
}

fn run(connection: &mut impl ConnectionLike) -> RedisResult<()> {
    let number: String = next("ORD%Y%m%d", 6, 86400).query(connection)?;
    println!("number {number}");

    let batch: Vec<String> = next("ORD%Y%m%d", 6, 86400).arg("COUNT").arg(3).query(connection)?;
    println!("batch {}", batch.join(" "));

    // A retry with the same token gets the same number.
    for attempt in ["once", "retry"] {
        let number: String = next("ORD%Y%m%d", 6, 86400).arg("ONCE").arg("request-42").arg(3600).query(connection)?;
        println!("{attempt} {number}");
    }

    // One digit has no room for ten tickets.
    match next("DESK%Y%m%d", 1, 86400).arg("COUNT").arg(10).exec(connection) {
        Err(error) if error.code() == Some("SEQFULL") => {
            println!("refused SEQFULL {}", error.detail().unwrap_or_default());
            Ok(())
        }
        other => other,
    }
}
