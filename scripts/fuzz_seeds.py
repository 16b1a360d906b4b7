"""Writes the fuzzers' first inputs under a folder: the project's own vertices, and a file of each format."""

import json
import re
import sys
from pathlib import Path

import numpy as np

attribute, readers = (Path(sys.argv[1]) / name for name in ("attribute", "readers"))
for folder in (attribute, readers):
    folder.mkdir(parents=True, exist_ok=True)

source = "".join(path.read_text() for folder in ("tests", "codelets") for path in Path(folder).rglob("*.rs"))
for number, (arguments, signature) in enumerate(re.findall(r"#\[vertex(?:\((.*)\))?\]\n([^{]*)\{", source)):
    (attribute / str(number)).write_text(f"{arguments}\n{signature}{{}}")
(attribute / "element").write_text("\n#[element(crate = a)] #[repr(C)] struct A { a: f32, b: [u8; 4] }")

x = np.arange(6, dtype="<f4").reshape(2, 3)
np.save(readers / "c.npy", x)
np.save(readers / "fortran.npy", np.asfortranarray(x.astype(">i2")))
np.save(readers / "record.npy", np.zeros(2, dtype=[("a", "<f4", (2,)), ("b", "?")]))
np.savez(readers / "stored.npz", x=x, y=x > 2)
np.savez_compressed(readers / "deflated.npz", x=x)
tensor = {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}
header = json.dumps({"__metadata__": {"a": "b"}, "x": tensor}).encode()
(readers / "one.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + x.tobytes())
