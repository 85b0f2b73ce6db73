//! Carrying one connection's frames, and applying the rules to them.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::sleep_until;

use super::resp::{self, Splitter};
use super::rule::{Action, Armed, Stage};
use super::{Link, Request, Shared};

/// Replies that say the request did not run.
const NOT_RUN: [&[u8]; 4] = [b"-NOSCRIPT", b"-MOVED", b"-ASK", b"-TRYAGAIN"];

/// The frames of one read, and when they came.
type Arrival = (Instant, Vec<Bytes>);

/// A rule has closed the connection.
struct Closed;

pub(super) fn subscribes(request: &Request) -> bool {
    matches!(request.command.as_str(), "SUBSCRIBE" | "PSUBSCRIBE" | "SSUBSCRIBE")
}

pub(super) async fn accept(shared: Arc<Shared>, listener: TcpListener, port: u16) {
    let to_sentinel = shared.deployment.sentinels().iter().any(|sentinel| sentinel.port() == port);
    let accepting = async {
        loop {
            let Ok((client, _)) = listener.accept().await else { continue };
            let connection = Connection {
                shared: shared.clone(),
                number: shared.connections.fetch_add(1, SeqCst),
                port,
                to_sentinel,
                subscribed: AtomicBool::new(false),
                lost_bytes: AtomicBool::new(false),
                unanswered: Mutex::default(),
            };
            tokio::spawn(async move { connection.serve(client).await });
        }
    };
    let mut link = shared.link.subscribe();
    tokio::select! {
        () = accepting => {}
        _ = link.wait_for(|link| link.ended) => {}
    }
}

struct Connection {
    shared: Arc<Shared>,
    number: u64,
    port: u16,
    to_sentinel: bool,
    subscribed: AtomicBool,
    lost_bytes: AtomicBool,
    /// One entry for each reply to come.
    unanswered: Mutex<VecDeque<Request>>,
}

impl Connection {
    async fn serve(&self, client: TcpStream) {
        let mut link = self.shared.link.subscribe();
        tokio::select! {
            biased;
            _ = link.wait_for(|link| self.is_cut(link)) => {}
            _ = self.carry(client) => {}
        }
    }

    fn is_cut(&self, link: &Link) -> bool {
        link.ended
            || link.cut
            || link.cut_ports.contains(&self.port)
            || self.number < link.closed_below
            || (self.number < link.subscribers_closed_below && self.subscribed.load(SeqCst))
    }

    async fn carry(&self, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        // Reading never waits for a rule, so a delay is a latency and does not add up.
        let ((requests_in, requests), (replies_in, replies)) = (unbounded_channel(), unbounded_channel());
        let carried = tokio::try_join!(
            self.read(from_client, requests_in),
            self.read(from_server, replies_in),
            self.carry_requests(requests, Outlet::new(to_server)),
            self.carry_replies(replies, Outlet::new(to_client)),
        );
        carried.map(drop).map_err(|Closed| ErrorKind::ConnectionAborted.into())
    }

    async fn read(&self, mut socket: ReadHalf<'_>, arrivals: UnboundedSender<Arrival>) -> Result<(), Closed> {
        let mut splitter = Splitter::default();
        loop {
            splitter.buffer.reserve(16 * 1024);
            if !matches!(socket.read_buf(&mut splitter.buffer).await, Ok(1..)) {
                return Ok(());
            }
            // Bytes that were sent after a cut can be read before `serve` is polled again.
            if self.is_cut(&self.shared.link.borrow()) {
                return Err(Closed);
            }
            if self.shared.link.borrow().swallowing || self.lost_bytes.load(SeqCst) {
                self.lost_bytes.store(true, SeqCst);
                splitter = Splitter::default();
            }
            let _ = arrivals.send((Instant::now(), std::iter::from_fn(|| splitter.next_frame()).collect()));
        }
    }

    async fn carry_requests(
        &self,
        mut arrivals: UnboundedReceiver<Arrival>,
        mut server: Outlet<'_>,
    ) -> Result<(), Closed> {
        while let Some((at, frames)) = arrivals.recv().await {
            for frame in frames {
                let mut words = resp::strings(&frame);
                let command = String::from_utf8_lossy(&words.next().unwrap_or_default()).to_uppercase();
                let request = self.request(command, words.collect(), at);
                for rule in self.shared.striking(Stage::Request, &request) {
                    server.obey(&rule, at).await?;
                }
                self.subscribed.fetch_or(subscribes(&request), SeqCst);
                let replies =
                    if request.command.ends_with("SUBSCRIBE") { request.args.len().max(1) } else { 1 };
                self.unanswered.lock().unwrap().extend(std::iter::repeat_n(request, replies));
                server.unsent.extend_from_slice(&frame);
            }
            server.flush().await;
        }
        let _ = server.socket.shutdown().await;
        Ok(())
    }

    async fn carry_replies(
        &self,
        mut arrivals: UnboundedReceiver<Arrival>,
        mut client: Outlet<'_>,
    ) -> Result<(), Closed> {
        let mut late_pushes = VecDeque::<(Instant, Bytes)>::new();
        loop {
            let due = late_pushes.front().map(|(due, _)| *due);
            tokio::select! {
                arrival = arrivals.recv() => {
                    let Some((at, frames)) = arrival else { break };
                    for frame in frames {
                        let answered = self.answered_by(&frame);
                        let frame = self.readdress(frame, answered.as_ref());
                        let Some(request) = answered else {
                            let push = self.request("PUSH".to_owned(), vec![frame.clone()], at);
                            match self.shared.striking(Stage::Push, &push).first().map(|rule| rule.action) {
                                Some(Action::Delay(delay)) => late_pushes.push_back((at + delay, frame)),
                                Some(_) => {}
                                None => client.unsent.extend_from_slice(&frame),
                            }
                            continue;
                        };
                        if !NOT_RUN.iter().any(|code| frame.starts_with(code)) {
                            for rule in self.shared.striking(Stage::Reply, &request) {
                                client.obey(&rule, at).await?;
                            }
                        }
                        client.unsent.extend_from_slice(&frame);
                    }
                }
                () = sleep_until(due.unwrap_or_else(Instant::now).into()), if due.is_some() => {
                    client.unsent.extend(late_pushes.pop_front().into_iter().flat_map(|(_, frame)| frame));
                }
            }
            client.flush().await;
        }
        if !self.lost_bytes.load(SeqCst) {
            client.flush().await;
            let _ = client.socket.shutdown().await;
        }
        Ok(())
    }

    fn request(&self, command: String, args: Vec<Bytes>, at: Instant) -> Request {
        Request { command, args, port: self.port, connection: self.number, at }
    }

    /// The request that `frame` answers, or `None` for a push.
    fn answered_by(&self, frame: &Bytes) -> Option<Request> {
        let mut unanswered = self.unanswered.lock().unwrap();
        let kind = resp::strings(frame).next().unwrap_or_default();
        let resp2_message =
            self.subscribed.load(SeqCst) && matches!(&*kind, b"message" | b"pmessage" | b"smessage");
        // A subscription is confirmed by a push that bears the command's name.
        let confirms = unanswered.front()?.command.as_bytes().eq_ignore_ascii_case(&kind);
        let is_push = (frame.starts_with(b">") && !confirms) || resp2_message;
        if is_push { None } else { unanswered.pop_front() }
    }

    fn readdress(&self, frame: Bytes, answered: Option<&Request>) -> Bytes {
        let names_servers = self.to_sentinel
            || answered.is_some_and(|request| request.command == "CLUSTER")
            || frame.starts_with(b"-MOVED")
            || frame.starts_with(b"-ASK");
        if names_servers { resp::replace_ports(&frame, |port| self.shared.stand_in(port)) } else { frame }
    }
}

/// One direction's way out.
struct Outlet<'a> {
    socket: WriteHalf<'a>,
    unsent: Vec<u8>,
}

impl<'a> Outlet<'a> {
    fn new(socket: WriteHalf<'a>) -> Outlet<'a> {
        Outlet { socket, unsent: Vec::new() }
    }

    /// A peer that has gone is no reason to stop: the other direction may still hold frames.
    async fn flush(&mut self) {
        let _ = self.socket.write_all(&std::mem::take(&mut self.unsent)).await;
    }

    /// Does what `rule` says before a frame that came `at`. Earlier frames are not affected.
    async fn obey(&mut self, rule: &Armed, at: Instant) -> Result<(), Closed> {
        match rule.action {
            Action::Record | Action::Discard => {}
            Action::Close => {
                self.flush().await;
                return Err(Closed);
            }
            Action::Hold => {
                self.flush().await;
                rule.lifted().await;
            }
            Action::Delay(delay) if at.elapsed() < delay => {
                self.flush().await;
                sleep_until((at + delay).into()).await;
            }
            Action::Delay(_) => {}
        }
        Ok(())
    }
}
