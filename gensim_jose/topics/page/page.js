"use strict";
// The topic page: a map of the documents, a chart of topics over time, and lists of both.
//
// `data` comes from _page_data in page.py. A "row" is an index into its lists of documents, and an
// "index" is an index into data.topics. The page's state is `selected` and `matches`, and update()
// redraws the page from them.
//
// User text must never be parsed as HTML. It reaches the page only through textContent, or through
// escaped() for Plotly's labels.

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const count = data.x.length;
const MAX_LISTED = 50; // documents in the list beside the map
const MAX_SVG_POINTS = 8000; // a larger map is drawn with WebGL, or else sampled
const MAX_LABELS = 40; // topic labels on the map
const MAX_SERIES = 8; // topics with their own colour in the chart over time

// The rows are ordered by topic, and within a topic the most typical documents come first.
const topicOf = new Int32Array(count);
data.topics.reduce((start, topic, index) => {
  topicOf.fill(index, start, start + topic.shown);
  topic.start = start;
  topic.title = `${topic.number} ${topic.name || topic.words.slice(0, 2).join(" ")}`;
  return start + topic.shown;
}, 0);

// For each topic, its rows.
const allRows = data.topics.map(topic =>
  Array.from({ length: topic.shown }, (_, n) => topic.start + n));
// For each topic, the rows that match the search. Without a search, this is allRows itself.
let matches = allRows;
// The indices of the topics that the user has clicked. If there are none, all topics are shown.
const selected = new Set();

const usesWebGl =
  count > MAX_SVG_POINTS && Boolean(document.createElement("canvas").getContext("webgl"));
const isShown = index => !selected.size || selected.has(index);
const topicsByMatches = () =>
  [...matches.keys()].sort((a, b) => matches[b].length - matches[a].length);
const formatCount = value => value.toLocaleString("en");
const escaped = text => text.replace(/[&<>]/g, mark => `&#${mark.charCodeAt(0)};`);
// Remove accents and case, for searching.
const folded = text =>
  text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").normalize().toLowerCase();

function element(name, text, ...children) {
  const node = document.createElement(name);
  node.textContent = text;
  node.append(...children);
  return node;
}

function card(topic, heading, details, text) {
  const parts = [element("b", heading), element("small", details), element("div", text)];
  const node = element("article", "", ...parts);
  node.style.borderColor = topic.colour;
  return node;
}

function documentCard(row, maxLength) {
  const topic = data.topics[topicOf[row]];
  const values = data.columns
    .filter(([, cells]) => cells[row])
    .map(([name, cells]) => `${name}: ${cells[row]}`);
  const text = data.texts[row];
  const details = ["", topic.title, ...values].join(" · ");
  const shortened = text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;
  return card(topic, data.ids[row], details, shortened);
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

// Return the point of the document nearest to a topic's median point. The median itself may be in
// the empty space between two parts of the topic.
function labelPosition(rows) {
  const [x, y] = [data.x, data.y].map(values => median(rows.map(row => values[row])));
  const distance = row => Math.hypot(data.x[row] - x, data.y[row] - y);
  const nearer = (best, row) => (distance(row) < distance(best) ? row : best);
  const nearest = rows.reduce(nearer, rows[0]);
  return { x: data.x[nearest], y: data.y[nearest] };
}

const labels = data.topics.map((topic, index) => ({
  ...labelPosition(allRows[index]),
  yshift: 15,
  text: escaped([...topic.title].slice(0, 24).join("")),
  showarrow: false,
  font: { size: 11 },
  bgcolor: "rgba(255,255,255,.82)",
  bordercolor: topic.colour,
}));

// Without WebGL, keep only every n-th row, so that about MAX_SVG_POINTS of `total` are drawn.
function thinned(rows, total) {
  const step = usesWebGl ? 1 : Math.ceil(total / MAX_SVG_POINTS);
  return step > 1 ? rows.filter((_, n) => n % step === 0) : rows;
}

function trace(rows, marker, hoverinfo) {
  const along = values => Float32Array.from(rows, row => values[row]);
  const type = usesWebGl ? "scattergl" : "scatter";
  return { type, mode: "markers", x: along(data.x), y: along(data.y), marker, hoverinfo };
}

let drawn = []; // for each topic, the rows that are on the map

// The first trace is a grey background of all documents, and each topic has a trace after it.
function drawMap(total) {
  const size = Math.max(2, Math.min(11, 330 / Math.sqrt(total + count / 10)));
  drawn = matches.map((rows, index) => (isShown(index) ? thinned(rows, total) : []));
  const background = total < count ? thinned(allRows.flat(), count) : [];
  const traces = [
    trace(background, { color: "#dde3ea", size: Math.min(size, 4) }, "skip"),
    ...drawn.map((rows, index) =>
      trace(rows, { color: data.topics[index].colour, size, opacity: 0.8 }, "none")),
  ];
  const annotations = labels
    .map((label, index) => [label, drawn[index].length])
    .filter(([, points]) => points)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MAX_LABELS)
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

// Return the row of the point in a Plotly event.
const rowAt = ({ points: [point] }) => drawn[point.curveNumber - 1][point.pointNumber];

// Topics over time

let series = []; // the title, colour and counts of each trace in the chart

// The largest topics each have their own colour, and so does the largest topic of the last period.
// The other topics share one grey series.
function drawTime() {
  const { periods, periodOf, column, unit } = data.time;
  // Count the matching documents in each period, scaled up if the page shows only a sample.
  const tally = indices => {
    const counts = periods.map(() => 0);
    for (const index of indices) {
      const { size, shown } = data.topics[index];
      for (const row of matches[index]) {
        if (periodOf[row] >= 0) counts[periodOf[row]] += size / shown;
      }
    }
    return counts.map(Math.round);
  };
  const ranked = topicsByMatches().filter(index => isShown(index) && matches[index].length);
  const tallies = new Map(ranked.map(index => [index, tally([index])]));
  const lastPeriod = Math.max(...ranked.map(index => tallies.get(index).findLastIndex(Boolean)));
  const lastCount = index => tallies.get(index)[lastPeriod];
  const largestLast = ranked.reduce((a, b) => (lastCount(b) > lastCount(a) ? b : a), ranked[0]);
  const rank = ranked.indexOf(largestLast);
  if (rank >= MAX_SERIES) {
    ranked.splice(rank, 1);
    ranked.splice(MAX_SERIES - 1, 0, largestLast);
  }
  const rest = ranked.length > MAX_SERIES + 1 ? ranked.splice(MAX_SERIES) : [];
  series = ranked.map(index => ({ ...data.topics[index], counts: tallies.get(index) }));
  if (rest.length) {
    series.push({ title: `${rest.length} other topics`, colour: "#cbd5e1", counts: tally(rest) });
  }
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
  const words = element("div", topic.words.join(", "));
  const button = element("button", "", element("small", ""), element("b", heading), words);
  button.style.borderColor = topic.colour;
  button.onclick = () => {
    if (!selected.delete(index)) selected.add(index);
    update();
  };
  return button;
});

// List the most typical matching documents, taking from each shown topic in turn.
function listDocuments() {
  const lists = matches.filter((_, index) => isShown(index));
  const rows = [];
  for (let rank = 0; rank < MAX_LISTED && rows.length < MAX_LISTED; rank++) {
    rows.push(...lists.filter(list => rank < list.length).map(list => list[rank]));
  }
  const cards = rows.slice(0, MAX_LISTED).map(row => documentCard(row, 240));
  byId("documents").replaceChildren(...cards);
}

function update() {
  const isSearch = matches !== allRows;
  const total = matches.reduce((sum, rows, index) => sum + (isShown(index) ? rows.length : 0), 0);
  buttons.forEach((button, index) => {
    const found = matches[index].length;
    button.setAttribute("aria-pressed", selected.has(index));
    button.classList.toggle("idle", !isShown(index) || !found);
    button.firstChild.textContent = isSearch
      ? `${formatCount(found)} found`
      : formatCount(data.topics[index].size);
  });
  const order = (isSearch ? topicsByMatches() : [...buttons.keys()]).map(index => buttons[index]);
  if (order.some((button, position) => byId("topics").children[position] !== button)) {
    byId("topics").replaceChildren(...order);
    byId("topics").scrollTop = 0;
  }
  byId("status").textContent = `${formatCount(total)} of ${formatCount(count)} documents`;
  listDocuments();
  return Promise.all([drawMap(total), data.time && drawTime()]);
}

// Search

let searchableTexts; // built at the first search
let searchTimer;

function search() {
  const words = folded(byId("search").value).split(/\s+/).filter(Boolean);
  searchableTexts ??= data.texts.map((text, row) =>
    folded([text, data.ids[row], ...data.columns.map(([, cells]) => cells[row])].join(" ")));
  const hasAllWords = row => words.every(word => searchableTexts[row].includes(word));
  matches = words.length ? allRows.map(rows => rows.filter(hasAllWords)) : allRows;
  return update();
}

byId("search").oninput = () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(search, count > MAX_SVG_POINTS ? 250 : 50);
};
byId("reset").onclick = () => {
  selected.clear();
  byId("search").value = "";
  matches = allRows;
  update().then(() => Plotly.relayout("map", { "xaxis.autorange": true, "yaxis.autorange": true }));
};

document.title = byId("title").textContent = data.title;
byId("time").hidden = !data.time;
byId("note").textContent = [
  "Nearby points are similar documents; long distances mean little.",
  "Scroll to zoom, and click a point to add its text to the list.",
  count < data.total &&
    `This is a sample of the ${formatCount(data.total)} documents, ` +
      "and counts over time are scaled up from it.",
  data.unplaced && `${formatCount(data.unplaced)} documents that are in no topic are left out.`,
  !usesWebGl && count > MAX_SVG_POINTS && "Without WebGL, only some points are drawn.",
  !data.texts.some(Boolean) &&
    "The model stores no texts. To show them, pass the documents to to_html, or use --texts.",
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
      showTip(card(topic, topic.title, "", `${point.x}: ${formatCount(point.y)} documents`), event);
    });
    byId("time").on("plotly_unhover", hideTip);
  }
  const resizeMap = ([{ contentRect: { width, height } }]) =>
    Plotly.relayout("map", { width, height });
  new ResizeObserver(resizeMap).observe(byId("map"));
});
