// Small helpers for text, elements and requests. Nothing here, or anywhere, parses text as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** A copy of a template, as `root` and its elements by `data-part`. */
export function copyOf(id) {
  const root = byId(id).content.firstElementChild.cloneNode(true);
  const parts = [...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]);
  return { root, ...Object.fromEntries(parts) };
}

/** Leaves equal text alone, so that it can be selected and is not read out again. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const filledWith = new WeakMap();

/** Replaces the children only when `content` differs from last time. */
export function fill(target, content, children) {
  const key = JSON.stringify(content);
  if (filledWith.get(target) === key) return;
  filledWith.set(target, key);
  target.replaceChildren(...children(content));
}

export const minus = (text) => String(text).replace("-", "−");
export const fixed = (value, digits, unit = "") => (value == null ? "–" : minus(value.toFixed(digits)) + unit);
export const counted = (count, one, many) => `${count} ${count === 1 ? one : many}`;
export const dateAndTime = (utc) => utc.slice(0, 19).replace("T", " ");
export const fileName = (path) => path.split(/[\\/]/).at(-1);
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** Rounded down, so that a ratio just short of the criterion never seems to have reached it. */
export const ratioText = (ratio) => fixed(Math.floor(ratio * 1000 + 1e-9) / 1000, 3);

/** GETs, or POSTs `content`. Throws an error whose message is for the operator. */
export async function request(path, content) {
  const post = content && { method: "POST", body: JSON.stringify(content) };
  const answer = await fetch(path, post).catch(() => {
    throw new Error("the monitor does not answer");
  });
  if (answer.ok) return answer;
  const { problem } = await answer.json().catch(() => ({ problem: "the monitor refused: open its address again" }));
  throw new Error(problem);
}
