//! A real PostgreSQL server under `--load`. The tap is killed, or loses its connection, between any two packets.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::json;

use super::Mode::*;
use super::{Row, Warehouse, World, play};
use crate::support::Run;

struct Database {
    port: u16,
    schema: String,
    /// How many packets the last clean run sent.
    usual_packets: usize,
    last_rows: Vec<Row>,
}

fn url(port: u16) -> String {
    format!("postgresql://tester@127.0.0.1:{port}/postgres?sslmode=disable")
}

/// Passes on at most that many of the client's packets, and returns how many there were.
fn relay(mut client: TcpStream, port: u16, most_packets: usize, at_the_end: impl FnOnce()) -> usize {
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    let (mut replies, mut listener) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    let replying = std::thread::spawn(move || std::io::copy(&mut replies, &mut listener));
    let (mut packet, mut packets) = ([0; 65536], 0);
    while let Ok(len @ 1..) = client.read(&mut packet) {
        server.write_all(&packet[..len]).unwrap();
        packets += 1;
        if packets == most_packets {
            at_the_end();
            break;
        }
    }
    for socket in [client, server] {
        socket.shutdown(Shutdown::Both).ok();
    }
    replying.join().unwrap().ok();
    packets
}

impl Database {
    fn query(&self, statement: &str) -> Option<String> {
        let done = Command::new("psql").args(["-qAtX", &url(self.port), "-c", statement]).output().unwrap();
        done.status.success().then(|| String::from_utf8(done.stdout).unwrap())
    }

    /// The server may still be at work on the last statement of a run that was cut off.
    fn wait_until_idle(&self) {
        let count = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tap-lakefiles'";
        while self.query(count).unwrap().trim() != "0" {}
    }
}

impl Warehouse for Database {
    fn sync(&mut self, world: &mut World, crashes: bool) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut keys = world.keys(crashes);
        keys["flags"].as_array_mut().unwrap().push("--load".into());
        keys["top"]["destination"] = json!({"url": url(listener.local_addr().unwrap().port()), "schema": self.schema});
        let mut tap = world.lake.command(keys).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The first connection only reads the state.
        relay(listener.accept().unwrap().0, self.port, usize::MAX, || {});
        let most_packets = if crashes { world.random.usize(1..self.usual_packets) } else { usize::MAX };
        let is_killed = crashes && world.random.bool();
        let kill = || {
            if is_killed {
                tap.kill().unwrap();
            }
        };
        let packets = relay(listener.accept().unwrap().0, self.port, most_packets, kill);
        let done = tap.wait_with_output().unwrap();
        if done.status.code().is_some() {
            let run = Run::ended(done);
            assert!(run.out.is_empty() && (run.code == 0 || crashes && run.code == 1), "{}", run.err);
        }
        self.wait_until_idle();
        let rows = self.rows();
        if !crashes {
            self.usual_packets = packets;
        } else if matches!(world.mode, Rebuild | Snapshot | Full) {
            assert!(rows == self.last_rows || rows == world.what_the_files_say(), "the table changed in part");
        }
        self.last_rows = rows;
    }

    fn rows(&self) -> Vec<Row> {
        let text = self.query(&format!("SELECT id, v FROM {}.t ORDER BY id, v", self.schema)).unwrap_or_default();
        let pairs = text.lines().map(|line| line.split_once('|').unwrap());
        pairs.map(|(id, v)| (id.parse().unwrap(), v.parse().unwrap())).collect()
    }
}

#[test]
#[ignore = "tests/services/test_load.py starts a server and runs it"]
fn after_a_clean_load_the_table_is_what_the_files_say() {
    let (port, mut schemas) = (std::env::var("MODEL_PORT").unwrap().parse().unwrap(), 0);
    play(&[ReplaceAndDelete, ReplaceAndKeep, Rebuild, Snapshot, FileDate, Full, Latest], 9, || {
        schemas += 1;
        Database { port, schema: format!("model_{schemas}"), usual_packets: 100, last_rows: Vec::new() }
    });
}
