// The page's one audio context. A browser keeps a page silent until someone has clicked or typed in it.

let context = null;

/** The context, if it may sound. */
export const audio = () => (context?.state === "running" ? context : null);

function wake() {
  context ??= new AudioContext();
  context.onstatechange = () => dispatchEvent(new Event("audiochange"));
  context.resume();
}

for (const gesture of ["click", "keydown"]) addEventListener(gesture, wake, { capture: true });

// A kiosk's browser may allow sound from the start. Only Firefox can be asked; elsewhere, playing tells.
if (navigator.getAutoplayPolicy) {
  if (navigator.getAutoplayPolicy("audiocontext") === "allowed") wake();
} else {
  const probe = new Audio();
  probe.play().catch(() => {});
  if (!probe.paused) wake();
}
