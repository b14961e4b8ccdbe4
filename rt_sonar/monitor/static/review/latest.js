// Requests of which only the latest matters, since answers can come in any order.

import { request } from "../page.js";

export class Latest {
  #ticket = null;

  get waiting() {
    return this.#ticket !== null;
  }

  /** Gives the answer, or `{problem}`, or null if something else has been asked meanwhile. */
  async ask(path) {
    const ticket = {};
    this.#ticket = ticket;
    const answer = await request(path)
      .then((response) => response.json())
      .catch(({ message }) => ({ problem: message }));
    if (this.#ticket !== ticket) return null;
    this.#ticket = null;
    return answer;
  }

  cancel() {
    this.#ticket = null;
  }
}
