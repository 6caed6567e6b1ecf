// Learning curves of the selected runs: a line for each run, or a mean and a band for each config.

const MOST_LINES = 40;

function selectedLines() {
  const lines = groupBy([...view.selected], (run) => (view.grouped ? data.runs.group[run] : run));
  return [...lines.values()].map((runs, index) => ({
    runs,
    colour: PALETTE[index % PALETTE.length],
    label: `${configLabel(runs[0])} (${runs.length > 1 ? counted(runs.length, "run") : `id ${data.runs.id[runs[0]]}`})`,
  }));
}

// A mean is taken where every run that spans the step has a point, since thinned runs need not share all steps.
function band(curves) {
  const valuesAt = new Map();
  for (const [steps, values] of curves) {
    for (const [step, value] of new Map(steps.map((each, index) => [each, values[index]]))) {
      if (!valuesAt.has(step)) valuesAt.set(step, []);
      valuesAt.get(step).push(value);
    }
  }
  const spanning = (step) => curves.filter(([steps]) => steps[0] <= step && step <= steps.at(-1)).length;
  const every = [...valuesAt.keys()].sort((first, second) => first - second);
  const shared = every.filter((step) => valuesAt.get(step).length >= spanning(step));
  // Seeds that log at different steps have almost none in common, so each point stands for those that have it.
  const steps = shared.length * 4 >= every.length / curves.length ? shared : every;
  const finite = steps.map((step) => valuesAt.get(step).filter(isNumber));
  return { steps, centre: finite.map(mean), spread: finite.map(deviation) };
}

function lineTraces({ runs, colour, label }, byId) {
  const curves = runs.map((run) => byId[data.runs.id[run]]).filter(Boolean);
  if (!curves.length) return [];
  const { steps, centre, spread } = band(curves);
  const line = {
    x: steps, y: centre, mode: steps.length > 1 ? "lines" : "markers", line: { color: colour, width: 2 },
    marker: { color: colour }, text: literal(label), hoverinfo: "x+y+text",
  };
  if (curves.length === 1) return [line];
  const drawn = [...steps.keys()].filter((index) => centre[index] !== null);
  const edge = (sign) => ({
    x: drawn.map((index) => steps[index]), y: drawn.map((index) => centre[index] + sign * spread[index]),
    mode: "lines", line: { width: 0 }, hoverinfo: "skip",
  });
  return [edge(-1), { ...edge(1), fill: "tonexty", fillcolor: `${colour}2b` }, line];
}

function drawCurves() {
  const every = selectedLines();
  const lines = every.slice(0, MOST_LINES);
  const type = find("#logarithmic").checked ? "log" : "linear";
  const figures = data.curves.series
    .map(([name, byId]) => ({
      traces: lines.flatMap((line) => lineTraces(line, byId)),
      layout: { xaxis: axis("step"), yaxis: axis(name, { type }) },
    }))
    .filter((figure) => figure.traces.length);
  const entries = lines.map(({ runs, colour, label }) => {
    const hasCurve = data.curves.series.some(([, byId]) => runs.some((run) => byId[data.runs.id[run]]));
    return element("li", {}, element("i", { style: `background: ${colour}` }), label, hasCurve ? "" : ": no curve");
  });
  find("#legend").replaceChildren(...(data.curves.series.length ? entries : []));
  drawPlots("curves", figures);
  note(
    "curves",
    data.curves.series.length ? "Tick rows of the table to draw them." : "These experiments logged no metrics.",
    figures.length && lines.some((line) => line.runs.length > 1) && "A band is the mean ± one standard deviation over seeds.",
    every.length > lines.length && `Only the first ${MOST_LINES} selected are drawn.`,
    ...data.curves.notes,
  );
}
