//! Cluster, Sentinel and replicas. Each test picks its own topology.

mod cluster;
mod load;
mod replicas;
mod sentinel;
