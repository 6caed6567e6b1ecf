// The data, and what every section uses to show it. Stored text reaches the page only through `element` and `literal`.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

const PALETTE = ["#2563c9", "#e07b00", "#17936b", "#c93c68", "#7d55c7", "#0e9bb5", "#8a6d3b", "#5f6b7a"];
const STATE_COLOURS = {
  COMPLETED: "#17805f", RUNNING: "#0b84a0", PENDING: "#a06c00", STAGED: "#5f6b7a",
  FAILED: "#cf3b3b", KILLED: "#8f1d4f", INTERRUPTED: "#7d55c7", REQUEUED: "#c76a00",
};
const stateColour = (state) => (Object.hasOwn(STATE_COLOURS, state) ? STATE_COLOURS[state] : STATE_COLOURS.STAGED);

const isNumber = (value) => typeof value === "number";
const sum = (values) => values.reduce((total, value) => total + value, 0);
const mean = (values) => (values.length ? sum(values) / values.length : null);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function deviation(values) {
  const centre = mean(values);
  return values.length > 1 ? Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1)) : null;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

function evenSample(items, most) {
  if (items.length <= most) return items;
  return Array.from({ length: most }, (_, index) => items[Math.round((index * (items.length - 1)) / (most - 1))]);
}

function format(value) {
  if (value === null || value === undefined) return "";
  if (!isNumber(value) || Number.isInteger(value)) return String(value);
  const rounded = Number(value.toPrecision(5));
  return Math.abs(rounded) < 1e-4 ? rounded.toExponential() : String(rounded);
}

// Trailing zeros stay, so that the digits of a column line up.
const measured = (value, digits = 5) =>
  (isNumber(value) && !Number.isInteger(value) && Math.abs(value) < 10 ** digits ? value.toPrecision(digits) : format(value));

// Numbers sort before text, and text before nothing, in either direction.
function compare(first, second, direction = 1) {
  const kind = (value) => (isNumber(value) ? 0 : value === null ? 2 : 1);
  return kind(first) - kind(second) || direction * (first < second ? -1 : first > second ? 1 : 0);
}

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function note(section, ...sentences) {
  find(`#${section} .note`).textContent = sentences.filter(Boolean).join(" ");
}

// Plotly reads a part of HTML in every label.
function literal(text, width = 80) {
  const whole = String(text);
  const cut = whole.length > width ? `${whole.slice(0, width - 1)}…` : whole;
  return cut.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function axis(title, more = {}) {
  const text = { text: literal(title, 50), standoff: 8 };
  return { title: text, automargin: true, zeroline: false, gridcolor: "#edf0f4", exponentformat: "e", ...more };
}

// An axis of labels, placed at 0, 1, ... so that two labels which are cut to the same text stay apart.
function labelAxis(title, labels, more = {}) {
  const ticks = evenSample([...labels.keys()], 30);
  const ticktext = ticks.map((index) => literal(labels[index], 24));
  return axis(title, { tickvals: ticks, ticktext, showgrid: false, range: [-0.6, labels.length - 0.4], ...more });
}

// Plotly is the last script in the file, so that the table shows while it loads.
const plotlyLoaded = new Promise((resume) => addEventListener("DOMContentLoaded", resume));
const drawings = new Map();
let plotsInProgress = 0;

// Draws one figure at a time, so that the page answers meanwhile. A newer call for the section ends an older one.
async function drawPlots(section, figures) {
  const box = find(`#${section} .plots`);
  drawings.set(section, figures);
  plotsInProgress += 1;
  document.body.ariaBusy = "true";
  await plotlyLoaded;
  for (const extra of [...box.children].slice(figures.length)) {
    Plotly.purge(extra);
    extra.remove();
  }
  while (box.children.length < figures.length) box.append(element("div"));
  for (const [index, { traces, layout }] of figures.entries()) {
    await new Promise((resume) => setTimeout(resume));
    if (drawings.get(section) !== figures) break;
    const common = {
      height: 280, margin: { l: 56, r: 12, t: 24, b: 44 }, showlegend: false, hovermode: "closest",
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3b4654" },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    };
    const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]] };
    const target = box.children[index];
    target.style.height = `${layout.height ?? common.height}px`;
    await Plotly.react(target, traces, { ...common, ...layout }, config);
  }
  plotsInProgress -= 1;
  document.body.ariaBusy = String(plotsInProgress > 0);
}

// A run is its index in the columns of `data`. A config is the runs that differ only in their seed.
const allRuns = [...data.runs.id.keys()];
const runsByGroup = groupBy(allRuns, (run) => data.runs.group[run]);
const isCompleted = (run) => data.runs.state[run] === "COMPLETED";

const view = {
  metric: data.numbers[0] ?? null,
  grouped: runsByGroup.size < allRuns.length && runsByGroup.size > 1,
  matching: allRuns,
  selected: new Set(),
};

function scores(runs, number = view.metric) {
  return runs.filter(isCompleted).map((run) => number.values[run]).filter(isNumber);
}

function configLabel(run) {
  const own = data.parameters.filter((parameter) => parameter.groups && parameter.values[run] !== null);
  return own.map((parameter) => `${parameter.name}=${format(parameter.values[run])}`).join(", ") || "all runs";
}
