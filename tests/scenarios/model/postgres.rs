//! A real PostgreSQL server under `--load`. The tap is killed, or loses its connection, between any two packets.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Row, Version, Warehouse, verify_at};
use crate::support::{Lake, Run};

pub struct Database {
    port: u16,
    schema: String,
    /// How many packets the last clean run sent.
    usual_packets: usize,
}

fn url(port: u16) -> String {
    format!("postgresql://tester@127.0.0.1:{port}/postgres?sslmode=disable")
}

/// Passes on the client's packets for as long as `goes_on` says so after each.
fn relay(mut client: TcpStream, port: u16, goes_on: impl Fn() -> bool) {
    let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    let (mut replies, mut listener) = (server.try_clone().unwrap(), client.try_clone().unwrap());
    let replying = std::thread::spawn(move || std::io::copy(&mut replies, &mut listener));
    let mut packet = [0; 65536];
    while let Ok(len @ 1..) = client.read(&mut packet) {
        if server.write_all(&packet[..len]).is_err() || !goes_on() {
            break;
        }
    }
    for socket in [client, server] {
        socket.shutdown(Shutdown::Both).ok();
    }
    replying.join().unwrap().ok();
}

/// `None` once the tap has ended.
fn next_connection(listener: &TcpListener, tap: &Mutex<Child>) -> Option<TcpStream> {
    listener.set_nonblocking(true).unwrap();
    while tap.lock().unwrap().try_wait().unwrap().is_none() {
        if let Ok((client, _)) = listener.accept() {
            client.set_nonblocking(false).unwrap();
            return Some(client);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}

impl Database {
    pub fn with_new_schema() -> Self {
        static SCHEMAS: AtomicU32 = AtomicU32::new(0);
        let schema = format!("model_{}", SCHEMAS.fetch_add(1, Ordering::Relaxed));
        Self { port: std::env::var("MODEL_PORT").unwrap().parse().unwrap(), schema, usual_packets: 100 }
    }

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
    fn run(&mut self, lake: &Lake, mut keys: Value, crash: Option<&mut Rng>) -> Option<Run> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        keys["flags"].as_array_mut().unwrap().push("--load".into());
        keys["top"]["destination"] = json!({"url": url(listener.local_addr().unwrap().port()), "schema": self.schema});
        let tap = Mutex::new(lake.command(keys).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        let crash = crash.map(|random| (random.usize(1..=self.usual_packets), random.bool()));
        let (most_packets, is_killed) = crash.unwrap_or((usize::MAX, false));
        let (packets, port) = (AtomicUsize::new(0), self.port);
        let goes_on = || {
            let is_last = packets.fetch_add(1, Ordering::Relaxed) + 1 == most_packets;
            if is_last && is_killed {
                tap.lock().unwrap().kill().unwrap();
            }
            !is_last
        };
        std::thread::scope(|scope| {
            while let Some(client) = next_connection(&listener, &tap) {
                scope.spawn(|| relay(client, port, goes_on));
            }
        });
        if crash.is_none() {
            self.usual_packets = packets.into_inner();
        }
        drop(listener);
        let done = tap.into_inner().unwrap().wait_with_output().unwrap();
        self.wait_until_idle();
        assert!(done.stdout.is_empty());
        done.status.code().is_some().then(|| Run::ended(done))
    }

    fn start_afresh(&mut self) {
        *self = Self::with_new_schema();
    }

    fn verify(&self, lake: &Lake, keys: Value) -> Option<Run> {
        verify_at(json!({"url": url(self.port), "schema": self.schema}), lake, keys)
    }

    fn versions(&self) -> Vec<Version> {
        let [from, to] = ["_valid_from", "_valid_to"].map(|name| format!("extract(epoch FROM {name})::bigint / 86400"));
        let query = format!("SELECT id, v, {from}, {to} FROM {}.t_history ORDER BY 1, 2, 3", self.schema);
        let version = |line: &str| {
            let numbers: Vec<Option<i64>> = line.split('|').map(|number| number.parse().ok()).collect();
            ((numbers[0].unwrap(), numbers[1].unwrap()), numbers[2].unwrap(), numbers[3])
        };
        self.query(&query).unwrap_or_default().lines().map(version).collect()
    }

    fn rows(&self) -> Vec<Row> {
        let text = self.query(&format!("SELECT id, v FROM {}.t ORDER BY id, v", self.schema)).unwrap_or_default();
        let pairs = text.lines().map(|line| line.split_once('|').unwrap());
        pairs.map(|(id, v)| (id.parse().unwrap(), v.parse().unwrap())).collect()
    }
}
