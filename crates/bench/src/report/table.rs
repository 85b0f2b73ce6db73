//! Markdown, padded so that it also reads well in a terminal.

use super::show;
use crate::cores::Cores;
use crate::race::{Finish, Role, Schedule, Standing};
use crate::sample::Metric;
use crate::target::Target;

const COLUMNS: [(Metric, &str); 5] = [
    (Metric::Rate, "Calls/s"),
    (Metric::P50, "p50"),
    (Metric::P99, "p99"),
    (Metric::ServerCpu, "Server CPU"),
    (Metric::ClientCpu, "Client CPU"),
];

pub fn head(server: &str, schedule: &Schedule, cores: &Cores) -> String {
    let placing = if cores.are_pinned() { "pinned to different cores" } else { "not pinned" };
    let method = format!(
        "{server}; server and client {placing}; medians of {} interleaved rounds of {:?}. \
         CPU is per call, and a batch counts as one call for each id.\n\n",
        schedule.rounds, schedule.round,
    );
    let titles = COLUMNS.map(|(_, title)| title.to_owned());
    method
        + &line("Workload", "Callers", "Contender", titles, "Target")
        + &line("---", "--:", "---", COLUMNS.map(|_| "--:".to_owned()), "---")
}

pub fn lines(finish: &Finish) -> String {
    let mut heading = Some((finish.row.title(), finish.row.load.callers.to_string()));
    let lines = finish.standings.iter().map(|standing| {
        let (title, callers) = heading.take().unwrap_or_default();
        let figures = COLUMNS.map(|(metric, _)| {
            standing.sample.get(metric).map(|figure| show(metric, figure)).unwrap_or_default()
        });
        line(&title, &callers, standing.name, figures, &remark(finish, standing))
    });
    lines.collect()
}

/// The count of targets met, and the course of any soak.
pub fn foot(finishes: &[Finish]) -> String {
    let verdicts: Vec<_> = finishes
        .iter()
        .flat_map(|finish| finish.row.targets.iter().map(|target| target.judge(&finish.standings)))
        .collect();
    let met = verdicts.iter().flatten().filter(|verdict| verdict.met).count();
    let mut text = format!("\n{met} of {} targets met.\n", verdicts.len());

    let standings = finishes.iter().flat_map(|finish| &finish.standings);
    for standing in standings.filter(|standing| !standing.sample.timeline.is_empty()) {
        text += "\n| Soak | Client memory | Keys |\n| --: | --: | --: |\n";
        for moment in &standing.sample.timeline {
            let megabytes = moment.client_bytes / 1e6;
            text += &format!("| {:.1} s | {megabytes:.1} MB | {} |\n", moment.seconds, moment.keys);
        }
    }
    text
}

fn line(title: &str, callers: &str, name: &str, figures: [String; 5], remark: &str) -> String {
    let figures = figures.map(|figure| format!("{figure:>10}")).join(" | ");
    format!("| {title:<48} | {callers:>7} | {name:<16} | {figures} | {remark} |\n")
}

fn remark(finish: &Finish, standing: &Standing) -> String {
    let flaw = standing.sample.flaw.as_ref().map(|flaw| flaw.replace(['|', '\n'], " "));
    match (standing.role, flaw) {
        (Role::Unranked, Some(flaw)) => format!("not ranked: {flaw}"),
        (Role::Unranked, None) => "not ranked: inexact by design".to_owned(),
        (_, Some(flaw)) => format!("**FAILED**: {flaw}"),
        (Role::Redkit, None) => {
            let verdicts = finish.row.targets.iter().filter_map(|target| verdict(target, finish));
            verdicts.collect::<Vec<_>>().join("; ")
        }
        (_, None) => String::new(),
    }
}

fn verdict(target: &Target, finish: &Finish) -> Option<String> {
    let verdict = target.judge(&finish.standings)?;
    let subject = match target.metric {
        Metric::Rate => "",
        Metric::P50 => "p50 ",
        Metric::P99 => "p99 ",
        Metric::ServerCpu => "server CPU ",
        Metric::ClientCpu => "client CPU ",
        Metric::LeastShare => "least share ",
        Metric::BytesPerLock => "memory per lock ",
        Metric::MemoryGrowth => "memory ",
        Metric::KeyGrowth => "keys ",
    };
    let (reached, bound) = match verdict.rival {
        Some(rival) => (format!("{:.2}x {rival}", verdict.reached), format!("{}x", target.bound)),
        None => (show(target.metric, verdict.reached), show(target.metric, target.bound)),
    };
    let sign = if target.is_floor() { '≥' } else { '≤' };
    let outcome = if verdict.met { "met" } else { "**missed**" };
    Some(format!("{subject}{reached} ({sign} {bound}: {outcome})"))
}
