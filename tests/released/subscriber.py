"""Prints a station's decisions. Needs: pip install pyzmq msgpack

python subscriber.py tcp://127.0.0.1:5556
"""

import sys

import msgpack
import zmq

with zmq.Context() as context, context.socket(zmq.SUB) as station:
    station.subscribe("decision")
    station.subscribe("end")
    station.connect(sys.argv[1])
    while (message := msgpack.unpackb(station.recv_multipart()[1]))["type"] != "end":
        print(message["train"], message["outcome"], message["label"], flush=True)
