// Prints a station's decisions. Needs: npm install
//
// node subscriber.mjs tcp://127.0.0.1:5556

import { decode } from "@msgpack/msgpack";
import { Subscriber } from "zeromq";

const station = new Subscriber();
station.subscribe("decision", "end");
station.connect(process.argv[2]);
for await (const [, body] of station) {
  const message = decode(body);
  if (message.type === "end") break;
  console.log(message.train, message.outcome, message.label);
}
station.close();
