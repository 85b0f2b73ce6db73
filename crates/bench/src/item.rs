//! The value that every contender stores.

use serde::{Deserialize, Serialize};

/// A product. Its empty fields are left out, so that it can be as small as 16 bytes of JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Item {
    pub id: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_stock: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

impl Item {
    /// An item whose JSON is about `bytes` long.
    pub fn new(id: u64, bytes: usize) -> Self {
        const WITHOUT_DESCRIPTION: usize = 80;
        match bytes.checked_sub(WITHOUT_DESCRIPTION) {
            None => Self { id, ..Self::default() },
            Some(rest) => Self {
                id,
                name: Some("Walnut desk".to_owned()),
                price: Some(24_900),
                in_stock: Some(true),
                description: Some("x".repeat(rest)),
            },
        }
    }

    pub fn to_json(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }

    pub fn from_json(json: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(json)
    }
}
