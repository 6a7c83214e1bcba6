//! Prepared bytes out, and replies only counted, so that the client stays ahead of the server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

/// What is sent before waiting.
pub struct Trip {
    bytes: Vec<u8>,
    end: End,
}

enum End {
    RedisReplies(usize),
    PostgresReady,
}

impl Trip {
    pub fn redis(commands: &[String]) -> Self {
        let pack = |command: &String| redis::pack_command(&command.split(' ').map(Vec::from).collect::<Vec<_>>());
        Self { bytes: commands.iter().flat_map(pack).collect(), end: End::RedisReplies(commands.len()) }
    }

    /// Each message is its type, which the first of a session lacks, and its body.
    pub fn postgres(messages: &[(&str, &str)]) -> Self {
        let pack = |(kind, body): &(&str, &str)| {
            [kind.as_bytes(), &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
        };
        Self { bytes: messages.iter().flat_map(pack).collect(), end: End::PostgresReady }
    }

    pub fn send(&self, stream: &mut TcpStream) {
        stream.write_all(&self.bytes).unwrap();
    }
}

pub struct Connection {
    reader: BufReader<TcpStream>,
    reply: Vec<u8>,
    /// How many calls got `TRYAGAIN`. Any other error ends the run.
    pub refused: u64,
}

impl Connection {
    pub fn new(stream: TcpStream) -> Self {
        Self { reader: BufReader::with_capacity(1 << 16, stream), reply: Vec::new(), refused: 0 }
    }

    pub fn send(&mut self, trip: &Trip) {
        trip.send(self.reader.get_mut());
    }

    pub fn receive(&mut self, trip: &Trip) {
        match trip.end {
            End::RedisReplies(count) => self.receive_redis(count),
            End::PostgresReady => self.receive_postgres(),
        }
    }

    /// No reply here has a line break inside it.
    fn receive_redis(&mut self, mut lines: usize) {
        while lines > 0 {
            self.reply.clear();
            self.reader.read_until(b'\n', &mut self.reply).unwrap();
            lines -= 1;
            match &self.reply[..] {
                error @ [b'-', ..] if error.starts_with(b"-TRYAGAIN") => self.refused += 1,
                [] | [b'-', ..] => panic!("the server answered {:?}", String::from_utf8_lossy(&self.reply)),
                [b'$', b'-', ..] => {}
                [b'$', ..] => lines += 1,
                [b'*', len @ ..] => lines += str::from_utf8(len).unwrap().trim().parse::<usize>().unwrap(),
                _ => {}
            }
        }
    }

    fn receive_postgres(&mut self) {
        let mut head = [0; 5];
        while head[0] != b'Z' {
            self.reader.read_exact(&mut head).unwrap();
            self.reply.resize(u32::from_be_bytes(head[1..].try_into().unwrap()) as usize - 4, 0);
            self.reader.read_exact(&mut self.reply).unwrap();
            assert!(head[0] != b'E', "PostgreSQL answered {:?}", String::from_utf8_lossy(&self.reply));
        }
    }
}
