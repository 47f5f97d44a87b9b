// A Play button.

/** While the button is pressed, calls `step` once a frame with the seconds played, and waits for it. */
export function player(button, step, onStop = () => {}) {
  const isPressed = () => button.getAttribute("aria-pressed") === "true";
  let playing = false;
  button.addEventListener("click", async () => {
    button.setAttribute("aria-pressed", !isPressed());
    if (playing) return;
    playing = true;
    const start = performance.now();
    while (isPressed()) {
      await step((performance.now() - start) / 1000);
      await new Promise(requestAnimationFrame);
    }
    playing = false;
    onStop();
  });
}
