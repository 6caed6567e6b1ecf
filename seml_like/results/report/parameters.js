// The metric against each parameter, for the completed runs that pass the filter.

const MOST_PARAMETER_PLOTS = 12;
const MOST_DOTS = 600;
const MOST_BOXES = 12;

function parameterFigure(parameter, runs, dotted) {
  const valueOf = (run) => parameter.values[run];
  const levels = [...new Set(runs.map(valueOf))].sort((first, second) => compare(first, second));
  const y = (those) => those.map((run) => view.metric.values[run]);
  const dots = {
    y: y(dotted), mode: "markers", hoverinfo: "y+text",
    text: dotted.map((run) => literal(`id ${data.runs.id[run]}: ${configLabel(run)}`)),
    marker: { color: PALETTE[0], size: dotted.length > 200 ? 4 : 7, opacity: dotted.length > 200 ? 0.4 : 0.65 },
  };
  const yaxis = axis(view.metric.name);
  const numbers = levels.filter(isNumber);
  if (levels.length > MOST_BOXES && levels.every((level) => isNumber(level) || level === null)) {
    // Values drawn on a log scale crowd at the low end of a linear one.
    const isLog = numbers[0] > 0 && numbers[numbers.length >> 1] < numbers.at(-1) / 5;
    const xaxis = axis(parameter.name, isLog ? { type: "log", dtick: numbers.at(-1) / numbers[0] > 50 ? 1 : "D2" } : {});
    return { traces: [{ ...dots, x: dotted.map(valueOf) }], layout: { xaxis, yaxis } };
  }
  const places = new Map(levels.map((level, index) => [level, index]));
  const place = (run) => places.get(valueOf(run));
  const jitter = (run) => (((run * 0.618034) % 1) - 0.5) * 0.3;
  const boxes = {
    type: "box", x: runs.map(place), y: y(runs), boxpoints: false, width: 0.5, hoverinfo: "y",
    line: { color: "#8794a5", width: 1 }, fillcolor: "#eef2f8",
  };
  const labels = levels.map((level) => (level === null ? "(not set)" : format(level)));
  return {
    traces: [...(levels.length > 4 * MOST_BOXES ? [] : [boxes]), { ...dots, x: dotted.map((run) => place(run) + jitter(run)) }],
    layout: { xaxis: labelAxis(parameter.name, labels), yaxis },
  };
}

function drawParameters() {
  find("#parameters h2").textContent = `${view.metric?.name ?? "Metric"} against each parameter`;
  const runs = view.metric ? view.matching.filter((run) => scores([run]).length) : [];
  const parameters = runs.length ? data.parameters.filter((parameter) => parameter.groups) : [];
  const byScore = [...runs].sort((first, second) => view.metric.values[first] - view.metric.values[second]);
  const dotted = evenSample(byScore, MOST_DOTS);
  const plotted = parameters.slice(0, MOST_PARAMETER_PLOTS);
  drawPlots("parameters", plotted.map((parameter) => parameterFigure(parameter, runs, dotted)));
  note(
    "parameters",
    parameters.length ? "A dot is a completed run that passes the filter." : "No parameter varies among completed runs with a value.",
    dotted.length < runs.length &&
      `Dots are thinned to ${MOST_DOTS} of ${counted(runs.length, "run")}, evenly by rank; boxes use them all.`,
    plotted.length < parameters.length && `Only ${plotted.length} of ${parameters.length} parameters are drawn.`,
  );
}
