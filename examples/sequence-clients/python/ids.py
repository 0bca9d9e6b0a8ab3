"""Prints one ID, and then a batch of five."""

import os
import sys

import grpc
from rowbridge.sequence.v1.sequence_pb2 import NextIdRequest, NextIdsRequest
from rowbridge.sequence.v1.sequence_pb2_grpc import SequenceServiceStub

token = os.environ.get("SEQUENCE_TOKEN")
if len(sys.argv) != 2 or not token:
    sys.exit("usage: SEQUENCE_TOKEN=TOKEN python ids.py HOST:PORT")

with grpc.insecure_channel(sys.argv[1]) as channel:
    sequence = SequenceServiceStub(channel)
    try:
        print(sequence.NextId(NextIdRequest(token=token), timeout=10).id)
        batch = sequence.NextIds(NextIdsRequest(token=token, count=5), timeout=10)
        print(*batch.ids, sep="\n")
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
