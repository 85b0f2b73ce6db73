//! An SVG bar chart of calls a second, each row scaled to its fastest contender.

use super::show;
use crate::race::{Finish, Role};
use crate::sample::Metric;

const WIDTH: u32 = 720;
const MARGIN: u32 = 16;
const LINE: u32 = 18;
const BAR_START: u32 = 140;
const LONGEST_BAR: f64 = 510.0;

pub fn draw(finishes: &[Finish]) -> String {
    let mut y = MARGIN + LINE;
    let mut body = text(MARGIN, y, "", "Calls a second; each workload has its own scale");
    for finish in finishes {
        let bars: Vec<_> = finish
            .standings
            .iter()
            .filter(|standing| standing.role != Role::Unranked && !standing.failed())
            .filter_map(|standing| Some((standing, standing.sample.get(Metric::Rate)?)))
            .collect();
        let Some(top) = bars.iter().map(|&(_, rate)| rate).reduce(f64::max) else { continue };
        y += LINE * 3 / 2;
        body += &text(MARGIN, y, r#" font-weight="600""#, &finish.row.title());
        for (standing, rate) in bars {
            y += LINE;
            let length = (rate / top * LONGEST_BAR).ceil() as u32;
            let colour = match standing.role {
                Role::Redkit => "#c6302b",
                Role::Yardstick => "#b6bec7",
                Role::Crate | Role::Unranked => "#5d6b7a",
            };
            body += &text(BAR_START - 8, y, r#" text-anchor="end""#, standing.name);
            body += &format!(
                "<rect x=\"{BAR_START}\" y=\"{}\" width=\"{length}\" height=\"13\" fill=\"{colour}\"/>\n",
                y - 11,
            );
            body += &text(BAR_START + length + 6, y, "", &show(Metric::Rate, rate));
        }
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%" height="100%" fill="white"/>
{body}</svg>
"##,
        height = y + MARGIN,
    )
}

fn text(x: u32, y: u32, attributes: &str, content: &str) -> String {
    let content = content.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x}\" y=\"{y}\"{attributes}>{content}</text>\n")
}
