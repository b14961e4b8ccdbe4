// The link to the monitor. The page asks for a frame, draws it, and only then asks for the next.

const PATIENCE_MS = 5000; // a frame comes at least twice a second
const RETRY_MS = 1000;
const HIDDEN_MS = 250; // A hidden tab is never painted, but it still sounds alerts.

/**
 * Follows the monitor for as long as the page is open.
 * `wish()` gives the {station, channel, listening} to detail, `show(frame)` draws, and `lost()` hears of each failure.
 */
export function follow(page) {
  const socket = new WebSocket(new URL("feed", location.href).href.replace(/^http/, "ws"));
  let [serial, detailed] = [0, null];
  let watchdog = setTimeout(lost, PATIENCE_MS);

  function ask() {
    if (socket.readyState !== WebSocket.OPEN) return;
    const wish = page.wish();
    const place = `${wish.station}/${wish.channel}`;
    socket.send(JSON.stringify({ ...wish, since: place === detailed ? serial : 0 }));
    detailed = place;
    clearTimeout(watchdog);
    watchdog = setTimeout(lost, PATIENCE_MS);
  }

  function lost() {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
    page.lost();
    setTimeout(follow, RETRY_MS, page);
  }

  socket.onopen = ask;
  socket.onclose = lost;
  socket.onmessage = ({ data }) => {
    clearTimeout(watchdog);
    const frame = JSON.parse(data);
    serial = frame.serial;
    afterPaint(ask);
    page.show(frame);
  };
}

function afterPaint(then) {
  const once = () => {
    cancelAnimationFrame(painting);
    clearTimeout(waiting);
    then();
  };
  const painting = requestAnimationFrame(once);
  const waiting = setTimeout(once, HIDDEN_MS);
}
