// The controls that every replay has. `draw` shows a frame. `stretches` are played side by side,
// and each lists the steps of its frames.
const $ = (id) => document.getElementById(id);

function player(stretches, draw) {
  const last = Math.max(...stretches.map((steps) => steps.length)) - 1;
  let steps = stretches[0]; // The box shows these.
  let position = 0, playing = false, held = false, then = 0;

  function show(wanted) {
    position = Math.min(Math.max(wanted, 0), last);
    const index = Math.floor(position);
    draw(index);
    $("scrub").value = index;
    if (document.activeElement !== $("step")) $("step").value = steps[Math.min(index, steps.length - 1)];
  }

  function play(on) {
    playing = on;
    $("play").textContent = on ? "Pause" : "Play";
    if (on && position === last) show(0);
  }

  function tick(now) {
    // A hidden tab gets no ticks, and should not jump ahead when it is shown again.
    if (playing && !held) {
      show(position + (Math.min(now - then, 250) / 1000) * $("speed").value);
      if (position === last) play(false);
    }
    then = now;
    requestAnimationFrame(tick);
  }

  $("play").onclick = () => play(!playing);
  $("scrub").oninput = () => show(Number($("scrub").value));
  $("scrub").onpointerdown = () => (held = true);
  for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (held = false));
  $("step").onfocus = () => play(false);
  $("step").onchange = () => {
    const wanted = Number($("step").value);
    const distance = (stretch) => Math.max(stretch[0] - wanted, wanted - stretch.at(-1), 0);
    steps = stretches.reduce((nearest, stretch) => (distance(stretch) < distance(nearest) ? stretch : nearest));
    const index = steps.findIndex((step) => step >= wanted);
    $("step").blur();
    show(index < 0 ? last : index);
  };
  document.onkeydown = (event) => {
    const moved = { ArrowLeft: -1, ArrowRight: 1, " ": 0 }[event.key];
    if (moved === undefined || event.target === $("step") || event.altKey || event.metaKey) return;
    event.preventDefault();
    play(!moved && !playing);
    show(Math.floor(position) + moved);
  };
  // Otherwise the space bar would open the list again, or press the button a second time.
  $("speed").onchange = () => $("speed").blur();
  $("play").onkeyup = (event) => event.key === " " && event.preventDefault();
  show(0);
  $("play").disabled = false;
  requestAnimationFrame(tick);
  return { show, hold: () => (held = true) };
}
