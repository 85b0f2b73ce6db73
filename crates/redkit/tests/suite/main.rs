//! Every integration test, in one binary so that they link once and share servers. See the `rig` crate's docs.

mod idempotency;
mod rig_tools;
