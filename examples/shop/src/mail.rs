//! E-mail goes through a queue, so no request waits for it, and an instance that dies loses none.

use redkit::Queue;
use serde::{Deserialize, Serialize};

use crate::{LEASE, Shop};

#[derive(Serialize, Deserialize)]
pub struct Mail {
    /// A job runs at least once. By this, a second run is recognised.
    pub reference: String,
    pub recipient: String,
    pub text: String,
}

pub fn queue(shop: &Shop) -> Queue<Mail> {
    shop.kit.queue("mail").lease(LEASE)
}

/// Sends four at a time. A failure is retried with growing pauses, and ends as a dead letter.
pub async fn work(shop: &Shop, stop: impl Future<Output = ()> + Send) -> anyhow::Result<()> {
    let sender = shop.clone();
    Ok(queue(shop).work(4, stop, |mail, _delivery| send(sender, mail)).await?)
}

/// A table stands in for the mail service.
async fn send(shop: Shop, mail: Mail) -> sqlx::Result<()> {
    let sent = sqlx::query("INSERT INTO sent_mail VALUES ($1, $2, $3) ON CONFLICT DO NOTHING")
        .bind(&mail.reference)
        .bind(&mail.recipient)
        .bind(&mail.text)
        .execute(&shop.db)
        .await?;
    if sent.rows_affected() == 1 {
        tracing::info!("mail sent: {}", mail.reference);
    }
    Ok(())
}
