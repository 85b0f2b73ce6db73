//! Keeping a copy of a response's body without changing what its client gets.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, BodyStream, Full, StreamBody};

use crate::http::{Body, boxed};

/// The body as it was, and all its bytes unless they are more than `limit` or it broke off.
pub(super) async fn capture(mut body: Body, limit: usize) -> (Body, Option<Bytes>) {
    let mut read = Vec::new();
    let unread = loop {
        match body.frame().await {
            None => {
                let whole = Bytes::from(read);
                return (boxed(Full::new(whole.clone())), Some(whole));
            }
            Some(frame) => match frame.as_ref().ok().and_then(Frame::data_ref) {
                Some(data) if data.len() <= limit - read.len() => read.extend_from_slice(data),
                _ => break frame,
            },
        }
    };
    let read = Bytes::from(read);
    let whole = unread.as_ref().is_ok_and(Frame::is_trailers).then(|| read.clone());
    let frames = stream::iter([Ok(Frame::data(read)), unread]).chain(BodyStream::new(body));
    (boxed(StreamBody::new(frames)), whole)
}
