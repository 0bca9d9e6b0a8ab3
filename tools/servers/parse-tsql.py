"""Reads a JSON list of T-SQL batches, and prints for each what sqlfluff's grammar finds wrong in it."""

import json
import sys

from sqlfluff.core import FluffConfig, Linter

linter = Linter(config=FluffConfig(overrides={"dialect": "tsql", "templater": "raw"}))
print(json.dumps([[fault.desc() for fault in linter.parse_string(sql).violations] for sql in json.load(sys.stdin)]))
