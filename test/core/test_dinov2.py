"""Loading the teacher's network from a folder."""

import numpy as np
import pytest

from roadseg_ros.adaptation.sources.dinov2 import load_network


@pytest.mark.parametrize("precision", ["half", "bfloat16"])
def test_weights_saved_in_16_bits_run_in_32(tmp_path, precision):
    transformers = pytest.importorskip("transformers", reason="needs the teacher extra")
    config = transformers.Dinov2Config(hidden_size=12, num_hidden_layers=1, num_attention_heads=2)
    network = getattr(transformers.Dinov2Model(config), precision)()
    network.save_pretrained(tmp_path / "16")
    network.float().save_pretrained(tmp_path / "32")
    image = np.random.default_rng(0).integers(256, size=(240, 320, 3), dtype=np.uint8)
    found, wanted = (load_network(str(tmp_path / name))(image) for name in ("16", "32"))
    np.testing.assert_array_equal(found, wanted)
