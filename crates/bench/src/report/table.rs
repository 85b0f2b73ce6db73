//! Markdown, padded so that it also reads well in a terminal.

use super::show;
use crate::cores::Cores;
use crate::race::{Finish, HAND, Role, Schedule, Standing};
use crate::sample::{Metric, Moment};
use crate::target::Target;

const COLUMNS: [(Metric, &str); 5] = [
    (Metric::Rate, "Calls/s"),
    (Metric::P50, "p50"),
    (Metric::P99, "p99"),
    (Metric::ServerCpu, "Server CPU"),
    (Metric::ClientCpu, "Client CPU"),
];

pub fn head(server: &str, schedule: &Schedule, cores: &Cores, brief: bool) -> String {
    let placing = if cores.are_pinned() { "pinned to different cores" } else { "not pinned" };
    let method = format!(
        "{server}; server and client {placing}; medians of {} interleaved rounds of {:?}. \
         CPU is per call, and a batch counts as one call for each id.\n\n",
        schedule.rounds, schedule.round,
    );
    if brief {
        return method
            + "| Workload | Callers | redkit, calls/s | Hand-written | Result |\n| --- | --: | --: | --: | --- |\n";
    }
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

/// One line for a row. A ratio with no name is to the hand-written code.
pub fn brief(finish: &Finish) -> String {
    let figure = |standing: &Standing, metric| standing.sample.get(metric).map(|figure| show(metric, figure));
    let rate = |role| {
        let standing = finish.standings.iter().find(|standing| standing.role == role);
        standing
            .and_then(|standing| figure(standing, Metric::Rate))
            .map(|rate| rate + " ")
            .unwrap_or_default()
    };
    let results = finish.standings.iter().filter_map(|standing| match standing.role {
        _ if standing.failed() => Some(format!("{} {}", standing.name, remark(finish, standing))),
        Role::Redkit if finish.row.targets.is_empty() => {
            Some(format!("p50 {}, p99 {}", figure(standing, Metric::P50)?, figure(standing, Metric::P99)?))
        }
        Role::Redkit => Some(remark(finish, standing).replace(&format!(" {HAND}"), "")),
        Role::Unranked => Some(format!(
            "{} {}, {}",
            standing.name,
            figure(standing, Metric::Rate)?,
            remark(finish, standing)
        )),
        Role::Yardstick | Role::Crate => None,
    });
    let result = results.filter(|result| !result.is_empty()).collect::<Vec<_>>().join("; ");
    let (row, ours, hand) = (&finish.row, rate(Role::Redkit), rate(Role::Yardstick));
    format!("| {} | {} | {ours}| {hand}| {result} |\n", row.name, row.load.callers)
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
        text += &timeline(&standing.sample.timeline);
    }
    text
}

fn timeline(moments: &[Moment]) -> String {
    let line = |title: &str, cell: fn(&Moment) -> String| {
        format!("| {title} | {} |\n", moments.iter().map(cell).collect::<Vec<_>>().join(" | "))
    };
    [
        "\n".to_owned(),
        line("Peak, up to second", |moment| format!("{:.0}", moment.seconds)),
        line("---", |_| "--:".to_owned()),
        line("Client, MB", |moment| format!("{:.1}", moment.client_bytes / 1e6)),
        line("Server, MB", |moment| format!("{:.1}", moment.server_bytes / 1e6)),
        line("Keys, thousands", |moment| format!("{:.0}", moment.keys / 1e3)),
    ]
    .concat()
}

fn line(title: &str, callers: &str, name: &str, figures: [String; 5], remark: &str) -> String {
    let figures = figures.map(|figure| format!("{figure:>10}")).join(" | ");
    format!("| {title:<48} | {callers:>7} | {name:<16} | {figures} | {remark} |\n")
}

fn remark(finish: &Finish, standing: &Standing) -> String {
    let flaw = standing.sample.flaw.as_ref().map(|flaw| flaw.replace(['|', '\n'], " "));
    match (standing.role, flaw) {
        (Role::Unranked, Some(flaw)) => format!("not ranked: {flaw}"),
        (Role::Unranked, None) => "not ranked".to_owned(),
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
        Metric::MemoryGrowth => "client memory ",
        Metric::ServerGrowth => "server memory ",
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
