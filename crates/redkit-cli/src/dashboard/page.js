// Draws /data once a second. Keys and names are users' text, so they only ever become text nodes.

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const count = (number) => compact.format(number);
const percent = (part, whole) => (whole > 0 ? `${((100 * part) / whole).toFixed(1)}%` : "–");
const bytes = (size) => (size < 2 ** 20 ? `${Math.round(size / 2 ** 10)} KiB` : `${(size / 2 ** 20).toFixed(1)} MiB`);

function time(micros) {
  if (micros == null) return "–";
  const [unit, size] = micros < 1e3 ? ["µs", 1] : micros < 1e6 ? ["ms", 1e3] : ["s", 1e6];
  return `${count(micros / size)} ${unit}`;
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(text);
  return made;
}

// A column is [title, class, function from a row to its text].
function drawTable(id, columns, rows, whenEmpty) {
  const line = (tag, text) => element("tr", "", ...columns.map((column) => element(tag, column[1], text(column))));
  const body = rows.map((row) => line("td", ([, , text]) => text(row)));
  byId(id).replaceChildren(...(rows.length ? [line("th", ([title]) => title), ...body] : [element("caption", "none", whenEmpty)]));
}

function drawChart(id, history, fields, format) {
  const [left, right, top, bottom] = [52, 596, 8, 130];
  const end = history.at(-1)?.at ?? 0;
  const span = Math.max(30, end - (history[0]?.at ?? 0));
  const highest = Math.max(1, ...history.flatMap((point) => fields.map((field) => point[field] ?? 0)));
  const step = 10 ** Math.floor(Math.log10(highest));
  const ceiling = Math.ceil(highest / step) * step;
  const x = (at) => right - ((end - at) / span) * (right - left);
  const y = (value) => bottom - (value / ceiling) * (bottom - top);
  const grid = [0, ceiling / 2, ceiling].flatMap((value) => [
    shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value ? format(value) : "0"),
  ]);
  const lines = fields.map((field, place) => {
    const points = history.filter((point) => point[field] != null).map((point) => `${x(point.at)},${y(point[field])}`);
    return shape("polyline", { points: points.join(" "), class: ["first", "second"][place] });
  });
  const times = [
    shape("text", { x: left, y: 146 }, `${Math.round(span)} s ago`),
    shape("text", { x: right, y: 146, "text-anchor": "end" }, "now"),
  ];
  byId(id).replaceChildren(...grid, ...lines, ...times);
}

const total = (names, ...outcomes) =>
  sum(names.flatMap((name) => outcomes.map((outcome) => name.totals[outcome] ?? name.errors[outcome] ?? 0)));

// Each share is [its title, the patterns that have it, the outcomes that count, the outcomes that do not].
const SHARES = [
  ["Cache hits", ["cache"], ["hit", "near_hit", "stale", "absent"], ["miss"]],
  ["Repeats intercepted", ["idempotency", "dedup"], ["repeated", "in_progress"], ["first"]],
  ["Refused by limits", ["limit"], ["denied"], ["allowed"]],
];

function share(names, [, patterns, yes, no]) {
  const concerned = names.filter((name) => patterns.includes(name.pattern));
  return percent(total(concerned, ...yes), total(concerned, ...yes, ...no));
}

const listed = (counts) =>
  Object.entries(counts).sort((a, b) => b[1] - a[1]).map(([outcome, calls]) => `${count(calls)} ${outcome.replaceAll("_", " ")}`).join(", ");

function drawHeadlines({ names, history }) {
  const lost = total(names, "lost", "lease_lost");
  const errors = sum(names.flatMap((name) => Object.values(name.errors)));
  const headlines = [
    ["Calls a second", count(Math.round(history.at(-1)?.call_rate ?? 0))],
    ...SHARES.map((one) => [one[0], share(names, one)]),
    ["Locks and leases lost", count(lost), lost],
    ["Errors", count(errors), errors],
  ];
  const tile = ([title, figure, alarming]) => element("div", "", element("dt", "", title), element("dd", alarming ? "alarm" : "", figure));
  byId("headlines").replaceChildren(...headlines.map(tile));
}

function draw(data) {
  byId("prefix").textContent = data.prefix;
  drawHeadlines(data);
  drawChart("calls", data.history, ["call_rate", "error_rate"], count);
  drawChart("latency", data.history, ["p50", "p99"], time);
  const ownShare = (name) => SHARES.filter((one) => one[1].includes(name.pattern)).map((one) => share([name], one)).join("");
  drawTable("names", [
    ["Pattern", "words", (name) => name.pattern],
    ["Name", "words", (name) => name.name],
    ["Calls/s", "figure", (name) => count(Math.round(name.call_rate))],
    ["Median", "figure", (name) => time(name.p50)],
    ["p99", "figure", (name) => time(name.p99)],
    ["Hit, repeat or refusal", "figure", ownShare],
    ["Outcomes", "words", (name) => listed(name.totals)],
    ["Errors", "words", (name) => element("span", "alarm", listed(name.errors))],
  ], data.names, "No client reports. Make yours with Redkit::builder(url, prefix).report().");
  const key = ["Key", "words", ([name]) => name];
  drawTable("hot", [key, ["Recent calls", "figure", ([, calls]) => count(calls)]], data.hot_keys, "No calls lately.");
  drawTable("big", [key, ["Size", "figure", ([, size]) => bytes(size)]], data.big_values, "Nothing of 64 KiB or more was written.");
  const depths = ["Ready", "Delayed", "Running", "Dead"].map((title, place) => [title, "figure", ([, depth]) => count(depth[place])]);
  drawTable("queues", [["Name", "words", key[2]], ...depths], data.queues, "No client uses a queue.");
}

function tell(text, alarming) {
  Object.assign(byId("status"), { textContent: text, className: alarming ? "alarm" : "" });
}

async function refresh() {
  try {
    const data = await (await fetch("data")).json();
    draw(data);
    tell(data.trouble ?? `${data.clients} ${data.clients === 1 ? "client" : "clients"} reporting`, data.trouble);
  } catch {
    tell("redkit dashboard has stopped; these figures are old.", true);
  }
  setTimeout(refresh, 1000);
}

refresh();
