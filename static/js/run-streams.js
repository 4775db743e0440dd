// The model's text as it is written. It is never stored, so the step's finished row replaces it.

const streams = new Map();

export function add({ step, offset, text }) {
  const stream = (offset > 0 && streams.get(step)) || { text: "", length: 0 };
  if (offset < stream.length) return;
  // The server counts code points. A gap means that this page came late, or that a frame was lost.
  stream.text += (offset > stream.length ? "… " : "") + text;
  stream.length = offset + [...text].length;
  streams.set(step, stream);
  draw();
}

export function reset(step) {
  streams.delete(step);
}

export function resetAll() {
  streams.clear();
}

export function draw() {
  for (const element of document.querySelectorAll("[data-stream]")) {
    element.textContent = streams.get(element.dataset.stream)?.text ?? "";
    element.scrollTop = element.scrollHeight;
  }
}
