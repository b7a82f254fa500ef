// Plays the sketches that reports/lifetime_replays.py lists. A frame names its shapes by number.
const film = JSON.parse($("film").textContent);

function paint(context, [kind, points, size, colour, opacity, text]) {
  context.fillStyle = context.strokeStyle = colour;
  context.globalAlpha = opacity;
  context.beginPath();
  if (kind === "text") {
    context.font = `${size}px sans-serif`;
    context.fillText(text, ...points[0]);
  } else if (kind === "disc") {
    context.arc(...points[0], size, 0, 7);
  } else {
    for (const point of points) context.lineTo(...point);
  }
  context.lineWidth = size;
  kind === "line" ? context.stroke() : context.fill();
}

const shown = (number) => number.toLocaleString("en", { maximumSignificantDigits: 5 });

function draw(index) {
  document.querySelectorAll(".panel").forEach((element, at) => {
    const { frames } = film.panels[at];
    const frame = frames[Math.min(index, frames.length - 1)];
    const context = element.querySelector("canvas").getContext("2d");
    context.reset();
    context.scale(2, 2);
    Object.assign(context, { textAlign: "center", textBaseline: "middle", lineCap: "round", lineJoin: "round" });
    for (const number of frame.shapes) paint(context, film.shapes[number]);
    element.querySelector(".tally").innerText = [
      `After step ${frame.step.toLocaleString("en")} of its life${frame.state && ": " + frame.state}`,
      `Action: ${frame.action}. Reward: ${shown(frame.paid)}. ${frame.happened}`,
      `So far: reward ${shown(frame.reward)}, fitness ${shown(frame.fitness)}.`,
    ].join("\n");
  });
  $("status").textContent = `Frame ${index + 1} of ${film.frames}.`;
}

const ready = player(film.panels.map(({ frames }) => frames.map((frame) => frame.step)), draw);
