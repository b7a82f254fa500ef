// Unpacks the reels that reports/film.py describes, and plays them.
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
const ground = new OffscreenCanvas(film.width, film.height);
const image = context.createImageData(film.width, film.height);
const pixels = new Uint32Array(image.data.buffer);

// The agents' line runs from the first frame to the last.
const plot = $("populations").querySelector("svg");
const span = plot.lastElementChild.getBBox();
const cursor = plot.appendChild(document.createElementNS(plot.namespaceURI, "path"));
cursor.id = "cursor";
cursor.setAttribute("stroke", "#222");

const last = film.frames - 1;
const steps = Array.from({ length: film.frames }, (_, index) => film.start + index * film.every);

// There are few of them, so they are drawn larger than their cells.
function drawCarnivores(cells) {
  const { zoom, width } = film;
  context.fillStyle = film.things.find(([name]) => name === "carnivore")[2];
  context.strokeStyle = "#000";
  for (const cell of cells) {
    context.beginPath();
    context.arc(((cell % width) + 0.5) * zoom, (Math.floor(cell / width) + 0.5) * zoom, Math.max(0.85 * zoom, 3), 0, 7);
    context.fill();
    context.stroke();
  }
}

function draw(index) {
  const carnivores = [];
  let agents = 0;
  frameAt(index).forEach((flags, cell) => {
    pixels[cell] = palette[flags];
    if (flags & AGENT) agents++;
    if (flags & CARNIVORE) carnivores.push(cell);
  });
  ground.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(ground, 0, 0, $("world").width, $("world").height);
  drawCarnivores(carnivores);
  const step = steps[index].toLocaleString("en");
  $("status").textContent = `Step ${step}. Agents: ${agents}. Carnivores: ${carnivores.length}.`;
  const x = span.x + (span.width * index) / (last || 1);
  cursor.setAttribute("d", `M${x} 8V${plot.viewBox.baseVal.height - 42}`);
}

async function start() {
  if (window.DecompressionStream) $("status").textContent = "Loading...";
  for (const reel of film.reels) {
    for (const name of ["moves", "gaps", "flips"]) reel[name] = await inflate(reel[name]);
  }
  const { show, hold } = player([steps], draw);
  plot.onpointerdown = plot.onpointermove = (event) => {
    if (!event.buttons) return;
    const point = new DOMPoint(event.clientX, event.clientY);
    const { x } = point.matrixTransform(plot.getScreenCTM().inverse());
    hold();
    show(Math.round(((x - span.x) / (span.width || 1)) * last));
  };
}

const ready = start();
