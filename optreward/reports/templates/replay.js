// Unpacks the reels that reports/film.py describes, and plays them.
const $ = (id) => document.getElementById(id);
const film = JSON.parse($("film").textContent);
const { AGENT, CARNIVORE, CALLER, PLANT } = film.flags;
const cells = film.width * film.height;
const reelLength = film.reels[0].counts.length;
const offsets = [0, -film.width, film.width, 1, -1];

async function inflate(text) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function unpack({ moves, gaps, flips, counts }) {
  const frames = [];
  let before = new Uint8Array(cells), move = 0, gap = 0, flip = 0, place = -1;
  for (const count of counts) {
    const now = before.map((flags) => flags & ~(AGENT | CARNIVORE | CALLER));
    for (const creature of [AGENT, CARNIVORE]) {
      const kept = creature === AGENT ? ~PLANT : ~0;
      for (let cell = 0; cell < cells; cell++) {
        if (!(before[cell] & creature)) continue;
        const way = Math.floor(moves[Math.floor(move / 3)] / 6 ** (move++ % 3)) % 6;
        const target = cell + offsets[way];
        if (way < offsets.length) now[target] = (now[target] | creature) & kept;
      }
    }
    for (let n = 0; n < count; n++) {
      while (gaps[gap] === 255) place += gaps[gap++];
      place += gaps[gap++] + 1;
      now[place - frames.length * cells] ^= flips[flip++];
    }
    frames.push((before = now));
  }
  return frames;
}

let unpacked = { number: -1 };
function frameAt(index) {
  const number = Math.floor(index / reelLength);
  if (unpacked.number !== number) unpacked = { number, frames: unpack(film.reels[number]) };
  return unpacked.frames[index % reelLength];
}

const palette = new Uint32Array(256);
for (let flags = 0; flags < 256; flags++) {
  const [, , colour] = film.things.find(([, needed]) => (flags & needed) === needed);
  const [red, green, blue] = colour.match(/\w\w/g).map((hex) => parseInt(hex, 16));
  new Uint8Array(palette.buffer).set([red, green, blue, 255], 4 * flags);
}
const context = $("world").getContext("2d");
const image = context.createImageData(film.width, film.height);
const pixels = new Uint32Array(image.data.buffer);

// The agents' line runs from the first frame to the last.
const plot = $("populations").querySelector("svg");
const span = plot.lastElementChild.getBBox();
const cursor = plot.appendChild(document.createElementNS(plot.namespaceURI, "path"));
cursor.id = "cursor";
cursor.setAttribute("stroke", "#222");

const last = film.frames - 1;
let position = 0, playing = false, then = 0;

function show(wanted) {
  position = Math.min(Math.max(wanted, 0), last);
  const index = Math.floor(position), frame = frameAt(index);
  let agents = 0, carnivores = 0;
  frame.forEach((flags, cell) => {
    pixels[cell] = palette[flags];
    if (flags & AGENT) agents++;
    if (flags & CARNIVORE) carnivores++;
  });
  context.putImageData(image, 0, 0);
  $("scrub").value = index;
  const step = (film.start + index * film.every).toLocaleString("en");
  $("status").textContent = `Step ${step}. Agents: ${agents}. Carnivores: ${carnivores}.`;
  const x = span.x + (span.width * index) / (last || 1);
  cursor.setAttribute("d", `M${x} 8V${plot.viewBox.baseVal.height - 42}`);
}

function play(on) {
  playing = on;
  $("play").textContent = on ? "Pause" : "Play";
  if (on && position === last) show(0);
}

function tick(now) {
  // A hidden tab gets no ticks, and should not jump ahead when it is shown again.
  if (playing) show(position + (Math.min(now - then, 250) / 1000) * $("speed").value);
  if (playing && position === last) play(false);
  then = now;
  requestAnimationFrame(tick);
}

async function start() {
  if (window.DecompressionStream) $("status").textContent = "Loading...";
  for (const reel of film.reels) {
    for (const name of ["moves", "gaps", "flips"]) reel[name] = await inflate(reel[name]);
  }
  $("play").onclick = () => play(!playing);
  $("scrub").oninput = () => show(Number($("scrub").value));
  plot.onpointerdown = plot.onpointermove = (event) => {
    if (!event.buttons) return;
    const point = new DOMPoint(event.clientX, event.clientY);
    const { x } = point.matrixTransform(plot.getScreenCTM().inverse());
    show(Math.round(((x - span.x) / (span.width || 1)) * last));
  };
  document.onkeydown = (event) => {
    const steps = { ArrowLeft: -1, ArrowRight: 1, " ": 0 }[event.key];
    if (steps === undefined || event.target === $("speed") || event.altKey || event.metaKey) return;
    event.preventDefault();
    play(!steps && !playing);
    show(Math.floor(position) + steps);
  };
  show(0);
  $("play").disabled = false;
  requestAnimationFrame(tick);
}

const ready = start();
