// How the jobs ran: failures, the timeline and resource use. These ignore the table's filter.

const MOST_NODES = 15;
const MOST_BARS = 2000;
const CAUSE_COLOURS = ["#cf3b3b", "#e07b00", "#7d55c7", "#2563c9", "#8f1d4f", "#8a6d3b", "#0e9bb5", "#5f6b7a"];

const attempts = data.attempts.id.map((_, index) =>
  Object.fromEntries(Object.entries(data.attempts).map(([name, values]) => [name, values[index]])));

const spaced = (cause) => cause.replaceAll("_", " ");

function scaleOf(largest, units) {
  return units.findLast(([size]) => largest >= size) ?? units[0];
}

const BYTES = [[2 ** 20, "MiB"], [2 ** 30, "GiB"], [2 ** 40, "TiB"]];
const SECONDS = [[1, "s"], [60, "min"], [3600, "h"]];

function amount(value, units) {
  if (value === null) return "–";
  const [size, unit] = scaleOf(value, units);
  return `${Number((value / size).toFixed(1))} ${unit}`;
}

function failureFigure(title, labels, countIn, height) {
  const traces = data.failures.map((failure, index) => ({
    type: "bar", orientation: "h", name: literal(spaced(failure.cause)), width: 0.6, hoverinfo: "x+name",
    y: [...labels.keys()], x: labels.map((label) => countIn(failure, label) || null),
    marker: { color: CAUSE_COLOURS[index % CAUSE_COLOURS.length] },
  }));
  const largest = Math.max(...labels.map((label) => sum(data.failures.map((failure) => countIn(failure, label)))));
  const xaxis = axis(title, largest < 8 ? { dtick: 1 } : {});
  const yaxis = labelAxis("", labels, { range: [labels.length - 0.4, -0.6], ticklabelstandoff: 6 });
  return { traces, layout: { barmode: "stack", height, xaxis, yaxis } };
}

function evidenceOf({ id, attempt, latest, node, detail, evidence }) {
  const where = `${id}, attempt ${attempt}${node ? ` on ${node}` : ""}${latest ? "" : " (since retried or reset)"}`;
  const said = evidence.flatMap(([witness, text]) => [element("dt", {}, spaced(witness)), element("dd", {}, text)]);
  const summary = element("summary", {}, `Experiment ${where}`, element("span", { className: "muted" }, ` ${detail}`));
  return element("details", {}, summary, element("dl", {}, ...said));
}

function drawFailures() {
  if (!data.failures.length) return note("failures", "No attempt has failed.");
  const byNode = groupBy(data.failures.flatMap((failure) => failure.nodes), (node) => node);
  const nodes = [...byNode].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_NODES).map(([node]) => node);
  const causes = data.failures.map((failure) => spaced(failure.cause));
  const height = 80 + 28 * Math.max(nodes.length, causes.length);
  drawPlots("failures", [
    failureFigure("failed attempts by cause", causes, (each, cause) => (spaced(each.cause) === cause ? each.nodes.length : 0), height),
    failureFigure("failed attempts by node", nodes, (each, node) => each.nodes.filter((own) => own === node).length, height),
  ]);
  for (const { cause, nodes: where, examples } of data.failures) {
    const shown = examples.length < where.length ? `; evidence for ${examples.length} of them` : "";
    const count = element("span", { className: "muted" }, ` ${counted(where.length, "attempt")}${shown}`);
    const [first, rest] = [examples.slice(0, 3).map(evidenceOf), examples.slice(3).map(evidenceOf)];
    const more = element("details", {}, element("summary", { className: "muted" }, `${rest.length} more`), ...rest);
    find("#evidence").append(element("h3", {}, spaced(cause), count), ...first, rest.length ? more : "");
  }
  note("failures", byNode.size > nodes.length && `The ${nodes.length} worst of ${byNode.size} nodes are drawn.`);
}

function drawTimeline() {
  const started = attempts.filter((attempt) => attempt.start !== null);
  if (!started.length) return note("timeline", "No attempt has started.");
  // Thinned by state, so that rare failures stay in view.
  const byState = groupBy(started, (attempt) => attempt.state);
  const shown = [...byState].map(([state, those]) => [state, evenSample(those, Math.floor(MOST_BARS / byState.size))]);
  const ids = [...new Set(started.map((attempt) => attempt.id))];
  const rows = new Map(ids.map((id, index) => [id, index]));
  const height = Math.min(460, 130 + 12 * ids.length);
  const width = Math.max(2, Math.min(10, (0.7 * (height - 70)) / ids.length));
  const traces = shown.map(([state, those]) => {
    const ends = (valuesOf) => those.flatMap((attempt) => [...valuesOf(attempt), null]);
    const label = (each) => literal(`id ${each.id}, attempt ${each.attempt}, ${each.node ?? "no node"}: ${each.cause ?? state}`);
    return {
      name: literal(state.toLowerCase()), mode: "lines+markers", hoverinfo: "x+text",
      line: { color: stateColour(state), width },
      // An attempt too short for its line to show still has this tick.
      marker: { symbol: "line-ns", size: width * 0.7, line: { color: stateColour(state), width: 1.5 } },
      x: ends((each) => [each.start, each.stop].map((time) => new Date(time * 1000).toISOString())),
      y: ends((each) => [rows.get(each.id), rows.get(each.id)]),
      text: ends((each) => [label(each), label(each)]),
    };
  });
  const ticks = evenSample([...ids.keys()], 12);
  const yaxis = axis("experiment", { tickvals: ticks, ticktext: ticks.map((row) => ids[row]), autorange: "reversed", showgrid: false });
  drawPlots("timeline", [{ traces, layout: { height, showlegend: true, xaxis: axis("time (UTC)", { type: "date" }), yaxis } }]);
  const drawn = sum(shown.map(([, those]) => those.length));
  note("timeline", drawn < started.length &&
    `Thinned to ${drawn.toLocaleString("en")} of ${counted(started.length, "attempt")}, ` +
    "state by state, so rare states look more common than they are.");
}

function usageRow(batch) {
  const against = ({ largest, requested }, show) => `${show(largest)} of ${show(requested)}`;
  return [
    format(batch.batch_id),
    batch.measured.toLocaleString("en") + (batch.experiments_per_job > 1 ? ` (${batch.experiments_per_job} to a job)` : ""),
    against(batch.memory_bytes, (value) => amount(value, BYTES)),
    against(batch.seconds, (value) => amount(value, SECONDS)),
    against(batch.cpus, (value) => (value === null ? "–" : Number(value.toFixed(1)))),
    ["out_of_memory", "time_limit"].filter((cause) => batch[cause]).map((cause) => `${batch[cause]} ${spaced(cause)}`).join(", ") || "none",
    Object.entries(batch.suggested).map(([option, value]) => `${option}: ${value}`).join(", "),
  ];
}

function histogram(title, field, units) {
  const known = attempts.filter((attempt) => isNumber(attempt[field]));
  const largest = known.reduce((most, attempt) => Math.max(most, attempt[field]), 0);
  const [size, unit] = scaleOf(largest, units);
  const end = (1.05 * largest) / size;
  const traces = [...groupBy(known, (attempt) => attempt.state)].map(([state, those]) => ({
    type: "histogram", name: literal(state.toLowerCase()), x: those.map((attempt) => attempt[field] / size),
    xbins: { start: 0, end, size: end / 30 }, marker: { color: stateColour(state) }, hoverinfo: "y+name",
  }));
  const xaxis = axis(`${title} (${unit})`, { range: [0, end] });
  const yaxis = axis("attempts", known.length < 30 ? { dtick: Math.ceil(known.length / 6) } : {});
  return { traces, layout: { height: 240, barmode: "stack", bargap: 0.08, showlegend: traces.length > 1, xaxis, yaxis } };
}

function drawResources() {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  find("#usage").hidden = !data.usage.length;
  find("#usage thead").append(row("th", ["batch", "runs", "memory", "time", "CPUs", "limits reached", "suggested request"]));
  find("#usage tbody").append(...data.usage.map((batch) => row("td", usageRow(batch))));
  const figures = [histogram("peak memory", "peak_memory_bytes", BYTES), histogram("run time", "seconds", SECONDS)];
  drawPlots("resources", figures.filter((figure) => figure.traces.length));
  note("resources", data.usage.length
    ? "The table sets the largest use against the request, over the runs that completed or reached a limit."
    : "No run has completed or reached a limit yet.");
}
