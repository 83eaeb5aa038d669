"use strict";
// Users' text reaches the page only through textContent, or through escaped() for Plotly's labels.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = data.x.length;
const LISTED = 50;
const MOST_WITHOUT_WEBGL = 8000;
const MOST_LABELS = 40;
const MOST_SERIES = 8;

// The documents lie topic by topic, the most typical first.
const topicOf = new Int32Array(count);
data.topics.reduce((start, topic, index) => {
  topicOf.fill(index, start, start + topic.shown);
  topic.start = start;
  topic.title = `${topic.number} ${topic.name || topic.words.slice(0, 2).join(" ")}`;
  return start + topic.shown;
}, 0);

const chosen = new Set();
let matches = data.topics.map(topic => Array.from({ length: topic.shown }, (_, n) => topic.start + n));
const everything = matches;

const hasWebGl = count > MOST_WITHOUT_WEBGL && Boolean(document.createElement("canvas").getContext("webgl"));
const isShown = index => !chosen.size || chosen.has(index);
const byFound = () => [...matches.keys()].sort((a, b) => matches[b].length - matches[a].length);
const number = value => value.toLocaleString("en");
const escaped = text => text.replace(/[&<>]/g, mark => `&#${mark.charCodeAt(0)};`);
const folded = text => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").normalize().toLowerCase();

function element(name, text, ...children) {
  const made = document.createElement(name);
  made.textContent = text;
  made.append(...children);
  return made;
}

function card(topic, heading, details, text) {
  const made = element("article", "", element("b", heading), element("small", details), element("div", text));
  made.style.borderColor = topic.colour;
  return made;
}

function documentCard(row, most) {
  const topic = data.topics[topicOf[row]];
  const values = data.columns.filter(([, all]) => all[row]).map(([name, all]) => `${name}: ${all[row]}`);
  const text = data.texts[row];
  const details = ["", topic.title, ...values].join(" · ");
  return card(topic, data.ids[row], details, text.length > most ? `${text.slice(0, most)}…` : text);
}

function showTip(content, event) {
  const tip = byId("tip");
  tip.replaceChildren(content);
  tip.hidden = false;
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth), 0)}px`;
  tip.style.top = `${Math.max(Math.min(event.clientY + 14, innerHeight - tip.offsetHeight), 0)}px`;
}

// The map

const median = values => Float64Array.from(values).sort()[values.length >> 1];

// The document nearest to a topic's median. The median itself may lie between its parts.
function middle(rows) {
  const [x, y] = [data.x, data.y].map(values => median(rows.map(row => values[row])));
  const distance = row => Math.hypot(data.x[row] - x, data.y[row] - y);
  const nearest = rows.reduce((best, row) => (distance(row) < distance(best) ? row : best), rows[0]);
  return { x: data.x[nearest], y: data.y[nearest] };
}

const labels = data.topics.map((topic, index) => ({
  ...middle(everything[index]),
  yshift: 15,
  text: escaped([...topic.title].slice(0, 24).join("")),
  showarrow: false,
  font: { size: 11 },
  bgcolor: "rgba(255,255,255,.82)",
  bordercolor: topic.colour,
}));

function thinned(rows, total) {
  const step = hasWebGl ? 1 : Math.ceil(total / MOST_WITHOUT_WEBGL);
  return step > 1 ? rows.filter((_, n) => n % step === 0) : rows;
}

function trace(rows, marker, hoverinfo) {
  const along = values => Float32Array.from(rows, row => values[row]);
  const type = hasWebGl ? "scattergl" : "scatter";
  return { type, mode: "markers", x: along(data.x), y: along(data.y), marker, hoverinfo };
}

let drawn = [];

function drawMap(total) {
  const size = Math.max(2, Math.min(11, 330 / Math.sqrt(total + count / 10)));
  drawn = matches.map((rows, index) => (isShown(index) ? thinned(rows, total) : []));
  const rest = total < count ? thinned(everything.flat(), count) : [];
  const traces = [
    trace(rest, { color: "#dde3ea", size: Math.min(size, 4) }, "skip"),
    ...drawn.map((rows, index) => trace(rows, { color: data.topics[index].colour, size, opacity: 0.8 }, "none")),
  ];
  const annotations = labels
    .map((label, index) => [label, drawn[index].length])
    .filter(([, points]) => points)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_LABELS)
    .map(([label]) => label);
  const layout = {
    xaxis: { visible: false },
    yaxis: { visible: false },
    margin: { l: 6, r: 6, t: 6, b: 6 },
    showlegend: false,
    dragmode: "pan",
    hovermode: "closest",
    uirevision: "keep the zoom",
    height: byId("map").clientHeight,
    annotations,
  };
  const modeBarButtons = [["zoomIn2d", "zoomOut2d", "autoScale2d", "toImage"]];
  const config = { scrollZoom: true, displaylogo: false, modeBarButtons };
  return Plotly.react("map", traces, layout, config);
}

const rowAt = ({ points: [point] }) => drawn[point.curveNumber - 1][point.pointNumber];

// Topics over time

let series = [];

// The largest topics, and the largest of the last period, have a colour each, and the rest share a grey.
function drawTime() {
  const { periods, periodOf, column, unit } = data.time;
  const tally = indices => {
    const counts = periods.map(() => 0);
    for (const index of indices) {
      const { size, shown } = data.topics[index];
      for (const row of matches[index]) if (periodOf[row] >= 0) counts[periodOf[row]] += size / shown;
    }
    return counts.map(Math.round);
  };
  const ranked = byFound().filter(index => isShown(index) && matches[index].length);
  const tallies = new Map(ranked.map(index => [index, tally([index])]));
  const last = Math.max(...ranked.map(index => tallies.get(index).findLastIndex(Boolean)));
  const latest = ranked.reduce((a, b) => (tallies.get(b)[last] > tallies.get(a)[last] ? b : a), ranked[0]);
  if (ranked.indexOf(latest) >= MOST_SERIES) ranked.splice(MOST_SERIES - 1, 0, ...ranked.splice(ranked.indexOf(latest), 1));
  const rest = ranked.length > MOST_SERIES + 1 ? ranked.splice(MOST_SERIES) : [];
  series = ranked.map(index => ({ ...data.topics[index], counts: tallies.get(index) }));
  if (rest.length) series.push({ title: `${rest.length} other topics`, colour: "#cbd5e1", counts: tally(rest) });
  const traces = series.map(({ title, colour, counts }) => ({
    type: "bar",
    name: escaped([...title].slice(0, 24).join("")),
    x: periods,
    y: counts,
    marker: { color: colour, line: { color: "white", width: periods.length > 60 ? 0 : 0.5 } },
    hoverinfo: "none",
  }));
  const layout = {
    title: { text: escaped(`Documents a ${unit}, by ${column}`), font: { size: 13 }, x: 0.012 },
    xaxis: { type: "category", nticks: 12, automargin: true, fixedrange: true },
    yaxis: { automargin: true, fixedrange: true },
    margin: { l: 40, r: 10, t: 28, b: 24 },
    barmode: "stack",
    hovermode: "closest",
    showlegend: true,
    legend: { font: { size: 11 }, itemclick: false, itemdoubleclick: false },
  };
  return Plotly.react("time", traces, layout, { responsive: true, displayModeBar: false });
}

// The lists

const buttons = data.topics.map((topic, index) => {
  const heading = `${topic.number} ${topic.name}${topic.isNew ? " (new)" : ""}`;
  const parts = [element("small", ""), element("b", heading), element("div", topic.words.join(", "))];
  const button = element("button", "", ...parts);
  button.style.borderColor = topic.colour;
  button.onclick = () => {
    if (!chosen.delete(index)) chosen.add(index);
    update();
  };
  return button;
});

function listDocuments() {
  const lists = matches.filter((_, index) => isShown(index));
  const rows = [];
  for (let rank = 0; rank < LISTED && rows.length < LISTED; rank++) {
    rows.push(...lists.filter(list => rank < list.length).map(list => list[rank]));
  }
  byId("documents").replaceChildren(...rows.slice(0, LISTED).map(row => documentCard(row, 240)));
}

function update() {
  const isSearch = matches !== everything;
  const total = matches.reduce((sum, rows, index) => sum + (isShown(index) ? rows.length : 0), 0);
  buttons.forEach((button, index) => {
    const found = matches[index].length;
    button.setAttribute("aria-pressed", chosen.has(index));
    button.classList.toggle("idle", !isShown(index) || !found);
    button.firstChild.textContent = isSearch ? `${number(found)} found` : number(data.topics[index].size);
  });
  const order = (isSearch ? byFound() : [...buttons.keys()]).map(index => buttons[index]);
  if (order.some((button, place) => byId("topics").children[place] !== button)) {
    byId("topics").replaceChildren(...order);
    byId("topics").scrollTop = 0;
  }
  byId("status").textContent = `${number(total)} of ${number(count)} documents`;
  listDocuments();
  return Promise.all([drawMap(total), data.time && drawTime()]);
}

// Search

let haystacks;
let pending;

function search() {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  haystacks ??= data.texts.map((text, row) =>
    folded([text, data.ids[row], ...data.columns.map(([, all]) => all[row])].join(" ")));
  const holdsAll = row => words.every(word => haystacks[row].includes(word));
  matches = words.length ? everything.map(rows => rows.filter(holdsAll)) : everything;
  return update();
}

byId("search").oninput = () => {
  clearTimeout(pending);
  pending = setTimeout(search, count > MOST_WITHOUT_WEBGL ? 250 : 50);
};
byId("reset").onclick = () => {
  chosen.clear();
  byId("search").value = "";
  matches = everything;
  update().then(() => Plotly.relayout("map", { "xaxis.autorange": true, "yaxis.autorange": true }));
};

document.title = byId("title").textContent = data.title;
byId("time").hidden = !data.time;
byId("note").textContent = [
  "Near points are alike; long distances mean little. Scroll to zoom, and click a point to keep its text.",
  count < data.total && `This is a sample of the ${number(data.total)} documents, and counts over time are scaled up from it.`,
  data.unplaced && `${number(data.unplaced)} in no topic are left out.`,
  !hasWebGl && count > MOST_WITHOUT_WEBGL && "Without WebGL, only some points are drawn.",
  !data.texts.some(Boolean) && "The model holds no text; give the documents, or --texts, to show it.",
].filter(Boolean).join(" ");

update().then(() => {
  const hideTip = () => (byId("tip").hidden = true);
  byId("map").on("plotly_hover", hover => showTip(documentCard(rowAt(hover), 600), hover.event));
  byId("map").on("plotly_unhover", hideTip);
  byId("map").on("plotly_click", click => {
    byId("documents").prepend(documentCard(rowAt(click), Infinity));
    byId("documents").scrollTop = 0;
  });
  if (data.time) {
    byId("time").on("plotly_hover", ({ points: [point], event }) => {
      const topic = series[point.curveNumber];
      showTip(card(topic, topic.title, "", `${point.x}: ${number(point.y)} documents`), event);
    });
    byId("time").on("plotly_unhover", hideTip);
  }
  new ResizeObserver(([{ contentRect: { width, height } }]) => Plotly.relayout("map", { width, height }))
    .observe(byId("map"));
});
