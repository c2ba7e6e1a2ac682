// Moves through the frames that tools/site_pages.py drew for a chapter's main slider.
for (const figure of document.querySelectorAll(".relpos-slider")) {
  const frames = JSON.parse(figure.dataset.frames);
  const [slider, readout, image, caption] = ["input", "output", "img", "figcaption"].map((tag) =>
    figure.querySelector(tag),
  );

  const show = () => {
    const frame = frames[slider.value];
    slider.setAttribute("aria-valuetext", frame.value);
    readout.textContent = frame.value;
    image.src = frame.png;
    image.alt = frame.alt;
    caption.textContent = frame.caption;
  };
  slider.addEventListener("input", show);
  // Going back to a page restores the slider's position without an input event.
  window.addEventListener("pageshow", show);

  // Fetch every frame once the reader reaches for the slider, so that dragging does not flicker.
  const preload = () => frames.forEach((frame) => (new Image().src = frame.png));
  for (const event of ["pointerenter", "focusin"]) {
    figure.addEventListener(event, preload, { once: true });
  }
}
