//! One server process with its port and folder, none of which outlives the program that made it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;
use tokio::net::TcpSocket;

const START_LIMIT: Duration = Duration::from_secs(30);

/// Reads the server's current id until its input closes, which happens however the owner ends.
const WATCHDOG: &str = r#"while read -r line; do id=$line; done; [ -z "$id" ] || kill -9 "$id"; rm -rf "$1""#;

/// A port that the system gives to nobody else, but that a server can still listen on.
#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) number: u16,
    _bound: TcpSocket,
}

impl Port {
    /// Reserves `number`, or any free port for 0.
    pub(crate) fn reserve(number: u16) -> io::Result<Port> {
        // The socket never listens. BSD lets a server share the port only if this is the wildcard address.
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::UNSPECIFIED, number).into())?;
        // Set after binding, so that two reservations still exclude each other.
        socket.set_reuseaddr(true)?;
        Ok(Port { number: socket.local_addr()?.port(), _bound: socket })
    }
}

#[derive(Debug)]
pub(crate) struct Process {
    pub(crate) port: Port,
    pub(crate) folder: TempDir,
    pub(crate) server: Option<Child>,
    /// Cleans up when `Drop` never runs: the owner was killed, or kept the server in a static.
    watchdog: Child,
}

impl Process {
    /// Prepares a server that has `config` at the end of its configuration file.
    pub(crate) fn new(port: Port, config: &str) -> io::Result<Process> {
        let folder = tempfile::Builder::new().prefix("redkit-").tempdir()?;
        let config = format!("bind 127.0.0.1\nport {}\n{config}", port.number);
        fs::write(folder.path().join("server.conf"), config)?;

        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "redkit-watchdog"]).arg(folder.path());
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        shield(&mut watchdog);
        Ok(Process { port, folder, server: None, watchdog: watchdog.spawn()? })
    }

    /// Starts the server and blocks until it answers.
    pub(crate) fn start(&mut self, args: &[String]) -> io::Result<()> {
        let program = program()?;
        let log_path = self.folder.path().join("server.log");
        let log = File::create(&log_path)?;
        let mut command = Command::new(&program);
        command.arg("./server.conf").args(args).current_dir(self.folder.path());
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        shield(&mut command);
        let server = self.server.insert(command.spawn().map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot run {}: {cause}", program.display()))
        })?);
        if let Some(watchdog) = &mut self.watchdog.stdin {
            watchdog.write_all(format!("{}\n", server.id()).as_bytes())?;
        }

        let deadline = Instant::now() + START_LIMIT;
        while !answers(self.port.number).unwrap_or(false) {
            if server.try_wait()?.is_some() || Instant::now() > deadline {
                self.stop();
                let log = fs::read_to_string(log_path)?;
                return Err(io::Error::other(format!("{} did not start: {}", program.display(), log.trim())));
            }
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// Kills the server, keeping its port and folder.
    pub(crate) fn stop(&mut self) {
        let Some(mut server) = self.server.take() else { return };
        let _ = server.kill();
        // Once reaped, the id may pass to a stranger, so the watchdog forgets it first.
        if let Some(watchdog) = &mut self.watchdog.stdin {
            let _ = watchdog.write_all(b"\n");
        }
        let _ = server.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
        // Waiting closes its input, so it removes the folder even if this process ends meanwhile.
        let _ = self.watchdog.wait();
    }
}

/// Puts a process in a group of its own, so that a Ctrl-C reaches only its owner. The owner may still need the
/// server to shut down in good order, and needs the watchdog if it does not.
#[cfg_attr(not(unix), allow(unused_variables))]
fn shield(command: &mut Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
}

fn program() -> io::Result<PathBuf> {
    let names = match env::var_os("REDKIT_SERVER").filter(|name| !name.is_empty()) {
        Some(chosen) => vec![chosen],
        None => vec!["valkey-server".into(), "redis-server".into()],
    };
    names.iter().find_map(|name| which::which(name).ok()).ok_or_else(|| {
        let names: Vec<_> = names.iter().map(|name| name.to_string_lossy()).collect();
        let message = format!(
            "cannot find {}: install a server with `sudo apt install redis-server` or \
             `brew install valkey`, or set REDKIT_SERVER to the path of one",
            names.join(" or ")
        );
        io::Error::new(ErrorKind::NotFound, message)
    })
}

/// Any reply but `LOADING` will do: a server with a password answers `NOAUTH`.
fn answers(port: u16) -> io::Result<bool> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(1)))?;
    stream.write_all(b"PING\r\n")?;
    let mut reply = String::new();
    BufReader::new(stream).read_line(&mut reply)?;
    Ok(!reply.is_empty() && !reply.starts_with("-LOADING"))
}
