//! Capturing what the library logs.

use std::cell::RefCell;
use std::io;
use std::sync::{Arc, Mutex, Once, Weak};

use tracing_subscriber::filter::dynamic_filter_fn;
use tracing_subscriber::prelude::*;

thread_local! {
    static CAPTURE: RefCell<Weak<Mutex<String>>> = const { RefCell::new(Weak::new()) };
}

/// Everything logged on this thread, at every level, while this lives. Under a plain `#[tokio::test]` that
/// includes the client's background tasks; under a multi-threaded runtime it does not.
#[derive(Debug)]
pub struct Logs(Arc<Mutex<String>>);

impl Logs {
    /// Starts capturing.
    pub fn capture() -> Logs {
        // One subscriber for the process: tracing caches interest in a call site across threads.
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let lines = tracing_subscriber::fmt::layer().without_time().with_writer(|| ThisThread);
            let captured = dynamic_filter_fn(|_, _| capture().is_some());
            tracing_subscriber::registry().with(lines.with_filter(captured)).init();
        });
        let text = Arc::default();
        CAPTURE.set(Arc::downgrade(&text));
        Logs(text)
    }

    /// The whole log, one event to a line, each with its level and fields.
    pub fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }

    /// Whether `text` is anywhere in the log.
    pub fn contains(&self, text: &str) -> bool {
        self.text().contains(text)
    }

    /// How many warnings contain `text`.
    pub fn warnings(&self, text: &str) -> usize {
        self.text()
            .lines()
            .filter(|line| line.trim_start().starts_with("WARN") && line.contains(text))
            .count()
    }
}

fn capture() -> Option<Arc<Mutex<String>>> {
    CAPTURE.try_with(|capture| capture.borrow().upgrade()).ok().flatten()
}

struct ThisThread;

impl io::Write for ThisThread {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(text) = capture() {
            text.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
