// The head of the page, the controls, and the first drawing.

const FIRST_SELECTED = 4;

function bestCard() {
  const mergedRuns = view.grouped ? [...runsByGroup.values()] : allRuns.map((run) => [run]);
  const candidates = mergedRuns.filter((runs) => view.metric && scores(runs).length);
  if (!candidates.length) return [];
  const sign = view.metric.minimize ? -1 : 1;
  const best = candidates.reduce((leader, runs) => (sign * mean(scores(runs)) > sign * mean(scores(leader)) ? runs : leader));
  const values = scores(best);
  const title = values.length > 1
    ? `Best mean ${view.metric.name}, over ${counted(values.length, "run")}`
    : `Best ${view.metric.name}, experiment ${data.runs.id[best.find((run) => scores([run]).length)]}`;
  return [card(title, measured(mean(values)), element("span", { className: "muted" }, configLabel(best[0])))];
}

function card(title, ...figure) {
  return element("div", { className: "card" }, element("span", { className: "muted" }, title), element("strong", {}, ...figure));
}

function drawCards() {
  const states = [...groupBy(data.runs.state, (state) => state)].sort((a, b) => b[1].length - a[1].length);
  const counts = states.map(([state, runs]) =>
    Object.assign(card(state.toLowerCase(), runs.length.toLocaleString("en")), { style: `color: ${stateColour(state)}` }));
  find("#cards").replaceChildren(...bestCard(), ...counts);
}

function drawHead() {
  const batches = new Set(data.runs.batch).size;
  const written = new Date(data.written * 1000).toISOString().slice(0, 16).replace("T", " ");
  find("#summary").textContent = `${counted(allRuns.length, "experiment")} · ${counted(runsByGroup.size, "config")} · ` +
    `${batches} batch${batches === 1 ? "" : "es"} · written ${written} UTC by seml-like`;
  const fixed = data.fixed.map(([name, value]) => `${name}=${value}`);
  const summary = fixed.slice(0, 8).join(", ") + (fixed.length > 8 ? `, and ${fixed.length - 8} more` : "");
  Object.assign(find("#fixed"), { textContent: summary && `The same in all: ${summary}`, title: fixed.join("\n") });
  note("results", data.numbersLeftOut && `This file leaves out ${counted(data.numbersLeftOut, "more column")} of numbers.`);
}

function rankAnew() {
  Object.assign(table, { sortBy: null, page: 0 });
  find("#minimize").checked = view.metric?.minimize;
  drawCards();
  drawTable();
}

function selectBest() {
  view.selected = new Set(table.rows.slice(0, FIRST_SELECTED).flat());
  drawTable();
  drawCurves();
}

function turnPage(pages) {
  table.page += pages;
  drawTable();
}

function connectControls() {
  const on = (selector, event, handle) => find(selector).addEventListener(event, ({ target }) => handle(target));
  find("#metric").append(...data.numbers.map((number) => element("option", {}, number.name)));
  find("#metric").parentNode.hidden = find("#minimize").parentNode.hidden = !view.metric;
  find("#grouped").checked = view.grouped;
  find("#grouped").parentNode.hidden = runsByGroup.size === allRuns.length;

  on("#filter", "input", ({ value }) => {
    applyFilter(value);
    drawTable();
    drawParameters();
  });
  on("#metric", "change", ({ selectedIndex }) => {
    view.metric = data.numbers[selectedIndex];
    rankAnew();
    drawParameters();
  });
  on("#minimize", "change", ({ checked }) => {
    view.metric.minimize = checked;
    rankAnew();
  });
  on("#grouped", "change", ({ checked }) => {
    view.grouped = checked;
    rankAnew();
    drawCurves();
  });
  on("#clear", "click", () => {
    view.selected.clear();
    drawTable();
    drawCurves();
  });
  on("#logarithmic", "change", drawCurves);
  on("#previous", "click", () => turnPage(-1));
  on("#next", "click", () => turnPage(1));
}

drawHead();
connectControls();
rankAnew();
selectBest();
drawParameters();
drawFailures();
drawTimeline();
drawResources();
