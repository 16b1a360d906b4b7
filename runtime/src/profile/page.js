"use strict";
// Names are users' text, so they reach the page only through `textContent`, `Option` and `fillText`.
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const GREY = "#566070";
const EMPTY = "#eef0f3";
const PALETTE = ["#86b3e3", "#f5b26b", "#8fcf9a", "#ee9a9a", "#bba6de", "#7fd0cd", "#e6d272", "#e8a9d0", "#c4ab94", "#b5c77a"];
const phaseColour = (phase) => PALETTE[phase % PALETTE.length];
const heat = (level) => `hsl(${50 - 55 * level} 85% ${82 - 46 * level}%)`;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

function scaled(value, base, units, decimals) {
  let power = 0;
  while (power < units.length - 1 && value >= base ** (power + 1)) power++;
  return `${Number((value / base ** power).toFixed(decimals))} ${units[power]}`;
}
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"], 1);
const time = (ns, decimals = 2) => scaled(ns, 1000, ["ns", "us", "ms", "s"], decimals);

function blank(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
}

function box(pen, colour, ...rectangle) {
  pen.fillStyle = colour;
  pen.fillRect(...rectangle);
}

function label(pen, text, x, y, textAlign = "left", fillStyle = GREY) {
  Object.assign(pen, { textAlign, fillStyle }).fillText(text, x, y);
}

function shortened(pen, text, width) {
  if (pen.measureText(text).width <= width) return text;
  const letters = [...text].slice(0, width / 3);
  while (letters.length > 0 && pen.measureText(`${letters.join("")}…`).width > width) letters.pop();
  return `${letters.join("")}…`;
}

function explainOnHover(canvas, describe) {
  const tip = $("#tip");
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onmousemove = (event) => {
    tip.textContent = describe(event.offsetX, event.offsetY) ?? "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY - tip.offsetHeight - 8}px`;
  };
}

// The phases laid end to end, and the tasks moved with them: the time in between is the host's.
function lanes() {
  let clock = 0;
  const shifts = data.phases.map(([, start, length]) => start + length - (clock += length));
  const moved = (spans) => {
    let at = 0;
    return spans.map(([phase, start, length]) => {
      while (data.phases[at + 1]?.[1] <= start) at++;
      return { phase, start: start - shifts[at], length };
    });
  };
  const threads = data.threads.map((spans, thread) => [`thread ${thread}`, moved(spans)]);
  return { rows: [["phases", moved(data.phases)], ...threads], end: Math.max(clock, 1) };
}

function timeline(canvas) {
  const { rows, end } = lanes();
  const [LEFT, TOP, ROW] = [76, 22, rows.length > 17 ? 16 : 28];
  let [from, to] = [0, end];
  let pressed = null;
  const scale = () => (canvas.clientWidth - LEFT) / (to - from);
  const timeAt = (x) => Math.min(from + Math.max(x - LEFT, 0) / scale(), to);

  function draw() {
    const pen = blank(canvas, TOP + rows.length * ROW);
    const [right, pixels] = [canvas.clientWidth, scale()];
    const place = (ns) => Math.min(Math.max(LEFT + (ns - from) * pixels, LEFT), right);
    const decade = 10 ** Math.floor(Math.log10(100 / pixels));
    const tick = decade * [1, 2, 5, 10].find((multiple) => multiple * decade * pixels >= 99);
    for (let ns = Math.ceil(from / tick) * tick; place(ns) < right - 50; ns += tick) {
      box(pen, GREY, Math.round(place(ns)), 4, 1, TOP - 6);
      label(pen, ns ? time(ns, 9) : "0", place(ns) + 4, 10);
    }
    rows.forEach(([name, spans], row) => {
      const y = TOP + row * ROW;
      label(pen, name, 0, y + ROW / 2 - 1);
      box(pen, EMPTY, LEFT, y, right - LEFT, ROW - 3);
      for (const { phase, start, length } of spans) {
        const [x, width] = [place(start), place(start + length) - place(start)];
        box(pen, phaseColour(phase), x, y, width > 4 ? width - 1 : width, ROW - 3);
        if (row > 0 || width < 30) continue;
        label(pen, shortened(pen, `${phase}: ${data.names[phase]}`, width - 8), x + 4, y + ROW / 2 - 1, "left", "#1d2430");
      }
    });
  }

  canvas.onpointerdown = (event) => {
    pressed = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerup = ({ offsetX }) => {
    const [a, b] = [pressed ?? offsetX, offsetX].map(timeAt).sort((a, b) => a - b);
    if ((b - a) * scale() > 4) [from, to] = [a, Math.max(b, a + 100)];
    pressed = null;
    draw();
  };
  canvas.ondblclick = () => {
    [from, to] = [0, end];
    draw();
  };
  explainOnHover(canvas, (x, y) => {
    const ns = timeAt(x);
    if (pressed !== null) return `zoom to ${time(Math.abs(ns - timeAt(pressed)))}`;
    const span = rows[Math.floor((y - TOP) / ROW)]?.[1].find(({ start, length }) => start <= ns && ns < start + length);
    return span && `phase ${span.phase}: ${data.names[span.phase]}\n${time(span.length)}`;
  });
  return draw;
}

// One cell a tile, in reading order. A view is a name, and a function that gives each tile's bytes.
function tileMap(figure, views, describe) {
  const [canvas, select] = [figure.querySelector("canvas"), figure.querySelector("select")];
  const tiles = data.tiles.length;
  const columns = Math.min(2 ** Math.ceil(Math.log2(Math.sqrt(tiles * 2.5))), tiles);
  const [rows, LEFT] = [Math.ceil(tiles / columns), 42];
  const cell = () => Math.min((canvas.clientWidth - LEFT) / columns, 40);
  let bytes = [];

  function draw() {
    bytes = views[select.selectedIndex][1]();
    const [most, side] = [bytes.reduce((a, b) => Math.max(a, b)), cell()];
    const least = bytes.reduce((a, b) => Math.min(a, b || a), most);
    const level = (value) => (most > least ? (value - least) / (most - least) : 0.5);
    const pen = blank(canvas, rows * side + 30);
    const filled = side > 5 ? side - 1 : side;
    bytes.forEach((value, tile) => {
      const [x, y] = [LEFT + (tile % columns) * side, Math.floor(tile / columns) * side];
      box(pen, value ? heat(level(value)) : EMPTY, x, y, filled, filled);
    });
    for (let row = 0; row < rows; row += Math.ceil(30 / side)) {
      label(pen, row * columns, LEFT - 6, row * side + Math.max(side / 2, 6), "right");
    }
    const y = rows * side + 16;
    box(pen, EMPTY, LEFT, y - 6, 12, 12);
    label(pen, "none", LEFT + 17, y);
    label(pen, "one cell a tile", canvas.clientWidth, y, "right");
    if (most === 0) return;
    label(pen, size(least), LEFT + 130, y, "right");
    for (let x = 0; x < 120; x++) box(pen, heat(level(least + ((most - least) * x) / 119)), LEFT + 135 + x, y - 6, 1, 12);
    label(pen, size(most), LEFT + 260, y);
  }

  views.forEach(([name]) => select.add(new Option(name)));
  select.onchange = draw;
  explainOnHover(canvas, (x, y) => {
    const [column, row] = [Math.floor((x - LEFT) / cell()), Math.floor(y / cell())];
    const tile = row * columns + column;
    if (column >= 0 && column < columns && tile < tiles) return `tile ${tile}: ${size(bytes[tile] ?? 0)}${describe(tile)}`;
  });
  return draw;
}

function memoryMap() {
  const kinds = ["variables and constants", "temporaries", "inputs from other tiles"];
  const views = [
    ["everything", () => data.tiles.map((tile) => sum(tile.slice(0, 3)))],
    ...kinds.map((kind, at) => [kind, () => data.tiles.map((tile) => tile[at])]),
  ];
  return tileMap($("#memory"), views, (number) => {
    const tile = data.tiles[number];
    const parts = kinds.map((kind, at) => `\n${size(tile[at])} of ${kind}`).join("");
    return tile[3] === null ? parts : `${parts}\nfullest in ${tile[3]}`;
  });
}

function exchangeMap() {
  let both = [];
  const view = (steps) => () => {
    both = data.tiles.map(() => [0, 0]);
    for (const [tile, fetched, sent] of steps.flatMap(([, tiles]) => tiles)) {
      both[tile] = [both[tile][0] + fetched, both[tile][1] + sent];
    }
    return both.map(sum);
  };
  const views = [["all these steps, once each", view(data.exchanges)], ...data.exchanges.map((step, at) => [`row ${at + 1}: ${step[0]}`, view([step])])];
  return tileMap($("#exchange"), views, (tile) => `\n${size(both[tile][0])} fetched\n${size(both[tile][1])} sent`);
}

for (const cell of document.querySelectorAll("td:not(.name)")) {
  if (!cell.textContent.endsWith("%")) continue;
  cell.className = "bar";
  cell.style.setProperty("--share", cell.textContent);
}
for (const cell of document.querySelectorAll("#phases td:first-child")) {
  const swatch = Object.assign(document.createElement("span"), { className: "swatch" });
  swatch.style.background = phaseColour(Number(cell.textContent));
  cell.style.whiteSpace = "nowrap";
  cell.prepend(swatch);
}
const pictures = [timeline($("#timeline")), memoryMap(), exchangeMap()];
new ResizeObserver(() => pictures.forEach((draw) => draw())).observe($("header"));
